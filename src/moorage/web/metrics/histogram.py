"""A histogram without the client library's lock, for one thread to feed on a hot path."""

from bisect import bisect_left
from itertools import accumulate

from moorage.web.metrics.exposition import Family


class Histogram:
    __slots__ = ("_bounds", "_counts", "_sum")

    def __init__(self, *bounds: float) -> None:
        self._bounds = [float(bound) for bound in bounds]
        self._counts = [0] * (len(bounds) + 1)
        self._sum = 0.0

    def observe(self, value: float) -> None:
        self._counts[bisect_left(self._bounds, value)] += 1
        self._sum += value

    def whole(self, family: Family) -> str:
        return family.header + self.series(family)

    def series(self, family: Family, label: str = "") -> str:
        name, (before, alone) = family.name, (f"{label},", f"{{{label}}}") if label else ("", "")
        bounds, totals = [*(f"{bound:g}" for bound in self._bounds), "+Inf"], list(accumulate(self._counts))
        buckets = (f'{name}_bucket{{{before}le="{le}"}} {total}\n' for le, total in zip(bounds, totals, strict=True))
        return f"{''.join(buckets)}{name}_sum{alone} {self._sum}\n{name}_count{alone} {totals[-1]}\n"
