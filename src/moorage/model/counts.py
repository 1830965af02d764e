"""Multisets."""

from collections.abc import Hashable
from typing import TypeVar

_Key = TypeVar("_Key", bound=Hashable)
_Member = TypeVar("_Member", bound=Hashable)


class Counts(dict[_Key, int]):
    """Unlike `Counter` it keeps no zeros, so a key leaves with the last thing counted under it."""

    __slots__ = ()

    def __missing__(self, key: _Key) -> int:
        return 0

    def add(self, key: _Key, count: int) -> None:
        if total := self.get(key, 0) + count:
            self[key] = total
        else:
            self.pop(key, None)


class Groups(dict[_Key, Counts[_Member]]):
    """A multiset for each key, with no empty ones."""

    __slots__ = ()

    def __missing__(self, key: _Key) -> Counts[_Member]:
        return Counts()

    def add(self, key: _Key, member: _Member, count: int) -> None:
        if (members := self.get(key)) is None:
            members = self[key] = Counts()
        members.add(member, count)
        if not members:
            del self[key]
