"""What a parked batch waits for. Batches with equal reasons share a pool, and one refusal speaks for them all.

So a reason must hold, in its fields, everything that the refusal depended on.
"""

from collections.abc import Callable, Hashable
from enum import StrEnum, auto
from typing import ClassVar, cast

from msgspec import Struct

from moorage.engine.core.hold import Hold
from moorage.engine.core.pod_info import PodInfo
from moorage.fit.cluster import Signature
from moorage.fit.demand import Demand
from moorage.fit.rule import Topic
from moorage.model.refusal import Reason
from moorage.model.resources import NOTHING, Resources
from moorage.queues.queue import Queue
from moorage.queues.quota import Quota
from moorage.queues.scheduling_queue import Batch, UnschedulablePool


class WaitKind(StrEnum):
    """How metrics and the dashboard group the waiting pods."""

    TURN = auto()
    NODES = auto()
    LIMIT = auto()
    RESERVATION = auto()  # Room is kept for another job.
    BLOCKED = auto()
    HELD = auto()  # By an order, or by its owner.
    GANG = auto()


class WaitReason(Struct, frozen=True):
    kind: ClassVar[WaitKind]
    is_exact: ClassVar[bool] = False  # Whatever ends it must wake its pool, so the flush reports any that did not.

    @property
    def wakes_on(self) -> tuple[Topic, ...]:
        """Besides those of the search that failed, if there was one."""
        return ()

    def still_holds(self, has_room: Callable[[], bool]) -> bool:
        """`has_room` says whether some node might now take one of the pods."""
        return not has_room()


class NoNode(WaitReason, frozen=True):
    """If kept room is in the way, a refusal speaks only for the batches that are further back and end no sooner."""

    kind = WaitKind.NODES
    is_exact = True

    signature: Signature
    standing: Hashable


class Need(Struct, frozen=True):
    """So many more pods, out of these candidates."""

    missing: int
    demands: frozenset[tuple[Demand, int]]


class GangShort(WaitReason, frozen=True):
    """One of the pods would fit, but their gang needs more room, or their placeholder is too small."""

    kind = WaitKind.GANG

    signature: Signature
    standing: Hashable
    need: Hashable  # Gangs with an equal need are refused alike.


class QuotaKept(WaitReason, frozen=True):
    """The limit has room for them, but a job ahead is saving it up."""

    kind = WaitKind.RESERVATION

    quota: Quota
    resource: str  # Empty for a slot.
    amount: int
    standing: Hashable

    @property
    def wakes_on(self) -> tuple[Topic, ...]:
        return (self.quota,)

    def still_holds(self, has_room: Callable[[], bool]) -> bool:
        return False  # Only a turn can tell, and that needs no search.


class BehindPlan(WaitReason, frozen=True):
    """The first job of the leaf has a plan. Backfill decides when the others are tried."""

    kind = WaitKind.RESERVATION

    leaf: Queue

    def still_holds(self, has_room: Callable[[], bool]) -> bool:
        return True


class Held(WaitReason, frozen=True):
    """The pool is opened when any budget renews. The end of an order activates the batches that it held."""

    kind = WaitKind.LIMIT

    hold: Hold

    def still_holds(self, has_room: Callable[[], bool]) -> bool:
        return True


class OverQuota(WaitReason, frozen=True):
    kind = WaitKind.LIMIT
    is_exact = True

    quota: Quota
    request: Resources | None  # None if it is a slot for an application that they wait for.

    @property
    def wakes_on(self) -> tuple[Topic, ...]:
        return (self.quota,)

    def still_holds(self, has_room: Callable[[], bool]) -> bool:
        return self.quota.check(self.request or NOTHING, needs_slot=self.request is None) is not None


class GangOverQuota(OverQuota, frozen=True):
    """A gang is judged without the quota that is set aside for it, so the request is only a lower bound."""

    is_exact = False


def standing_of(info: PodInfo) -> Hashable:
    """Pods of equal standing may pass the same plans, but for their place in line and their time limits."""
    if is_favoured(info):
        return info.batch
    return (info.pod.priority, info.leaf) if info.leaf.shifts_priority else info.pod.priority


def is_favoured(info: PodInfo) -> bool:
    """Whether the pod can have room that is kept from others of its priority."""
    has_own_right = info.has_plan or info.is_lender or info.is_replacement or info.payer.is_boosted
    return has_own_right or (info.gang is not None and info.gang.is_favoured)


def reason_for(pool: UnschedulablePool) -> WaitReason:
    return cast("WaitReason", pool.reason)


def waits_for(batch: Batch, reason: type[WaitReason]) -> bool:
    return batch.is_parked and batch.pool is not None and isinstance(batch.pool.reason, reason)


def kind_of_wait(info: PodInfo) -> WaitKind:
    """For a pod that is in line."""
    if info.batch is None or (pool := info.batch.pool) is None or not info.batch.is_parked:
        return WaitKind.TURN
    if isinstance(pool.reason, Held) and pool.reason.hold.is_ordered:
        return WaitKind.HELD
    kind = reason_for(pool).kind
    kind = WaitKind.BLOCKED if pool.is_blocked and kind is not WaitKind.LIMIT else kind
    kind = WaitKind.RESERVATION if pool.is_kept and kind is WaitKind.NODES else kind
    # A node would not help a pod that has been told that those ahead of it use up its quota.
    is_held = info.refusal and pool.refusal and pool.refusal.reason is not info.refusal.reason is Reason.SKIPPED
    return WaitKind.LIMIT if is_held and kind in (WaitKind.NODES, WaitKind.RESERVATION) else kind
