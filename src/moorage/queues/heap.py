"""A priority queue whose members can move or leave at any time."""

from collections.abc import Hashable, Iterator
from heapq import heapify, heappop, heappush, heapreplace, nsmallest
from typing import Any, TypeVar

Rank = tuple[Any, ...]  # Lower goes first.

_QUICK_TO_SORT = 24

_Key = TypeVar("_Key", bound=Hashable)
_Member = TypeVar("_Member", bound=Hashable)


class Heap(dict[_Member, Rank]):
    """A heap in which a member that moves leaves a dead entry behind. The top entry is always alive.

    It is also a dict of each member's live entry, so that `len`, `in` and iteration cost no Python call.
    """

    __slots__ = ("_heap", "_serial")

    def __init__(self) -> None:
        self._heap: list[Rank] = []  # An entry is the rank, a serial number that settles ties, and the member.
        self._serial = 0

    @property
    def first(self) -> _Member:
        member: _Member = self._heap[0][-1]
        return member

    @property
    def first_rank(self) -> Rank:
        return self._heap[0][:-2]

    def front(self, count: int) -> list[_Member]:
        return [entry[-1] for entry in nsmallest(count, self.values())]

    def entries_in_order(self) -> Iterator[Rank]:
        """The cost grows only with the entries that are read. The heap must not change meanwhile."""
        return iter(sorted(self.values())) if len(self) <= _QUICK_TO_SORT else self._walk_heap()

    def _walk_heap(self) -> Iterator[Rank]:
        heap = self._heap
        frontier = [(heap[0], 0)]
        while frontier:
            entry, index = heappop(frontier)
            if self.get(entry[-1]) is entry:
                yield entry
            for child in range(2 * index + 1, min(2 * index + 3, len(heap))):
                heappush(frontier, (heap[child], child))

    def put(self, member: _Member, rank: Rank) -> None:
        self._serial += 1
        heap, old = self._heap, self.get(member)
        entry = self[member] = rank + (self._serial, member)  # noqa: RUF005  # Unpacking is slower.
        if old is not None and old is heap[0]:
            heapreplace(heap, entry)
        else:
            heappush(heap, entry)
        if len(heap) > len(self):
            self._tidy()

    def discard(self, member: _Member) -> None:
        if (old := self.pop(member, None)) is not None:
            if old is self._heap[0]:
                heappop(self._heap)
            if len(self._heap) > len(self):
                self._tidy()

    def _tidy(self) -> None:
        heap = self._heap
        if len(heap) > 2 * len(self) + 8:
            heap[:] = self.values()
            heapify(heap)
        while heap and self.get(heap[0][-1]) is not heap[0]:
            heappop(heap)


class Heaps(dict[_Key, Heap[_Member]]):
    """A heap for each key, with no empty ones. Look one up by `[]` only to put something in it."""

    __slots__ = ()

    def __missing__(self, key: _Key) -> Heap[_Member]:
        line = self[key] = Heap()
        return line

    def discard(self, key: _Key, member: _Member) -> None:
        if (line := self.get(key)) is not None:
            line.discard(member)
            if not line:
                del self[key]
