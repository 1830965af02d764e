"""User and group limits, checked against each other, their queue, and the limits further up."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from moorage.config.queues.amounts import excesses, in_engine_names, read_amounts
from moorage.config.queues.document import Limit, Queue
from moorage.config.queues.findings import Findings, quoted
from moorage.config.queues.names import GROUPS, USERS, Subject
from moorage.config.queues.schema import WILDCARD, LimitSpec
from moorage.config.queues.scope import overlaid


@dataclass(frozen=True, slots=True, eq=False)
class _Bound:
    """What a limit allows the queues below it to give to the same name."""

    queue: str
    amounts: dict[str, int]
    max_applications: int


@dataclass(frozen=True, slots=True)
class _Entry:
    written: Limit
    bound: _Bound
    spec: LimitSpec


class LimitReader:
    def __init__(self) -> None:
        self._above: dict[Subject, dict[str, _Bound]] = {USERS: {}, GROUPS: {}}

    @contextmanager
    def inside(
        self, queue: Queue, maximum: dict[str, int], findings: Findings
    ) -> Iterator[tuple[dict[str, LimitSpec], dict[str, LimitSpec]]]:
        """Gives the queue's limits for users and for groups. They bound the queues that are read meanwhile."""
        entries = [_entry(limit, queue, maximum, findings) for limit in queue.limits]
        users, user_bounds = self._by_name(USERS, entries, findings)
        groups, group_bounds = self._by_name(GROUPS, entries, findings)
        if list(groups) == [WILDCARD]:
            problem = "The group '*' stands for all other groups, but no limit here names one."
            findings.error(queue.line("limits"), problem, "Name a group before it, or limit the user '*' instead.")
        with overlaid(self._above[USERS], user_bounds), overlaid(self._above[GROUPS], group_bounds):
            yield users, groups

    def _by_name(
        self, subject: Subject, entries: list[_Entry], findings: Findings
    ) -> tuple[dict[str, LimitSpec], dict[str, _Bound]]:
        above = self._above[subject]
        specs: dict[str, LimitSpec] = {}
        bounds: dict[str, _Bound] = {}
        for entry in entries:
            narrowed: dict[_Bound, _Bound] = {}  # An entry's many names mostly share one bound, which is checked once.
            for index, name in enumerate(getattr(entry.written, subject.key)):
                if fault := _misnamed(subject, name, specs):
                    findings.error(entry.written.line(subject.key, index), *fault)
                outer = above.get(name) or above.get(WILDCARD)
                if outer and outer not in narrowed:
                    narrowed[outer] = _narrow(outer, entry, f"{subject.noun} {quoted(name)}", findings)
                specs[name] = entry.spec
                bounds[name] = narrowed[above[name]] if name in above else entry.bound
        return specs, bounds


def _entry(limit: Limit, queue: Queue, maximum: dict[str, int], findings: Findings) -> _Entry:
    amounts = read_amounts(limit, "maxresources", findings)
    if not limit.source.is_faulty:
        _check_complete(limit, amounts, findings)
    if 0 < queue.maxapplications < limit.maxapplications:
        problem = f"The limit allows {limit.maxapplications} applications, but its queue only {queue.maxapplications}."
        findings.error(limit.line("maxapplications"), problem, "Lower the limit, or raise the queue's number.")
    for name, excess in excesses(amounts, maximum):
        problem = f"The limit is above its queue's maximum: {excess}."
        findings.error(limit.line("maxresources", name), problem, "Lower the limit, or raise the maximum.")
    bound = _Bound(findings.queue, amounts, limit.maxapplications)
    return _Entry(limit, bound, LimitSpec(limit.limit, in_engine_names(amounts), limit.maxapplications))


def _check_complete(limit: Limit, amounts: dict[str, int], findings: Findings) -> None:
    if not limit.users and not limit.groups:
        findings.error(limit.line(), "The limit applies to nobody.", "Give it users or groups.")
    if not amounts and not limit.maxapplications:
        findings.error(limit.line(), "The limit limits nothing.", "Give it maxresources or maxapplications.")
    if amounts and not any(amounts.values()):
        remedy = "Beside the zeros, give one resource an amount."
        findings.error(limit.line("maxresources"), "Every amount in maxresources is zero.", remedy)


def _misnamed(subject: Subject, name: str, earlier: dict[str, LimitSpec]) -> tuple[str, str] | None:
    if name != WILDCARD and not subject.is_name(name):
        return f"{subject.not_a_name(name)}.", subject.remedy
    if name in earlier:
        return f"The {subject.noun} {quoted(name)} already has a limit in this queue.", "Keep one of the two."
    if WILDCARD in earlier:
        return f"The {subject.noun} {quoted(name)} comes after '*'.", "Move '*' to the end."
    return None


def _narrow(outer: _Bound, entry: _Entry, who: str, findings: Findings) -> _Bound:
    limit, own = entry.written, entry.bound
    for name, excess in excesses(own.amounts, outer.amounts):
        problem = f"The limit for {who} is above the one in {outer.queue}: {excess}."
        findings.error(limit.line("maxresources", name), problem, "Lower this one, or raise that one.")
    if outer.max_applications and not 0 < own.max_applications <= outer.max_applications:
        problem = f"The limit for {who} allows more applications than the {outer.max_applications} in {outer.queue}."
        findings.error(
            limit.line("maxapplications"), problem, f"Set maxapplications to at most {outer.max_applications}."
        )
    return _Bound(own.queue, outer.amounts | own.amounts, own.max_applications)
