"""The bound on a gang search. It counts work and not time, so that a search has the same outcome on any machine."""

from collections.abc import Callable, Sequence

from moorage.engine.core.pod_info import PodInfo
from moorage.fit.choice import Choice, NoChoice
from moorage.fit.rule import Filter, Topic

STEPS_MAX = 1000  # Beyond the greedy pass. A step is one search for a node, or one scan of the nodes.
STEPS_PER_REFUSAL = 4  # It is put into words.
CLAIMS_FACTOR = 4  # Volumes and devices are matched node by node.
NODES_PER_STEP = 2500  # A step costs twice as much on this many nodes as on a few.

Find = Callable[[PodInfo, Sequence[Filter]], Choice | NoChoice]  # The best node that also passes these filters.


class Effort:
    def __init__(self, find: Find, nodes: int) -> None:
        self.steps = 0.0
        self.wakes_on: dict[Topic, None] = {}  # Whatever could change one of the refusals.
        self._find, self._weight = find, 1 + nodes / NODES_PER_STEP

    def allows(self, steps: int) -> bool:
        return self.steps + steps * self._weight <= STEPS_MAX

    def spend(self, steps: int) -> None:
        self.steps += steps * self._weight

    def find(self, info: PodInfo, within: Sequence[Filter]) -> Choice | NoChoice:
        verdict, constraints = self._find(info, within), info.pod.constraints
        steps = CLAIMS_FACTOR if constraints.claims or constraints.device_claims else 1
        if isinstance(verdict, NoChoice):
            steps *= STEPS_PER_REFUSAL
            self.wakes_on |= dict.fromkeys(verdict.wakes_on)
        self.spend(steps)
        return verdict
