"""Finding the smallest volume, or pool of capacity, that a node can reach."""

from bisect import bisect_left, insort
from collections.abc import Iterator
from typing import Generic, TypeVar

import numpy as np

from moorage.fit.table import Mask, NodeTable
from moorage.model.meta import Labels
from moorage.model.selectors import Selector
from moorage.model.storage import StorageCapacity
from moorage.model.volumes import Volume

Anchor = tuple[str, str]  # A label and its value.
_ANYWHERE: Anchor = ("", "")

Item = TypeVar("Item", Volume, StorageCapacity)


class SizeIndex(Generic[Item]):
    """The items of one storage class, in order of size, indexed by a label that a node must have to reach them.

    That label is necessary but not sufficient. It spares each node a look at the disks of thousands of others.
    """

    def __init__(self) -> None:
        self._filed: dict[str, dict[str, list[Item]]] = {}

    def __bool__(self) -> bool:
        return bool(self._filed)

    def add(self, item: Item) -> None:
        for key, value in _anchors(item.topologies):
            insort(self._filed.setdefault(key, {}).setdefault(value, []), item, key=order)

    def remove(self, item: Item) -> None:
        for key, value in _anchors(item.topologies):
            items = self._filed[key][value]
            del items[bisect_left(items, order(item), key=order)]
            if not items:
                del self._filed[key][value]
            if not self._filed[key]:
                del self._filed[key]

    def anchors_of(self, node_labels: Labels) -> list[Anchor]:
        return [(key, value) for key, filed in self._filed.items() if (value := node_labels.get(key, "")) in filed]

    def at_least(self, size: int, anchor: Anchor) -> Iterator[Item]:
        items = self._filed[anchor[0]][anchor[1]]
        return (items[index] for index in range(bisect_left(items, (size, ""), key=order), len(items)))

    def stocked(self, table: NodeTable) -> Mask:
        """The nodes that have any item indexed under one of their labels."""
        if _ANYWHERE[0] in self._filed:
            return table.everywhere()
        mask = ~table.everywhere()
        for key, filed in self._filed.items():
            label = table.label(key)
            verdicts = np.zeros(len(label.codes), np.bool_)
            verdicts[[label.codes[value] for value in filed if value in label.codes]] = True
            mask |= verdicts[label.column]
        return mask


def order(item: Volume | StorageCapacity) -> tuple[int, str]:
    return item.size, item.key


def _anchors(topologies: tuple[Selector, ...]) -> set[Anchor]:
    anchors = set()
    for topology in topologies:
        lists = [requirement for requirement in topology if requirement.operator == "In"]
        # Regions and zones are shared by many nodes, so any other label narrows the search more.
        narrowest = min(lists, key=lambda each: each.key.endswith(("/region", "/zone")), default=None)
        anchors |= {(narrowest.key, value) for value in narrowest.values} if narrowest else {_ANYWHERE}
    return anchors
