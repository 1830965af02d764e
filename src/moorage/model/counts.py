"""A multiset for the hot path."""

from collections.abc import Hashable
from typing import TypeVar

_Key = TypeVar("_Key", bound=Hashable)


class Counts(dict[_Key, int]):
    """Unlike `Counter` it keeps no zeros, so a key leaves with the last thing counted under it."""

    __slots__ = ()

    def __missing__(self, key: _Key) -> int:
        return 0

    def add(self, key: _Key, count: int) -> None:
        if total := self[key] + count:
            self[key] = total
        else:
            self.pop(key, None)
