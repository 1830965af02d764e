"""Required pod affinity: the node's domain has a pod that this one selects."""

from collections.abc import Sequence

from moorage.fit.changes import NODES
from moorage.fit.peers.domains import Domains
from moorage.fit.peers.selections import Selections
from moorage.fit.remedy import RELAX, Change
from moorage.fit.rule import Filter, Rule, Topic
from moorage.model.kinds import NAMESPACE
from moorage.model.peers import PodTerm
from moorage.model.pod import Pod

_DROP = Change("drop the required pod affinity", RELAX)


class PodAffinity(Rule):
    def __init__(self, selections: Selections) -> None:
        self._selections = selections

    def has_companions(self, terms: Sequence[PodTerm]) -> bool:
        """Whether any domain holds a pod that the terms ask for."""
        members = self._selections.of(terms[0].pods)
        return any(members.by(term.topology_key).total for term in terms)

    def filters(self, pod: Pod) -> Sequence[Filter]:
        terms = pod.constraints.peers.affinity if pod.constraints.peers else ()
        if not terms:
            return ()
        pods = terms[0].pods  # All the terms count the same pods.
        members = self._selections.of(pods)
        by_key = {term.topology_key: members.by(term.topology_key) for term in terms}
        topics = members.topic, NODES, (NAMESPACE, pod.namespace)
        # The first pod of a group that selects itself has no peer yet, and must still be able to start.
        if not self.has_companions(terms) and self._selections.selects(pods, pod):
            return [Filter.fixed(f"without the label {key}", by_key[key].taking_part, (), _DROP) for key in by_key]
        return [
            _holds_one(f"with no {members.name} in their {key}", domains, topics) for key, domains in by_key.items()
        ]


def _holds_one(obstacle: str, domains: Domains, topics: tuple[Topic, ...]) -> Filter:
    return Filter(obstacle, lambda rows: domains.around(rows) > 0, topics, None, _DROP)
