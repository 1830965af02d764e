"""What a waiting pod may take."""

import math
from collections.abc import Collection

from moorage.engine.cache.victim_costs import BUDGETED, GANG, ORIGINATOR
from moorage.engine.core.pod_info import PodInfo
from moorage.engine.placement.reservation import Access
from moorage.queues.entitlement import Entitlement, Taken
from moorage.queues.heap import Rank
from moorage.queues.queue import Queue


class Right:
    """The least of them: the room of pods that are leaving anyway."""

    cause = "it had been nominated to this node"  # Ends the sentence that tells a victim why.
    access = Access.NOMINATED
    borrowed: Collection[str] = ()  # The resources that it may have only where they are idle.

    def covers(self, short: Collection[str]) -> bool:
        """Whether it holds where these resources are short."""
        return True

    def ceiling(self, leaf: Queue) -> float:
        """The highest priority of a running pod in that leaf that it may remove."""
        return -math.inf

    def surplus(self, leaf: Queue, resource: str) -> float:
        return math.inf

    def allows(self, victim: PodInfo, short: Collection[str], taken: Taken) -> bool:
        """For a victim that is needed. The rest of its PodGroup need only be within reach."""
        return True

    def rank(self, victim: PodInfo, loss: int) -> Rank:
        """Lower goes first. The youngest has the least work to lose."""
        return loss, -victim.pod.created_s, victim.pod.priority

    def reaches(self, info: PodInfo, loss: int | None) -> bool:
        return bool(loss) and info.pod.priority <= self.ceiling(info.leaf)


class ByGuarantee(Right):
    access = Access.PREEMPTOR

    def __init__(self, leaf: Queue, entitlement: Entitlement) -> None:
        self.cause = f"queue {leaf.path} is below its guarantee"
        self.entitlement, self.borrowed = entitlement, entitlement.borrowed

    def covers(self, short: Collection[str]) -> bool:
        return self.entitlement.covers(short)

    def ceiling(self, leaf: Queue) -> float:
        return self.entitlement.ceiling(leaf)

    def surplus(self, leaf: Queue, resource: str) -> float:
        return self.entitlement.surplus(leaf, resource)

    def allows(self, victim: PodInfo, short: Collection[str], taken: Taken) -> bool:
        return self.entitlement.may_take(victim.leaf, victim.request, short, taken)


class ByNeed(Right):
    """A DaemonSet's pod can run nowhere else, so guarantees, fences and policies do not stop it."""

    cause = "a DaemonSet needs room on this node"
    access = Access.DAEMONSET

    def __init__(self, priority: int) -> None:
        self._priority = priority

    def ceiling(self, leaf: Queue) -> float:
        return self._priority

    def rank(self, victim: PodInfo, loss: int) -> Rank:
        pod = victim.pod
        return (loss & (BUDGETED | GANG), loss & ORIGINATOR, loss), pod.priority, -pod.created_s, pod.request.cpu
