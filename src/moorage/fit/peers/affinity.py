"""Required pod affinity: the node's domain holds a companion."""

from collections.abc import Sequence

from moorage.fit.changes import NODES
from moorage.fit.peers.crowds import Crowds
from moorage.fit.peers.domains import Domains
from moorage.fit.remedy import RELAX, Change
from moorage.fit.rule import Check, Rule, Topic
from moorage.model.kinds import NAMESPACE
from moorage.model.pod import Pod

_DROP = Change("drop the required pod affinity", RELAX)


class PodAffinity(Rule):
    def __init__(self, crowds: Crowds) -> None:
        self._crowds = crowds

    def checks(self, pod: Pod) -> Sequence[Check]:
        terms = pod.constraints.peers.affinity if pod.constraints.peers else ()
        if not terms:
            return ()
        crowd = self._crowds.of(terms[0].pods)  # All the terms count the same pods.
        by_key = {term.topology_key: crowd.members.by(term.topology_key) for term in terms}
        topics = crowd.pods, NODES, (NAMESPACE, pod.namespace)
        # Someone has to go first in a group that seeks its own company.
        if not any(domains.total for domains in by_key.values()) and self._crowds.selects(crowd.pods, pod):
            return [Check.fixed(f"without the label {key}", by_key[key].taking_part, (), _DROP) for key in by_key]
        return [_holds_one(f"with no {crowd.name} in their {key}", domains, topics) for key, domains in by_key.items()]


def _holds_one(obstacle: str, domains: Domains, topics: tuple[Topic, ...]) -> Check:
    return Check(obstacle, lambda rows: domains.around(rows) > 0, topics, None, _DROP)
