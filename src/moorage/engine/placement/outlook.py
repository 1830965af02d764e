"""How one node stands towards the room that a job needs there."""

import math
from collections.abc import Callable, Iterable, Mapping
from operator import itemgetter

from moorage.engine.core.pod_info import PodInfo


class Outlook:
    """Good until a pod comes to the node or leaves it."""

    __slots__ = "_ends", "_kept", "is_bet", "lack", "need", "ready_s", "stamp", "unknown"

    def __init__(
        self,
        need: Mapping[str, int],
        allocatable: Mapping[str, int],
        residents: Iterable[PodInfo],
        end_of: Callable[[PodInfo], float],
        stamp: object,
    ) -> None:
        self.need, self.stamp = need, stamp
        self.unknown: list[PodInfo] = []  # The pods that can end, though nobody knows when.
        self._ends: list[tuple[float, PodInfo]] = []
        self._kept: tuple[float, Mapping[str, int]] = -1, {}
        balance = {name: amount - allocatable.get(name, 0) for name, amount in need.items()}
        for info in residents:
            request = info.pod.request.named()
            for name in balance:
                balance[name] += request.get(name, 0)
            if (end_s := end_of(info)) != math.inf:
                self._ends.append((end_s, info))
            elif not info.pod.constraints.lifelong:
                self.unknown.append(info)
        self._ends.sort(key=itemgetter(0))
        self.lack = {name: amount for name, amount in balance.items() if amount > 0}
        self.ready_s = self._covered_s(self.lack)  # When the pods with time limits will have left room.
        self.is_bet = self.ready_s == math.inf  # Those pods are not enough.
        if self.is_bet:
            ready_s = self._covered_s(less(self.lack, self.unknown))
            self.ready_s = 0 if ready_s == math.inf else ready_s

    @property
    def gathered(self) -> float:
        """How much of the need is free, going by the scarcest resource. It is below zero on an overbooked node."""
        return min((1 - amount / self.need[name] for name, amount in self.lack.items()), default=1)

    def kept(self, start_s: float) -> Mapping[str, int]:
        """The need, less what will be given back by the start. A bet counts on no pod in particular."""
        if self.is_bet or not self._ends:
            return self.need
        if self._kept[0] != start_s:
            self._kept = start_s, less(self.need, (info for end_s, info in self._ends if end_s <= start_s))
        return self._kept[1]

    def _covered_s(self, lack: Mapping[str, int]) -> float:
        if not lack:
            return 0
        for end_s, info in self._ends:
            if not (lack := less(lack, (info,))):
                return end_s
        return math.inf


def less(amounts: Mapping[str, int], infos: Iterable[PodInfo]) -> dict[str, int]:
    """What is left of the amounts once the pods' requests are taken off."""
    left = dict(amounts)
    for info in infos:
        request = info.pod.request.named()
        for name in left:
            left[name] -= request.get(name, 0)
    return {name: amount for name, amount in left.items() if amount > 0}
