"""Where a pod stands, from what its record already says. A full explanation costs too much to give for a list."""

from moorage.engine.engine import Engine
from moorage.engine.prospects import promise_in_words
from moorage.engine.record import APPLYING, BOUND, FORMING, IDLE, PLACED, REJECTED, RESTING, Record
from moorage.model.refusal import Reason
from moorage.web.dashboard.listing import clipped, in_chunks

_BY_PHASE = {PLACED: "Binding", APPLYING: "Applying", REJECTED: "Rejected", RESTING: "Retrying", FORMING: "GangForming"}
_BY_REASON = {Reason.UNSCHEDULABLE: "Unschedulable", Reason.SKIPPED: "HeldBack", Reason.ERROR: "Retrying"}


def standing(record: Record) -> str:
    if record.phase is BOUND:
        return "Leaving" if record.leaving or record.pod.deleting else "Bound"
    if record.phase is IDLE:
        return (
            "Ended" if record.pod.finished or record.pod.deleting else "Gated" if record.pod.gates else "OtherScheduler"
        )
    if named := _BY_PHASE.get(record.phase):
        return named
    if record.is_promised:
        return "RoomKept"
    return _BY_REASON.get(record.refusal.reason, "InLine") if record.refusal else "InLine"


def why(record: Record) -> str:
    if record.phase is BOUND:
        return ""
    if record.is_promised and record.phase is not RESTING:
        return clipped(promise_in_words(record))
    refusal = record.refusal
    if refusal is None and record.phase is FORMING and record.gang is not None:
        refusal = record.gang.why_not_in_line(record)
    return clipped(refusal.message) if refusal else ""


async def waiting_pods(engine: Engine) -> list[Record]:
    """With those that no queue counts as pending: gated, not yet admitted, or behind their gang's placeholders."""
    names, found = engine.configuration.scheduler_names, []

    def waits(record: Record) -> bool:
        if record.phase is IDLE:
            return record.pod.gated and record.pod.scheduler in names and not record.pod.deleting
        return record.is_pending and record.phase is not REJECTED

    async for chunk in in_chunks(list(engine.records.values())):
        found += [record for record in chunk if record.phase is not BOUND and waits(record)]
    return found
