"""Moving queues and users to the places in line that their past usage gives them."""

import math
from collections.abc import Iterable, Iterator
from itertools import pairwise

from moorage.engine.core.topics import LINE
from moorage.engine.pending.pending import Pending
from moorage.engine.usage.fair_share import NOBODY, FairShare
from moorage.fit.cluster import Cluster
from moorage.queues.policies import weights
from moorage.queues.queue import Queue
from moorage.queues.tree import QueueTree


class Ranks:
    def __init__(self, fair_share: FairShare, tree: QueueTree, pending: Pending, cluster: Cluster) -> None:
        self._fair_share, self._tree, self._pending, self._cluster = fair_share, tree, pending, cluster
        self._generation = cluster.table.generation
        self._held_back: dict[Queue, dict[str, float]] = {}  # Users' true ranks, where the heaps still have older ones.

    def introduce(self, queue: Queue) -> None:
        """A dynamic queue's past outlives it."""
        if queue.parent and queue.parent.spec.properties.half_life_s:
            self._rank_children([queue.parent])
        if queue.spec.properties.half_life_s:
            queue.past_usage_of = self._ranks_of(queue, self._fair_share.entries.get(queue.path, ()))

    def start_over(self) -> None:
        """Every entry is about to be ranked afresh."""
        self._held_back.clear()

    def update(self) -> Iterator[None]:
        """Yields for each small piece of work."""
        changed, self._fair_share.changed = self._fair_share.changed, type(self._fair_share.changed)(dict)
        if self._generation != self._cluster.table.generation:  # Usage is measured against the cluster.
            self._generation = self._cluster.table.generation
            changed |= {path: changed[path] | dict.fromkeys(users) for path, users in self._fair_share.entries.items()}
        queues = {queue: users for path, users in changed.items() if (queue := self._tree.find(path))}
        parents = {each.parent: None for each, users in queues.items() if each.parent and NOBODY in users}
        self._rank_children(each for each in parents if each.spec.properties.half_life_s)
        for leaf in dict.fromkeys((*queues, *self._held_back)):
            ranks = self._held_back.pop(leaf, {})
            if leaf.spec.properties.half_life_s:
                yield from self._rank_users(leaf, ranks | self._ranks_of(leaf, queues.get(leaf, ())))
            yield

    def _rank_children(self, parents: Iterable[Queue]) -> None:
        for parent in parents:
            for queue, weight in weights(parent.children.values()).items():
                queue.past_usage = self._fair_share.of(queue).rank(self._cluster.table.capacity, weight)
        self._pending.line.reconsider_queues()

    def _ranks_of(self, leaf: Queue, users: Iterable[str]) -> dict[str, float]:
        return {user: self._fair_share.of(leaf, user).rank(self._cluster.table.capacity, 1) for user in users if user}

    def _rank_users(self, leaf: Queue, ranks: dict[str, float]) -> Iterator[None]:
        """A user's new rank moves all their applications, so it is held back while it would change nobody's place."""
        if not ranks:
            return
        line, shown = self._pending.line, leaf.past_usage_of
        waiting = [each for each in leaf.applications if each in line.applications()]
        users = {each.user: shown.get(each.user, -math.inf) for each in waiting}
        if _keeps_order(users, ranks) and (held_back := {user: ranks.pop(user) for user in users if user in ranks}):
            self._held_back[leaf] = held_back
        leaf.past_usage_of = {user: rank for user, rank in (shown | ranks).items() if rank != -math.inf}
        for application in (each for each in waiting if each.user in ranks):
            line.reconsider(application)
            line.settle()
            self._cluster.changes.publish(LINE)
            yield


def _keeps_order(old: dict[str, float], new: dict[str, float]) -> bool:
    """Ties must stay ties, and no others may arise."""
    ranks = sorted((rank, new.get(user, rank)) for user, rank in old.items())
    return all(one[1] < other[1] if one[0] < other[0] else one[1] == other[1] for one, other in pairwise(ranks))
