"""Which nodes a number of alike pods should get.

Down to the level that the request names, the domains are the fewest possible, with each wider level counting first.
That is a knapsack over the tree. Below that level, each has the fewest domains that the choices above it allow.
Among equals the tightest wins, which keeps empty racks and nodes whole.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import accumulate, islice, repeat

import numpy as np

from moorage.fit.table import Integers, Scores
from moorage.fit.topology.hierarchy import Hierarchy
from moorage.model.topology import Slicing, TopologyRequest


def assign(hierarchy: Hierarchy, request: TopologyRequest, places: Integers, placed: Integers, count: int) -> list[int]:
    """A row for each pod, with neighbours in the tree next to each other. Empty if the request cannot be met.

    `places` says how many each node could take, and `placed` how many pods of the same set it has.
    """
    required = tuple(each for each in request.slicings if each.is_required)
    known = hierarchy.levels[hierarchy.depth_of(request.preferred)].nodes
    for slicings in dict.fromkeys((request.slicings, required)):
        for usable in (places,) if known.all() else (places * known, places):
            if rows := _Assignment(hierarchy, request, slicings, usable, placed).rows(count):
                return rows
    return []


class _Assignment:
    def __init__(
        self,
        hierarchy: Hierarchy,
        request: TopologyRequest,
        slicings: Sequence[Slicing],
        places: Integers,
        placed: Integers,
    ) -> None:
        self._levels = levels = hierarchy.levels
        self._required, self._last = hierarchy.depth_of(request.required), len(levels) - 1
        self._named = max(self._required, hierarchy.depth_of(request.preferred))
        self._fills_gaps = not request.levels
        sizes = ((hierarchy.depth_of(each.level), each.size) for each in reversed(slicings))
        self._slice_sizes = {depth: size for depth, size in sizes if depth > self._required}
        self._rows = levels[-1].domains.argsort()
        self._is_new = [level.totals(placed * levels[self._required].nodes) == 0 for level in levels]
        self._room = [places[self._rows]]  # For each depth and domain, in whole slices.
        for depth in range(self._last, 0, -1):
            self._room[0] -= self._room[0] % self._slice_sizes.get(depth, 1)
            above = np.bincount(levels[depth].parents, self._room[0], len(levels[depth - 1].parents))
            self._room.insert(0, above.astype(np.int64))

    def rows(self, count: int) -> list[int]:
        if self._room[self._required].max(initial=0) < count:
            return []
        if self._fills_gaps:
            nodes = self._tightest_first(self._last, np.flatnonzero(self._room[-1]))[:count]
            leaves = np.repeat(nodes, np.minimum(self._room[-1][nodes], count))
            return self._rows.take(np.sort(leaves[:count])).tolist()  # type: ignore[no-any-return]
        return self._rows.take(list(self._fill(0, 0, count))).tolist()  # type: ignore[no-any-return]

    def _fill(self, depth: int, domain: int, count: int) -> Iterator[int]:
        """It works down to the next level with slices. Each domain there gets whole slices, and is filled apart."""
        stop = min((each for each in self._slice_sizes if each > depth), default=self._last)
        chosen, reached = np.array([domain]), max(min(self._named, stop), depth)
        if reached > depth:
            chosen = self._best(depth, domain, reached, count)
        for below in range(reached + 1, stop + 1):
            chosen = self._fewest(below, self._children(below - 1, chosen), count)
        for each in sorted(chosen.tolist()):
            if part := min(count, int(self._room[stop][each])):
                count -= part
                yield from repeat(each, part) if stop == self._last else self._fill(stop, each, part)

    def _best(self, depth: int, domain: int, goal: int, count: int) -> Integers:
        """The fewest domains at the depth `goal`. If one domain can hold them all, the answer lies in such a one."""
        candidates = np.array([domain])
        while depth < goal and self._is_new[depth][candidates].all():
            children = self._children(depth, candidates)
            if not len(holders := children[self._room[depth + 1][children] >= count]):
                break
            depth, candidates = depth + 1, holders
        candidates = self._tightest_first(depth, candidates)
        if depth == goal:
            return candidates[:1]
        best = min(candidates.tolist(), key=lambda each: self._costs(depth, each, goal, count)[count])
        return self._choose(depth, best, goal, count)

    def _costs(self, depth: int, domain: int, goal: int, count: int) -> Scores:
        """The least cost of placing 0, 1, 2 and so on pods in the domain, not counting the domain itself."""
        if depth + 1 < goal:
            return reduce(
                lambda one, other: _combined(one, other, count), self._by_child(depth, domain, goal, count)[1]
            )
        children = self._children_of(depth, domain)
        room, is_new = self._room[goal][children], self._is_new[goal][children]
        order = np.lexsort((-room, is_new))
        held = np.concatenate(([0], room[order].cumsum()))
        costs = np.concatenate(([0.0], is_new[order].cumsum()))
        return costs.take(held.searchsorted(np.arange(min(held[-1], count) + 1)))

    def _by_child(self, depth: int, domain: int, goal: int, count: int) -> tuple[list[int], list[Scores]]:
        """A domain costs more than all those that the pods could use below it."""
        children = self._tightest_first(depth + 1, self._children_of(depth, domain)).tolist()
        weight, tables = float(len(self._rows) + 1) ** (goal - depth - 1), []
        for child in children:
            tables.append(costs := self._costs(depth + 1, child, goal, count))
            costs[1:] += weight * self._is_new[depth + 1][child]
        return children, tables

    def _choose(self, depth: int, domain: int, goal: int, count: int) -> Integers:
        """The roomiest child is asked first, and takes as few pods as the least cost allows."""
        if depth + 1 == goal:
            return self._fewest(goal, self._children_of(depth, domain), count)
        children, tables = self._by_child(depth, domain, goal, count)
        before = accumulate(tables, lambda one, other: _combined(one, other, count), initial=np.zeros(1))
        chosen = []
        for child, own, others in reversed(list(zip(children, tables, islice(before, len(tables)), strict=True))):
            parts = np.arange(max(count - len(others) + 1, 0), min(count + 1, len(own)))
            if part := int(parts[(own[parts] + others[count - parts]).argmin()]):
                chosen.append(self._choose(depth + 1, child, goal, part))
                count -= part
        return np.concatenate(chosen)

    def _fewest(self, depth: int, domains: Integers, count: int) -> Integers:
        """The domains that the set is in already come first."""
        room, is_new = self._room[depth], self._is_new[depth][domains]
        if (held := int(room[old := domains[~is_new]].sum())) >= count:
            domains, old, held = old, old[:0], 0
        else:
            domains = domains[is_new]
        domains = self._tightest_first(depth, domains)
        return np.concatenate((old, domains[_tightest_cover(room[domains].tolist(), count - held)]))

    def _children_of(self, depth: int, domain: int) -> Integers:
        first, end = self._levels[depth + 1].parents.searchsorted((domain, domain + 1))
        children: Integers = first + np.flatnonzero(self._room[depth + 1][first:end])
        return children

    def _children(self, depth: int, domains: Integers) -> Integers:
        if len(domains) == 1:
            return self._children_of(depth, int(domains[0]))
        return np.flatnonzero(np.isin(self._levels[depth + 1].parents, domains) & (self._room[depth + 1] > 0))

    def _tightest_first(self, depth: int, domains: Integers) -> Integers:
        """A tie goes to the one with the tightest parent."""
        keys, ancestors = list[Integers](), domains
        for each in range(depth, -1, -1):
            keys.insert(0, self._room[each][ancestors])
            ancestors = self._levels[each].parents[ancestors]
        return domains[np.lexsort(keys)]


def _combined(one: Scores, other: Scores, count: int) -> Scores:
    """The least costs over two domains. A cost rises in steps, so only the end of each step in `other` is tried."""
    both = np.full(min(len(one) + len(other) - 1, count + 1), np.inf)
    for part in (*np.flatnonzero(other[:-1] < other[1:]).tolist(), len(other) - 1):
        span = both[part : part + len(one)]
        np.minimum(span, one[: len(span)] + other[part], out=span)
    return np.minimum.accumulate(both[::-1])[::-1]


def _tightest_cover(sizes: list[int], total: int) -> list[int]:
    """The indexes of the fewest sizes that reach the total. Each is the smallest that the largest others can complete.

    The sizes must be in rising order.
    """
    largest = list(accumulate(reversed(sizes), initial=0))
    indexes, chosen = list(range(len(sizes))), []
    for others in reversed(range(bisect_left(largest, total))):
        place = bisect_left(sizes, total - largest[others])
        total -= sizes.pop(place)
        chosen.append(indexes.pop(place))
    return chosen
