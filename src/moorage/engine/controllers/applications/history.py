"""Applications that have completed or were rejected."""

from collections.abc import Collection, Hashable, Iterator
from typing import TypeVar

from moorage.engine.core.clock import Clock

KEPT_S = 3 * 24 * 3600
KEPT_MAX = 5000

_Entry = TypeVar("_Entry")


class History(Collection[_Entry]):
    """The latest entry for each key, oldest first."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._entries: dict[Hashable, _Entry] = {}

    def __len__(self) -> int:
        return len(self._entries)

    def __iter__(self) -> Iterator[_Entry]:
        return iter(self._entries.values())

    def __contains__(self, entry: object) -> bool:
        return entry in self._entries.values()

    def add(self, key: Hashable, entry: _Entry) -> None:
        self._forget(key)
        if len(self._entries) == KEPT_MAX:
            self._forget(next(iter(self._entries)))
        self._entries[key] = entry
        self._clock.after(KEPT_S, (self, key), lambda: self._forget(key))

    def _forget(self, key: Hashable) -> None:
        self._entries.pop(key, None)
        self._clock.cancel((self, key))
