"""The highest of a changing collection of priorities."""

NO_PRIORITY = -(2**31)  # What YuniKorn reports when nothing is pending.


class Priorities:
    __slots__ = ("_counts", "highest")

    def __init__(self) -> None:
        self._counts: dict[int, int] = {}
        self.highest = NO_PRIORITY

    def replace(self, old: int, new: int) -> None:
        """Either may be `NO_PRIORITY`, to add or to remove alone."""
        counts = self._counts
        if new != NO_PRIORITY:
            counts[new] = counts.get(new, 0) + 1
            self.highest = max(self.highest, new)
        if old != NO_PRIORITY:
            counts[old] -= 1
            if not counts[old]:
                del counts[old]
                self.highest = max(counts, default=NO_PRIORITY)
