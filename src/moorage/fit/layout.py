"""Which node is in which row, and how a column follows when that changes."""

from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Mapping
from itertools import islice
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

MOVES_MAX = 32  # Each takes 8 bytes for each node. A column that is further behind is made from scratch.
NEVER = -MOVES_MAX - 1  # The version of a column that has yet to be made.
_FRESH = -1

_Scalar = TypeVar("_Scalar", bound=np.generic)


class Layout:
    """The nodes' names in order. A node that changes leaves its row and gets a fresh one, as if it were new.

    So there is one way for a column to catch up: copy the rows that stayed, and work out the fresh ones.
    """

    def __init__(self) -> None:
        self.names: list[str] = []
        self.version = 0
        # Newest first. Each gives every row's place in the version before, and ends in a `_FRESH` for -1 to index.
        self._moves = deque[NDArray[np.intp]](maxlen=MOVES_MAX)

    def update(self, exists: Mapping[str, bool]) -> list[int]:
        """These nodes have come, changed or gone. Returns the rows that are fresh or have moved."""
        names, before = self.names, np.arange(len(self.names))
        vacated = sorted(row for name in exists if name in names[(row := bisect_left(names, name)) : row + 1])
        for row in reversed(vacated):
            del names[row]
        arrivals = sorted(filter(exists.__getitem__, exists))
        places = np.array([bisect_left(names, name) for name in arrivals], np.intp)
        for earlier, name in enumerate(arrivals):
            names.insert(places[earlier] + earlier, name)
        sources = np.insert(np.delete(before, vacated), places, _FRESH)
        self._moves.appendleft(np.append(sources, _FRESH))
        self.version += 1
        return np.flatnonzero(sources != np.arange(len(names))).tolist()

    def remembers(self, version: int) -> bool:
        return self.version - version <= MOVES_MAX

    def carry(self, column: NDArray[_Scalar], version: int, value_of: Callable[[str], object]) -> NDArray[_Scalar]:
        """A copy of a column of that version, in the present rows. `value_of` is asked about the fresh ones."""
        sources = self._sources(version)
        carried = column.take(sources) if len(column) else np.empty(len(sources), column.dtype)
        fresh = np.flatnonzero(sources == _FRESH)
        carried[fresh] = np.fromiter((value_of(self.names[row]) for row in fresh.tolist()), column.dtype, len(fresh))
        return carried

    def _sources(self, version: int) -> NDArray[np.intp]:
        if not self.remembers(version):
            return np.full(len(self.names), _FRESH)
        sources = np.arange(len(self.names))
        for move in islice(self._moves, self.version - version):
            sources = move.take(sources)
        return sources
