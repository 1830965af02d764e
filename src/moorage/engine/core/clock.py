"""The time as the engine was last told it, and what is due when."""

import math
from collections.abc import Callable, Hashable

from moorage.queues.heap import Heap


class Clock:
    def __init__(self) -> None:
        self.now_s = 0.0
        self._deadlines: Heap[Hashable] = Heap()
        self._actions: dict[Hashable, Callable[[], object]] = {}

    def __len__(self) -> int:
        return len(self._actions)

    @property
    def next_deadline_s(self) -> float:
        return self._deadlines.first_rank[0] if self._actions else math.inf

    def after(self, delay_s: float, key: Hashable, action: Callable[[], object]) -> None:
        """Set a timer, in place of any other with this key."""
        self._deadlines.put(key, (self.now_s + delay_s,))
        self._actions[key] = action

    def is_set(self, key: Hashable) -> bool:
        return key in self._actions

    def cancel(self, key: Hashable) -> None:
        if self._actions.pop(key, None) is not None:
            self._deadlines.discard(key)

    def run_due(self) -> None:
        while self.next_deadline_s <= self.now_s:
            key = self._deadlines.first
            action = self._actions[key]
            self.cancel(key)
            action()


def back_off(failures: int, first_s: float, longest_s: float) -> float:
    """A delay that doubles with each failure after the first."""
    return min(math.ldexp(first_s, min(failures - 1, 30)), longest_s)
