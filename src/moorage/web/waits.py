"""What a pod without a node is waiting for, from what the engine has already noted."""

from enum import StrEnum, auto

from moorage.engine.record import Record
from moorage.engine.waiting import Barred, Behind, Stalled
from moorage.model.refusal import Reason


class Wait(StrEnum):
    TURN = auto()
    NODES = auto()
    LIMIT = auto()
    RESERVATION = auto()  # Room is kept for another, on a node or by a backfill plan.
    BLOCKED = auto()
    GANG = auto()


def wait_in_line(record: Record) -> Wait:
    batch = record.batch
    if batch is None or batch.bucket is None or not batch.asleep:
        return Wait.TURN
    bucket, told = batch.bucket, record.refusal
    if bucket.refusal is None:
        return Wait.LIMIT
    if bucket.is_blocked:
        return Wait.BLOCKED
    if isinstance(bucket.key, Stalled):
        return Wait.GANG
    if told is not None and told.reason is not bucket.refusal.reason and told.reason is Reason.SKIPPED:
        return Wait.LIMIT  # A node would not help, since the pods ahead of it would use up its quota.
    return Wait.RESERVATION if isinstance(bucket.key, Barred | Behind) else Wait.NODES
