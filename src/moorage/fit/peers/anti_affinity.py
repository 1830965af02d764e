"""Required pod anti-affinity: the node's domain holds no pod that this one avoids, nor one that avoids it."""

from collections.abc import Sequence

from moorage.fit.changes import NODES
from moorage.fit.peers.crowds import Crowds
from moorage.fit.peers.domains import Domains
from moorage.fit.remedy import RELAX, Change
from moorage.fit.rule import Check, Rule, Topic
from moorage.model.kinds import NAMESPACE
from moorage.model.pod import Pod

_DROP = Change("drop the required pod anti-affinity", RELAX)


class PodAntiAffinity(Rule):
    """Even a pod that has no rules of its own must pass this one."""

    def __init__(self, crowds: Crowds) -> None:
        self._crowds = crowds

    def checks(self, pod: Pod) -> Sequence[Check]:
        checks = []
        for term in pod.constraints.peers.anti_affinity if pod.constraints.peers else ():
            crowd, key = self._crowds.of(term.pods), term.topology_key
            obstacle = f"with a {crowd.name} in their {key}"
            checks.append(_holds_none(obstacle, crowd.members.by(key), (crowd.pods, NODES), _DROP))
        for crowd in self._crowds.containing(pod):
            for key, repellers in crowd.repellers.items():
                obstacle = f"with a pod in their {key} that avoids any {crowd.name}"
                checks.append(_holds_none(obstacle, repellers.by(key), (crowd.pods, NODES, (NAMESPACE, pod.namespace))))
        return checks


def _holds_none(obstacle: str, domains: Domains, topics: tuple[Topic, ...], remedy: Change | None = None) -> Check:
    return Check(obstacle, lambda rows: domains.around(rows) == 0, topics, None, remedy)
