"""What has become of the pods, and what the others are waiting for."""

from moorage.engine.engine import Engine
from moorage.engine.record import APPLYING, FORMING, HELD, PLACED, PROMISED, RESTING, WAITING, Record
from moorage.engine.waiting import Barred, Behind, Stalled
from moorage.model.refusal import Reason
from moorage.web.metrics.bounds import in_steps
from moorage.web.metrics.exposition import Family, Text
from moorage.web.metrics.totals import Totals

_ATTEMPTS = Family(
    "yunikorn_scheduler_container_allocation_attempt_total",
    "counter",
    "Pods that were bound, ended on a node, were failed with their gang, or were rolled back.",
)
_WAITING = Family("moorage_waiting_pods", "gauge", "Pods that are not bound, by what they wait for.")
_GANGS = Family("moorage_waiting_gangs", "gauge", "Gangs that lack members or room, by which it is.")

_BY_PHASE = {
    APPLYING: "admission",
    FORMING: "gang",
    HELD: "gang",
    PROMISED: "departures",
    PLACED: "binding",
    RESTING: "retry",
}
_REASONS = ("turn", "nodes", "limit", "reservation", "blocked", *_BY_PHASE.values())


def text(engine: Engine, totals: Totals) -> Text:
    attempts = {
        "allocated": totals.pods_allocated,
        "released": totals.pods_released,
        "rejected": totals.pods_rejected,
        "error": totals.rollbacks.total(),
    }
    yield _ATTEMPTS.by("state", attempts)

    pods = dict.fromkeys(_REASONS, 0)
    for records in in_steps(engine.records.values()):
        for record in records:
            if reason := _why_in_line(record) if record.phase is WAITING else _BY_PHASE.get(record.phase):
                pods[reason] += 1
        yield ""
    yield _WAITING.by("reason", pods)

    gangs = {"members": 0, "room": 0}
    for some in in_steps(engine.placer.gangs):
        for gang in some:
            if gang.is_contending:
                gangs["room"] += 1
            elif gang.at[FORMING] and not gang.is_open:
                gangs["members"] += 1
        yield ""
    yield _GANGS.by("reason", gangs)


def _why_in_line(record: Record) -> str:
    batch = record.batch
    if batch is None or batch.bucket is None or not batch.asleep:
        return "turn"
    bucket, told = batch.bucket, record.refusal
    if bucket.refusal is None:
        return "limit"
    if bucket.is_blocked:
        return "blocked"
    if isinstance(bucket.key, Stalled):
        return "gang"
    if told is not None and told.reason is not bucket.refusal.reason and told.reason is Reason.SKIPPED:
        return "limit"  # A node would not help, since the pods ahead of it would use up its quota.
    return "reservation" if isinstance(bucket.key, Barred | Behind) else "nodes"
