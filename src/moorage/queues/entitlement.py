"""Who may preempt whom: the rules of guarantees and fences.

A pod may preempt if a guarantee has room for its request, and only pods outside the queue with that guarantee. A
victim's queue keeps at least its own guarantee, so the victim's replacement may not preempt in turn, and there is no
cycle.

On both sides, a guarantee is judged in the resources that are short. If it lists none of those, it is judged in all
that it lists.
"""

import math
from collections.abc import Collection, Iterator
from typing import NamedTuple

from moorage.config.queues.schema import PreemptionPolicy
from moorage.model.counts import Counts
from moorage.model.resources import Resources, format_amount
from moorage.queues.queue import Queue
from moorage.queues.ranking import highest_below

Taken = Counts[tuple[Queue, str]]  # What a preemption's victims come to so far, by queue and resource.


class _Fence(NamedTuple):
    """A queue that every victim must be inside."""

    queue: Queue
    why: str
    resource: str = ""  # If the reason is that the request would exceed the queue's guarantee of it.


class _Scope(NamedTuple):
    """Victims come from inside the fence, and from outside the queue whose guarantee gives the right."""

    guaranteed: Queue
    fence: _Fence

    @property
    def is_empty(self) -> bool:
        return self.guaranteed in self.fence.queue.lineage

    def includes(self, leaf: Queue) -> bool:
        return self.fence.queue in leaf.lineage and self.guaranteed not in leaf.lineage


class Entitlement:
    """The preemptor's own queues are judged by their usage when this is made."""

    def __init__(self, leaf: Queue, request: Resources, priority: int, *, unbooked: Resources) -> None:
        """`unbooked` is the part of the request that the leaf has not yet been charged for."""
        self._leaf, self._request, self._priority = leaf, request, priority
        self._ceilings: dict[Queue, float] = {}
        self._guarantors = {name: queue for name, queue in guarantors(leaf).items() if request[name]}
        self._fences = list(_fences(leaf, request, unbooked))
        self._scopes = [scope for name in self._guarantors if not (scope := self._scope((name,))).is_empty]
        self.borrowed: dict[str, str] = {}  # The resources that it may have only where they are idle, and why.
        self.denial = ""  # Why it may take nothing at all.
        if not self._guarantors:
            self.denial = f"no guarantee on or above queue {leaf.path} covers it"
            return
        nearest, fence = self._scope(())
        self.borrowed = {each.resource: each.why for each in self._fences if each.resource and each.queue is nearest}
        self.denial = "" if self._scopes else fence.why

    @property
    def guarantor(self) -> Queue:
        """The nearest queue whose guarantee gives the right."""
        return self._scopes[0].guaranteed if self._scopes else self._leaf

    def still_holds(self, set_aside: Resources) -> bool:
        """For once the leaf has been charged for the request, which may be on top of what was set aside for it."""
        known = {(each.queue, each.resource) for each in self._fences}
        return all(
            (queue, name) in known or queue.allocated[name] - set_aside[name] <= queue.spec.guaranteed[name]
            for queue, name in _guarantees_for(self._leaf, self._request)
        )

    def covers(self, short: Collection[str]) -> bool:
        """Whether it may preempt where these resources are short."""
        return not self._scope(short).is_empty

    def ceiling(self, leaf: Queue) -> float:
        """The highest priority that a victim in this leaf may have."""
        if leaf not in self._ceilings:
            is_open = not (self.denial or self.protection(leaf))
            self._ceilings[leaf] = highest_below(leaf, self._leaf, self._priority, by=0) if is_open else -math.inf
        return self._ceilings[leaf]

    def protection(self, leaf: Queue) -> str:
        """What keeps all the leaf's pods safe whatever is short, as words that follow its name."""
        if not any(scope.includes(leaf) for scope in self._scopes):
            guaranteed, fence = self._scopes[0]
            return "shares its guarantee" if guaranteed in leaf.lineage else f"is out of reach, as {fence.why}"
        if leaf.spec.properties.preemption_policy is PreemptionPolicy.DISABLED:
            return "has preemption disabled"
        guarantees = [(queue, name) for queue in leaf.apart_from(self._leaf) for name in queue.spec.guaranteed]
        is_over = not guarantees or any(self._request[name] and _surplus(each, name) > 0 for each, name in guarantees)
        return "" if is_over else "is within its guarantee"

    def surplus(self, leaf: Queue, resource: str) -> float:
        """How much the leaf can lose before it or an ancestor is below its guarantee. Negative if one already is."""
        guarded = (queue for queue in leaf.apart_from(self._leaf) if resource in queue.spec.guaranteed)
        return min((_surplus(queue, resource) for queue in guarded), default=math.inf)

    def may_take(self, leaf: Queue, request: Resources, short: Collection[str], taken: Taken) -> bool:
        """Whether the leaf can lose a pod of this size, after what has been taken already."""
        if not self._scope(short).includes(leaf):
            return False
        left = {
            (queue, name): _surplus(queue, name) - taken[queue, name] - request[name]
            for queue in leaf.apart_from(self._leaf)
            for name in queue.spec.guaranteed
            if request[name]
        }
        if not left or any(name in short for _, name in left):
            return all(over >= 0 for (_, name), over in left.items() if name in short)
        # A guarantee that was unmet anyway protects nothing, or a generous figure for memory would protect everything.
        if any(over < 0 <= over + request[name] + queue.nominated[name] for (queue, name), over in left.items()):
            return False
        return any(left.get(guarantee, -1) >= 0 for guarantee in _guarantees_for(leaf, request))

    def _scope(self, short: Collection[str]) -> _Scope:
        judged = {name: queue for name, queue in self._guarantors.items() if name in short} or self._guarantors
        fence = next(each for each in self._fences if not each.resource or each.resource in judged)
        return _Scope(next(iter(judged.values())), fence)


def guarantors(leaf: Queue) -> dict[str, Queue]:
    """For each resource, the nearest queue on or above the leaf that is guaranteed it. The nearest of them is first."""
    nearest: dict[str, Queue] = {}
    for queue in leaf.lineage:
        for name in queue.spec.guaranteed:
            nearest.setdefault(name, queue)
    return nearest


def count_taken(taken: Taken, leaf: Queue, request: Resources) -> None:
    for queue in leaf.lineage:
        for resource in queue.spec.guaranteed:
            taken.add((queue, resource), request[resource])


def _guarantees_for(leaf: Queue, request: Resources) -> Iterator[tuple[Queue, str]]:
    """The leaf's own for the resources that it lists, and its ancestors' for the rest."""
    for resource in request.named():
        queues = (leaf,) if resource in leaf.spec.guaranteed else leaf.lineage
        yield from ((queue, resource) for queue in queues if resource in queue.spec.guaranteed)


def _fences(leaf: Queue, request: Resources, unbooked: Resources) -> Iterator[_Fence]:
    """Nearest first."""
    guarantees = list(_guarantees_for(leaf, request))
    for queue in leaf.lineage:
        for resource in (resource for each, resource in guarantees if each is queue):
            if queue.allocated[resource] + unbooked[resource] > (guarantee := queue.spec.guaranteed[resource]):
                amount = f"{format_amount(resource, guarantee)} {resource}"
                yield _Fence(queue, f"it would take queue {queue.path} beyond its guarantee of {amount}", resource)
        if queue.spec.properties.preemption_policy is PreemptionPolicy.FENCE:
            yield _Fence(queue, f"queue {queue.path} is a preemption fence")
        if any(
            queue.allocated[name] - queue.leaving[name] + amount > queue.maximum.get(name, math.inf)
            for name, amount in unbooked.named().items()
        ):
            yield _Fence(queue, f"queue {queue.path} is at its maximum")
    yield _Fence(leaf.lineage[-1], "the only guarantee that covers it is the root's")


def _surplus(queue: Queue, resource: str) -> int:
    return queue.staying(resource) - queue.spec.guaranteed[resource]
