"""Who may preempt whom: the rules of guarantees and fences.

A pod may preempt if a guarantee has room for its request, and only pods outside the queue with that guarantee. A
victim's queue keeps at least its own guarantee, so the victim's replacement may not preempt in turn, and there is no
cycle.
"""

import math
from collections.abc import Collection, Iterator

from moorage.config.queues.schema import PreemptionPolicy
from moorage.model.counts import Counts
from moorage.model.resources import Resources, format_amount
from moorage.queues.queue import Queue
from moorage.queues.ranking import highest_below

Taken = Counts[tuple[Queue, str]]  # What a plan's victims come to so far, by queue and resource.


class Entitlement:
    """Valid until usage changes."""

    def __init__(self, leaf: Queue, request: Resources, priority: int, *, unbooked: Resources) -> None:
        """`unbooked` is the part of the request that the leaf has not yet been charged for."""
        self._leaf, self._request, self._priority = leaf, request, priority
        self._ceilings: dict[Queue, float] = {}
        claims = list(_guarantees_for(leaf, request))
        self._base = next((queue for queue in leaf.lineage if any(queue is each for each, _ in claims)), None)
        self._reach, self._limit = next(_bounds(leaf, claims, unbooked))
        self.denial = ""  # Why it may take nothing at all.
        if self._base is None:
            self.denial = f"no guarantee on or above queue {leaf.path} covers it"
        elif self._base in self._reach.lineage:
            self.denial = self._limit

    def ceiling(self, leaf: Queue) -> float:
        """The highest priority that a victim in this leaf may have."""
        if leaf not in self._ceilings:
            is_open = not (self.denial or self.protection(leaf))
            self._ceilings[leaf] = highest_below(leaf, self._leaf, self._priority, by=0) if is_open else -math.inf
        return self._ceilings[leaf]

    def protection(self, leaf: Queue) -> str:
        """What keeps all the leaf's pods safe, as words that follow its name."""
        if not self._is_in_reach(leaf):
            return "shares its guarantee" if self._base in leaf.lineage else f"is out of reach, as {self._limit}"
        if leaf.spec.properties.preemption_policy is PreemptionPolicy.DISABLED:
            return "has preemption disabled"
        guarantees = [(queue, name) for queue in leaf.apart_from(self._leaf) for name in queue.spec.guaranteed]
        is_over = not guarantees or any(self._request[name] and _surplus(each, name) > 0 for each, name in guarantees)
        return "" if is_over else "is within its guarantee"

    def surplus(self, leaf: Queue, resource: str) -> float:
        """How much the leaf can lose before it or an ancestor is below its guarantee. Negative if one already is."""
        guarded = (queue for queue in leaf.apart_from(self._leaf) if resource in queue.spec.guaranteed)
        return min((_surplus(queue, resource) for queue in guarded), default=math.inf)

    def may_take(self, leaf: Queue, request: Resources, lacking: Collection[str], taken: Taken) -> bool:
        """A queue that is short of its guarantee in one resource can still lose a pod for the sake of another."""
        left = {
            (queue, resource): _surplus(queue, resource) - taken[queue, resource] - request[resource]
            for queue in leaf.apart_from(self._leaf)
            for resource in queue.spec.guaranteed
            if request[resource]
        }
        if not left:
            return True
        for (queue, name), over in left.items():
            was_met = over + request[name] + queue.nominated[name] >= 0
            if over < 0 and (name in lacking or was_met):
                return False
        return any(left.get(claim, -1) >= 0 for claim in _guarantees_for(leaf, request))

    def outweighs_promises_to(self, leaf: Queue) -> bool:
        """Whether it may take room that is only nominated to that leaf. It may not if a guarantee covers that room."""
        guarded = [(queue, name) for queue in leaf.apart_from(self._leaf) for name in queue.spec.guaranteed]
        is_beyond = any(queue.allocated[name] > queue.spec.guaranteed[name] for queue, name in guarded)
        return not self.denial and self._is_in_reach(leaf) and (is_beyond or not guarded)

    def _is_in_reach(self, leaf: Queue) -> bool:
        return self._reach in leaf.lineage and self._base not in leaf.lineage


def count_taken(taken: Taken, leaf: Queue, request: Resources) -> None:
    for queue in leaf.lineage:
        for resource in queue.spec.guaranteed:
            taken.add((queue, resource), request[resource])


def _guarantees_for(leaf: Queue, request: Resources) -> Iterator[tuple[Queue, str]]:
    """The leaf's own for the resources that it lists, and its ancestors' for the rest."""
    for resource in request.named():
        queues = (leaf,) if resource in leaf.spec.guaranteed else leaf.lineage
        yield from ((queue, resource) for queue in queues if resource in queue.spec.guaranteed)


def _bounds(leaf: Queue, claims: list[tuple[Queue, str]], unbooked: Resources) -> Iterator[tuple[Queue, str]]:
    """The queues that every victim must be inside, nearest first, each with the reason."""
    for queue in leaf.lineage:
        for resource in (resource for each, resource in claims if each is queue):
            if queue.allocated[resource] + unbooked[resource] > (guarantee := queue.spec.guaranteed[resource]):
                amount = f"{format_amount(resource, guarantee)} {resource}"
                yield queue, f"it would take queue {queue.path} beyond its guarantee of {amount}"
        if queue.spec.properties.preemption_policy is PreemptionPolicy.FENCE:
            yield queue, f"queue {queue.path} is a preemption fence"
        if any(
            queue.allocated[name] - queue.leaving[name] + amount > queue.maximum.get(name, math.inf)
            for name, amount in unbooked.named().items()
        ):
            yield queue, f"queue {queue.path} is at its maximum"
    yield leaf.lineage[-1], "the only guarantee that covers it is the root's"


def _surplus(queue: Queue, resource: str) -> int:
    return queue.staying(resource) - queue.spec.guaranteed[resource]
