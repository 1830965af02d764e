"""The queues that have work of some kind below them, in scheduling order."""

from collections.abc import Container, Iterator

from moorage.queues.heap import Heaps
from moorage.queues.order import Order
from moorage.queues.queue import Queue


class QueueHeaps(Heaps[Queue, Queue]):
    """By parent. A queue is in its parent's heap while it, or a queue below it, is among the occupied."""

    __slots__ = ("_capacity", "_key", "_occupied")

    def __init__(self, occupied: Container[Queue], order: Order) -> None:
        self._occupied, self._key, self._capacity = occupied, order.queue_key, order.capacity

    def rank(self, queue: Queue) -> None:
        """Re-rank the queue after a change to its totals, or to whether it is occupied."""
        has_work = queue in self._occupied or queue in self
        while (parent := queue.parent) is not None:
            if has_work:
                self[parent].put(queue, self._key(queue, parent, self._capacity))
            else:
                self.discard(parent, queue)
                has_work = parent in self._occupied or parent in self
            queue = parent

    def rank_all(self) -> None:
        for parent, line in self.items():
            for queue in list(line):
                line.put(queue, self._key(queue, parent, self._capacity))

    def first_below(self, queue: Queue) -> Queue | None:
        while queue not in self._occupied:  # Applications left in a leaf that became a parent go first.
            if (children := self.get(queue)) is None:
                return None
            queue = children.first
        return queue

    def all_below(self, queue: Queue) -> Iterator[Queue]:
        if queue in self._occupied:
            yield queue
        children = self.get(queue)
        for entry in children.entries_in_order() if children else ():
            yield from self.all_below(entry[-1])
