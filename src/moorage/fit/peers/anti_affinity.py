"""Required pod anti-affinity: the node's domain has no pod that avoids the new pod, or that the new pod avoids."""

from collections.abc import Sequence
from functools import partial

from moorage.fit.changes import NODES
from moorage.fit.peers.domains import Domains
from moorage.fit.peers.selections import Selections
from moorage.fit.remedy import RELAX, Change
from moorage.fit.rule import Filter, Rule, Topic
from moorage.model.kinds import NAMESPACE
from moorage.model.peers import PodTerm
from moorage.model.pod import Pod

_DROP = Change("drop the required pod anti-affinity", RELAX)


class PodAntiAffinity(Rule):
    """Even a pod that has no rules of its own must pass this rule."""

    def __init__(self, selections: Selections) -> None:
        self._selections = selections

    def filters(self, pod: Pod) -> Sequence[Filter]:
        filters = []
        for term in pod.constraints.peers.anti_affinity if pod.constraints.peers else ():
            members, key = self._selections.of(term.pods), term.topology_key
            obstacle = f"with a {members.name} in their {key}"
            filters.append(_holds_none(obstacle, members.by(key), (members.topic, NODES), _DROP))
        selections = self._selections.containing(pod)
        for selection in selections:
            for key, repellers in selection.repellers.items():
                domains, term = repellers.by(key), PodTerm(selection.pods, key)
                for each in selections:
                    if term in each.exemptions:
                        domains = domains.without([each.exemptions[term].by(key)])
                # The selector is not quoted, because it may be another tenant's.
                obstacle = f"with a pod in their {key} that avoids this one"
                filters.append(_holds_none(obstacle, domains, (selection.pods, NODES, (NAMESPACE, pod.namespace))))
        return filters


def _holds_none(obstacle: str, domains: Domains, topics: tuple[Topic, ...], remedy: Change | None = None) -> Filter:
    return Filter(obstacle, partial(domains.has_at_most, 0), topics, None, remedy)
