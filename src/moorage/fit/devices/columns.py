"""How much of each of a node's own devices is free, as a matrix with a row for each node."""

from collections.abc import Sequence

import numpy as np

from moorage.fit.table import Integers, NodeTable, Scores
from moorage.model.device_sizes import Capacities, Size


class DeviceColumns:
    """A row has a node's open devices in the order in which they are published, and then zeros.

    Rows are stored in an order of their own, so a change to the nodes moves nothing here.
    """

    def __init__(self, table: NodeTable) -> None:
        self._table = table
        self._free: Scores = np.zeros((1, 1))  # The first row stays empty, for the nodes without devices.
        self._size_codes: Integers = np.zeros((1, 1), np.int64)
        self._sizes: dict[Size, int] = {}  # Zero is for no device.
        self._rows: dict[str, int] = {}
        self._vacant: list[int] = []
        self._order: tuple[int, Integers] | None = None  # Our row for each of the table's, as of a version of it.

    def set(self, node: str, devices: Sequence[tuple[Size, float]]) -> None:
        """With the free share of each."""
        if not devices and node not in self._rows:
            return
        row, count = self._rows.get(node) or self._add_row(node), len(devices)
        self._grow(0, count - self._free.shape[1])
        self._free[row] = self._size_codes[row] = 0
        self._free[row, :count] = [free for _, free in devices]
        self._size_codes[row, :count] = [self._sizes.setdefault(size, len(self._sizes) + 1) for size, _ in devices]
        if not devices:
            self._vacant.append(self._rows.pop(node))
            self._show(node, 0)

    def free(self) -> Scores:
        """Each device's free share, from 0 to 1, in the table's rows."""
        return self._free.take(self._in_table_order(), axis=0)

    def count_serving(self, asked: Capacities) -> Integers:
        """For each node, at least as many as have room for such a request. It is exact for devices of one capacity."""
        needs = np.array([np.inf, *(_need(size, asked) for size in self._sizes)])
        counts: Integers = (self._free >= needs.take(self._size_codes)).sum(axis=1)
        return counts.take(self._in_table_order())

    def _add_row(self, node: str) -> int:
        if not self._vacant:
            height = len(self._free)
            self._grow(height, 0)
            self._vacant += reversed(range(height, 2 * height))
        row = self._rows[node] = self._vacant.pop()
        self._show(node, row)
        return row

    def _show(self, node: str, own_row: int) -> None:
        row = self._table.row_of(node)
        if self._order and self._order[0] == self._table.layout.version and row is not None:
            self._order[1][row] = own_row

    def _grow(self, rows: int, columns: int) -> None:
        if rows or columns > 0:
            padding = (0, rows), (0, columns)
            self._free, self._size_codes = np.pad(self._free, padding), np.pad(self._size_codes, padding)

    def _in_table_order(self) -> Integers:
        layout = self._table.layout
        if self._order is None or self._order[0] != layout.version:
            self._order = layout.version, np.array([self._rows.get(name, 0) for name in layout.names], np.int64)
        return self._order[1]


def _need(size: Size, asked: Capacities) -> float:
    if (consumed := size.consumption(asked)) is None:
        return np.inf
    return size.least_share(consumed) if size.is_shareable else 1
