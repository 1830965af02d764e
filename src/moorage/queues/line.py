"""A line whose members can move or leave at any time."""

from collections.abc import Hashable, Iterator
from heapq import heapify, heappop, heappush, heapreplace
from typing import Any, Generic, TypeVar

Rank = tuple[Any, ...]  # Lower goes first.

_Member = TypeVar("_Member", bound=Hashable)


class Line(Generic[_Member]):
    """A heap in which a member that moves leaves a dead entry behind. The top entry is always alive."""

    __slots__ = ("_entries", "_heap", "_serial")

    def __init__(self) -> None:
        self._entries: dict[_Member, Rank] = {}
        self._heap: list[Rank] = []  # The rank, a serial number that settles ties, and the member.
        self._serial = 0

    def __len__(self) -> int:
        return len(self._entries)

    def __contains__(self, member: _Member) -> bool:
        return member in self._entries

    def __iter__(self) -> Iterator[_Member]:
        """In order of arrival, not of rank."""
        return iter(self._entries)

    @property
    def first(self) -> _Member:
        member: _Member = self._heap[0][-1]
        return member

    @property
    def first_rank(self) -> Rank:
        return self._heap[0][:-2]

    def put(self, member: _Member, rank: Rank) -> None:
        self._serial += 1
        old = self._entries.get(member)
        entry = self._entries[member] = (*rank, self._serial, member)
        if old is None:
            heappush(self._heap, entry)
            return
        if old is self._heap[0]:
            heapreplace(self._heap, entry)
        else:
            heappush(self._heap, entry)
        self._tidy()

    def discard(self, member: _Member) -> None:
        if self._entries.pop(member, None) is not None:
            self._tidy()

    def _tidy(self) -> None:
        heap, entries = self._heap, self._entries
        if len(heap) > 2 * len(entries) + 8:
            heap[:] = entries.values()
            heapify(heap)
        while len(heap) > len(entries) and entries.get(heap[0][-1]) is not heap[0]:
            heappop(heap)
