"""What a pod without a node is waiting for, from what the engine has already noted."""

from enum import StrEnum, auto

from moorage.engine.core.pod_info import PodInfo
from moorage.engine.pending.pending import Barred, Behind, Stalled
from moorage.model.refusal import Reason


class Wait(StrEnum):
    TURN = auto()
    NODES = auto()
    LIMIT = auto()
    RESERVATION = auto()  # Room is kept for another, on a node or by a backfill plan.
    BLOCKED = auto()
    GANG = auto()


def wait_in_line(info: PodInfo) -> Wait:
    batch = info.batch
    if batch is None or batch.pool is None or not batch.is_parked:
        return Wait.TURN
    pool, told = batch.pool, info.refusal
    if pool.refusal is None:
        return Wait.LIMIT
    if pool.is_blocked:
        return Wait.BLOCKED
    if isinstance(pool.key, Stalled):
        return Wait.GANG
    if told is not None and told.reason is not pool.refusal.reason and told.reason is Reason.SKIPPED:
        return Wait.LIMIT  # A node would not help, since the pods ahead of it would use up its quota.
    return Wait.RESERVATION if isinstance(pool.key, Barred | Behind) else Wait.NODES
