"""What a waiting pod may take."""

import math
from collections.abc import Collection

from moorage.engine.cache.statement import Moment
from moorage.engine.cache.victim_costs import BUDGETED, GANG, HOLD, ORIGINATOR
from moorage.engine.core.pod_info import PodInfo
from moorage.engine.placement.reservation import Access
from moorage.queues.entitlement import Entitlement, Taken
from moorage.queues.heap import Rank
from moorage.queues.queue import Queue
from moorage.queues.ranking import highest_below


class Right:
    """The least of them: the room of pods that are leaving anyway."""

    cause = "it had been nominated to this node"  # Ends the sentence that tells a victim why.
    access = Access.NOMINATED
    moment = Moment.LATER  # It may count on the room of the pods that are leaving.
    borrowed: Collection[str] = ()  # The resources that it may have only where they are idle.

    def covers(self, short: Collection[str]) -> bool:
        """Whether it holds where these resources are short."""
        return True

    def ceiling(self, leaf: Queue) -> float:
        """The highest priority of a running pod in that leaf that it may remove."""
        return -math.inf

    def hold_ceiling(self, leaf: Queue) -> float:
        """Likewise for a gang's member that only holds its node."""
        return -math.inf

    def surplus(self, leaf: Queue, resource: str) -> float:
        return math.inf

    def allows(self, victim: PodInfo, short: Collection[str], taken: Taken) -> bool:
        """For a victim that is needed. The rest of its PodGroup need only be within reach."""
        return True

    def rank(self, victim: PodInfo, loss: int) -> Rank:
        """Lower goes first. The youngest has the least work to lose."""
        return loss, -victim.pod.created_s, victim.pod.priority

    def reaches(self, info: PodInfo, loss: int | None, preemptor: PodInfo) -> bool:
        if not loss:
            return False
        if loss == HOLD:  # Once a gang is whole its victims have been evicted, and that must not have been for nothing.
            is_forming = info.gang is not preemptor.gang and info.gang is not None and info.gang.is_contending
            return is_forming and info.pod.priority <= self.hold_ceiling(info.leaf)
        return info.pod.priority <= self.ceiling(info.leaf)


class ByPriority(Right):
    """Priority alone removes no pod, but a gang's hold yields to it."""

    access = Access.ORDINARY
    moment = Moment.BOOKED

    def __init__(self, leaf: Queue, priority: int) -> None:
        self._leaf, self._priority = leaf, priority

    def hold_ceiling(self, leaf: Queue) -> float:
        return highest_below(leaf, self._leaf, self._priority, by=1)


class ByGuarantee(Right):
    access = Access.PREEMPTOR

    def __init__(self, leaf: Queue, priority: int, entitlement: Entitlement) -> None:
        self.cause = f"queue {leaf.path} is below its guarantee"
        self._by_priority, self.entitlement = ByPriority(leaf, priority), entitlement
        self.borrowed = entitlement.borrowed

    def covers(self, short: Collection[str]) -> bool:
        return self.entitlement.covers(short)

    def ceiling(self, leaf: Queue) -> float:
        return self.entitlement.ceiling(leaf)

    def hold_ceiling(self, leaf: Queue) -> float:
        return math.inf if self.entitlement.outweighs_promises_to(leaf) else self._by_priority.hold_ceiling(leaf)

    def surplus(self, leaf: Queue, resource: str) -> float:
        return self.entitlement.surplus(leaf, resource)

    def allows(self, victim: PodInfo, short: Collection[str], taken: Taken) -> bool:
        return victim.is_nominated or self.entitlement.may_take(victim.leaf, victim.request, short, taken)


class ByNeed(Right):
    """A DaemonSet's pod can run nowhere else, so guarantees, fences and policies do not stop it."""

    cause = "a DaemonSet needs room on this node"
    access = Access.DAEMONSET

    def __init__(self, priority: int) -> None:
        self._priority = priority

    def ceiling(self, leaf: Queue) -> float:
        return self._priority

    def hold_ceiling(self, leaf: Queue) -> float:
        return math.inf

    def rank(self, victim: PodInfo, loss: int) -> Rank:
        pod = victim.pod
        return (loss & (BUDGETED | GANG), loss & ORIGINATOR, loss), pod.priority, -pod.created_s, pod.request.cpu
