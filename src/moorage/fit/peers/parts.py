"""A set of pods with `NotIn` in its selector, as a wider set less some narrow ones.

"Every job but mine" is a different set for each job, and each pod is in nearly all of them, so to count each set would
take quadratic time. But all those jobs can share the count of "every job", and few pods are in "my job".
"""

from typing import NamedTuple

from msgspec.structs import replace

from moorage.model.peers import PodSelector
from moorage.model.selectors import Requirement

EXCEPTIONS_MAX = 4  # Each is one more set to count.


class Parts(NamedTuple):
    whole: PodSelector
    exceptions: tuple[PodSelector, ...] = ()  # They lie within the whole, and no two overlap.


def parts_of(pods: PodSelector) -> Parts:
    exclusions = [each for clause in pods.clauses for each in clause.labels if each.operator == "NotIn" and each.values]
    if not 0 < len(exclusions) <= EXCEPTIONS_MAX:
        return Parts(pods)
    first, *others = (
        replace(clause, labels=tuple(each for each in clause.labels if each not in exclusions))
        for clause in pods.clauses
    )

    def whole_and(*more: Requirement) -> PodSelector:
        return replace(pods, clauses=(replace(first, labels=first.labels + more), *others))

    # A pod is counted under the first exclusion that it fails.
    exceptions = (whole_and(*exclusions[:index], replace(each, operator="In")) for index, each in enumerate(exclusions))
    return Parts(whole_and(), tuple(exceptions))
