"""What a waiting pod may take."""

import math
from collections.abc import Collection

from moorage.engine.cache.victim_costs import BUDGETED, GANG, ORIGINATOR
from moorage.engine.core.pod_info import PodInfo
from moorage.engine.placement.reservation import Access
from moorage.fit.choice import Choice
from moorage.queues.entitlement import Entitlement, Taken
from moorage.queues.heap import Rank
from moorage.queues.queue import Queue


class Right:
    """The least of them: the room of pods that are leaving anyway."""

    cause = "it had been nominated to this node"  # Ends the sentence that tells a victim why.
    is_move = False  # Its victims are to start again elsewhere at once.
    access = Access.NOMINATED
    loss_limit: float = math.inf  # A victim's loss must be below it.
    borrowed: Collection[str] = ()  # The resources that it may have only where they are idle.

    def covers(self, short: Collection[str]) -> bool:
        """Whether it holds where these resources are short."""
        return True

    def ceiling(self, leaf: Queue) -> float:
        """The highest priority of a running pod in that leaf that it may remove."""
        return -math.inf

    def of_age_if_begun_by(self, leaf: Queue) -> float:
        """A pod of that leaf which began its work later is too young to be removed."""
        return math.inf

    def surplus(self, leaf: Queue, resource: str) -> float:
        return math.inf

    def allows(self, victim: PodInfo, short: Collection[str], taken: Taken) -> bool:
        """For a victim that is needed. The rest of its PodGroup need only be within reach."""
        return True

    def may_try(self) -> bool:
        """Asked before each node that is tried."""
        return True

    def accepts(self, victims: Collection[PodInfo], newcomer: tuple[PodInfo, Choice] | None) -> bool:
        """Whether these may go too, for a preemptor that has yet to be booked. Without one, all are chosen."""
        return True

    def exercise(self) -> None:
        """The preemption that it has accepted is being carried out."""

    def rank(self, victim: PodInfo, loss: int, work: float) -> Rank:
        """Lower goes first. `work` is what the pod would have to do again."""
        return loss, work, -victim.pod.created_s, victim.pod.priority

    def reaches(self, info: PodInfo, loss: int | None) -> bool:
        if not loss or loss >= self.loss_limit:
            return False
        return info.pod.priority <= self.ceiling(info.leaf) and info.working_since_s <= self.of_age_if_begun_by(
            info.leaf
        )


class SparingTheYoung(Right):
    def __init__(self, now_s: float) -> None:
        self._now_s = now_s

    def of_age_if_begun_by(self, leaf: Queue) -> float:
        minimum_s = leaf.spec.properties.min_runtime_s
        return self._now_s - minimum_s if minimum_s else math.inf


class ByGuarantee(SparingTheYoung):
    access = Access.PREEMPTOR

    def __init__(self, entitlement: Entitlement, now_s: float) -> None:
        super().__init__(now_s)
        self.cause = f"queue {entitlement.guarantor.path} is below its guarantee"
        self.entitlement, self.borrowed = entitlement, entitlement.borrowed

    def covers(self, short: Collection[str]) -> bool:
        return self.entitlement.covers(short)

    def ceiling(self, leaf: Queue) -> float:
        return self.entitlement.ceiling(leaf)

    def surplus(self, leaf: Queue, resource: str) -> float:
        return self.entitlement.surplus(leaf, resource)

    def allows(self, victim: PodInfo, short: Collection[str], taken: Taken) -> bool:
        return self.entitlement.may_take(victim.leaf, victim.request, short, taken)


class ByPriority(SparingTheYoung):
    """It is a matter within one leaf, so it gives no right to room that is kept for others."""

    cause = "that pod has a higher priority"
    access = Access.ORDINARY

    def __init__(self, leaf: Queue, priority: int, now_s: float) -> None:
        super().__init__(now_s)
        self._leaf, self._priority = leaf, priority

    def ceiling(self, leaf: Queue) -> float:
        return self._priority - 1 if leaf is self._leaf else -math.inf

    def rank(self, victim: PodInfo, loss: int, work: float) -> Rank:
        return loss, victim.pod.priority, work, -victim.pod.created_s


class ByNeed(Right):
    """A DaemonSet's pod can run nowhere else, so guarantees, fences and policies do not stop it."""

    cause = "a DaemonSet needs room on this node"
    access = Access.DAEMONSET

    def __init__(self, priority: int) -> None:
        self._priority = priority

    def ceiling(self, leaf: Queue) -> float:
        return self._priority

    def rank(self, victim: PodInfo, loss: int, work: float) -> Rank:
        pod = victim.pod
        return (loss & (BUDGETED | GANG), loss & ORIGINATOR, loss), pod.priority, work, -pod.created_s, pod.request.cpu
