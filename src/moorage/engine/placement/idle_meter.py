"""What keeping room has cost."""

from collections import Counter
from collections.abc import Iterable, Mapping


class IdleMeter:
    """Adds up amounts times seconds. It takes the amounts to stand still between readings."""

    def __init__(self) -> None:
        self._idle, self._since_s = Counter[str](), 0.0
        self._spent: dict[str, float] = {}

    @property
    def is_running(self) -> bool:
        return bool(self._idle)

    def note(self, amounts: Iterable[Mapping[str, int]], now_s: float) -> None:
        self._spent, self._idle, self._since_s = self.spent(now_s), Counter(), now_s
        for each in amounts:
            self._idle.update(each)

    def spent(self, now_s: float) -> dict[str, float]:
        elapsed_s, before = max(now_s - self._since_s, 0), self._spent
        return before | {name: before.get(name, 0) + amount * elapsed_s for name, amount in self._idle.items()}
