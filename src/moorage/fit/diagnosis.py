"""A pod's filters, run on every node: how many each removed, which node came nearest, and what would let the pod in."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from moorage.fit.remedy import Fix, Remedy
from moorage.fit.rule import ALL, BlockedError, Filter, Topic
from moorage.fit.table import Mask, NodeTable, Scores
from moorage.model.pod import Pod
from moorage.model.refusal import Obstacle
from moorage.model.words import in_words

CHANGES_MAX = 4  # Advice that needs more changes than this is of no use.
CONFIRMATIONS_MAX = 4  # How many nodes the costly filters are run on for one piece of advice.


@dataclass(slots=True, eq=False)
class _Hurdle:
    """The filters that one remedy overcomes."""

    remedy: Remedy
    clear: Mask
    parts: list[tuple[str, Mask]] = field(default_factory=list)  # Each filter's obstacle, and the nodes that pass it.


class Diagnosis:
    """Valid until the cluster next changes. Advice is worked out only when asked for, one piece at a time."""

    def __init__(self, table: NodeTable, pod: Pod, filters: Sequence[Filter]) -> None:
        self.feasible = table.everywhere()
        self.wakes_on: list[Topic] = []  # The topics of the filters that removed a node.
        self._table, self._pod = table, pod
        self._costly = [filter_ for filter_ in filters if filter_.confirm]
        self._removed: dict[str, int] = {}
        self._left = len(table.nodes)
        self._last_reached = self.feasible  # The nodes that came to the last filter to remove any.
        self._scans: list[tuple[Filter, Mask | bool]] = []
        for filter_ in filters:
            self._sift(filter_)

    @property
    def obstacles(self) -> tuple[Obstacle, ...]:
        return tuple(Obstacle(rule, nodes) for rule, nodes in self._removed.items())

    def nearest_miss(self) -> tuple[str, tuple[str, ...]]:
        """A node's name, and all that is wrong with it."""
        # The costly filters refuse all the near nodes, so take one that was removed last.
        if (row := self._nearest) is None:
            row = int(np.where(self._last_reached & ~self.feasible, self._efforts, np.inf).argmin())
        failed = [each for hurdle in self._hurdles for each, passes in hurdle.parts if not passes[row]]
        return self._table.nodes[row].name, tuple(dict.fromkeys(failed + self._unconfirmed(row)))

    def advice(self) -> Iterator[str]:
        """How to fit the nearest miss, and then each single change that would be enough, easiest first."""
        return filter(None, map(self._way_onto, self._candidates()))

    def _sift(self, filter_: Filter) -> None:
        passes = filter_.passes(ALL)
        if filter_.confirm:
            passes = self._table.everywhere() & passes
            asked = np.flatnonzero(self.feasible & passes)
            passes[asked] = [filter_.confirm(self._table.nodes[row]) for row in asked.tolist()]
        self._scans.append((filter_, passes))
        if self._left and (lost := self._left - int(np.count_nonzero(feasible := self.feasible & passes))):
            self._removed[filter_.obstacle] = self._removed.get(filter_.obstacle, 0) + lost
            self._last_reached, self.feasible, self._left = self.feasible, feasible, self._left - lost
            self.wakes_on += filter_.wakes_on

    @cached_property
    def _hurdles(self) -> list[_Hurdle]:
        hurdles: dict[Remedy | str, _Hurdle] = {}
        everywhere = self._table.everywhere()
        for filter_, scan in self._scans:
            if np.count_nonzero(passes := everywhere & scan) < len(passes):
                fresh = _Hurdle(filter_.remedy or Remedy(), everywhere)
                hurdle = hurdles.setdefault(filter_.remedy or filter_.obstacle, fresh)
                hurdle.clear = hurdle.clear & passes
                hurdle.parts.append((filter_.obstacle, passes))
        return list(hurdles.values())

    @cached_property
    def _efforts(self) -> Scores:
        efforts = np.zeros(len(self._table.nodes))
        for hurdle in self._hurdles:
            efforts += ~hurdle.clear * hurdle.remedy.effort(self._pod)
        return efforts

    @cached_property
    def _nearest(self) -> int | None:
        return self._easiest(self._table.everywhere())

    def _candidates(self) -> Iterator[int]:
        if self._nearest is not None:
            yield self._nearest
        failures = sum(~hurdle.clear for hurdle in self._hurdles)
        rows = {self._easiest(~hurdle.clear & (failures == 1)) for hurdle in self._hurdles}
        others = (row for row in rows if row is not None and row != self._nearest)
        yield from sorted(others, key=lambda row: (self._efforts[row], row))

    def _easiest(self, among: Mask) -> int | None:
        """The costly filters have not run on the nodes that earlier filters removed, so they run now."""
        efforts = np.where(among, self._efforts, np.inf)
        for _ in range(CONFIRMATIONS_MAX):
            row = int(efforts.argmin())
            if efforts[row] == np.inf:
                break
            if not self._unconfirmed(row):
                return row
            efforts[row] = np.inf
        return None

    def _unconfirmed(self, row: int) -> list[str]:
        return [filter_.obstacle for filter_ in self._costly if not self._confirms(filter_, row)]

    def _confirms(self, filter_: Filter, row: int) -> bool:
        try:
            return filter_.confirm is None or filter_.confirm(self._table.nodes[row])
        except BlockedError:  # The search never reached this node, so its error must not become the verdict.
            return False

    def _way_onto(self, row: int) -> str:
        hurdles = self._hurdles
        in_the_way = [hurdle for hurdle in hurdles if not hurdle.clear[row]]
        fixes: dict[_Hurdle, Fix] = {}
        for hurdle in in_the_way:
            if len(fixes) == CHANGES_MAX or (fix := hurdle.remedy.fix(self._pod, row)) is None:
                return ""
            fixes[hurdle] = fix
        opened = self._table.everywhere()
        for hurdle in hurdles:
            opened &= (hurdle.clear | fixes[hurdle].helps) if hurdle in fixes else hurdle.clear
        # A costly filter has confirmed only one node, so the advice cannot vouch for others.
        count = 1 if self._costly else int(np.count_nonzero(opened))
        if count > 1 and all(fix.helps is not False for fix in fixes.values()):
            gain = f"open {count:,} nodes"
        else:
            gain = f"fit {self._table.nodes[row].name}"
        return f"To {gain}, {in_words([fix.change for fix in fixes.values()])}."
