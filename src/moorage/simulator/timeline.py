"""Virtual time."""

import math
from collections.abc import Callable
from heapq import heappop, heappush
from itertools import count

EPOCH_S = 1_800_000_000.0  # Any plausible date would do.


class Timeline:
    def __init__(self) -> None:
        self.now_s = EPOCH_S
        self._actions: list[tuple[float, int, Callable[[], object]]] = []
        self._order = count()  # Actions that are due together run in the order in which they were planned.

    @property
    def is_empty(self) -> bool:
        return not self._actions

    @property
    def next_s(self) -> float:
        return self._actions[0][0] if self._actions else math.inf

    def after(self, delay_s: float, action: Callable[[], object]) -> None:
        heappush(self._actions, (self.now_s + delay_s, next(self._order), action))

    def run_next(self) -> None:
        self.now_s, _, action = heappop(self._actions)
        action()
