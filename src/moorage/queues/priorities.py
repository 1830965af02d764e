"""The highest of a changing collection of priorities."""

NO_PRIORITY = -(2**31)  # What YuniKorn reports when nothing is pending.


class Priorities:
    __slots__ = ("_counts", "highest")

    def __init__(self) -> None:
        self._counts: dict[int, int] = {}
        self.highest = NO_PRIORITY

    def add(self, priority: int) -> None:
        self._counts[priority] = self._counts.get(priority, 0) + 1
        self.highest = max(self.highest, priority)

    def remove(self, priority: int) -> None:
        self._counts[priority] -= 1
        if not self._counts[priority]:
            del self._counts[priority]
            self.highest = max(self._counts, default=NO_PRIORITY)
