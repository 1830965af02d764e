"""Where a pod stands, from what its record already says. A full explanation costs too much to give for a list."""

from moorage.engine.engine import Engine
from moorage.engine.explain.prospects import promise_in_words
from moorage.engine.explain.viewer import Viewer
from moorage.engine.record import APPLYING, BOUND, FORMING, IDLE, PLACED, REJECTED, RESTING, Record
from moorage.model.refusal import Reason
from moorage.web.dashboard.listing import clipped
from moorage.web.pacing.steps import Steps, chosen
from moorage.web.waits import Wait, wait_in_line

_BY_PHASE = {PLACED: "Binding", APPLYING: "Applying", REJECTED: "Rejected", RESTING: "Retrying", FORMING: "GangForming"}
_BY_REASON = {Reason.SKIPPED: "HeldBack", Reason.ERROR: "Retrying"}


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
    if record.refusal is None:
        return "InLine"
    if record.refusal.reason is Reason.UNSCHEDULABLE:
        return _without_room(record)
    return _BY_REASON.get(record.refusal.reason, "InLine")


def _without_room(record: Record) -> str:
    """Its condition says "Unschedulable" for the autoscalers' sake, even if a node would fit it."""
    match wait_in_line(record):
        case Wait.RESERVATION:
            return "RoomKeptForAnother"
        case Wait.GANG if record.gang and record.gang.is_contending:
            return "GangForming"
    return "Unschedulable"


def why(viewer: Viewer, record: Record) -> str:
    if record.phase is BOUND:
        return ""
    if record.is_promised and record.phase is not RESTING:
        return clipped(promise_in_words(viewer, record))
    refusal = record.refusal
    if refusal is None and record.phase is FORMING and record.gang is not None:
        refusal = record.gang.why_not_in_line(record)
    return clipped(refusal.message) if refusal else ""


def waiting_pods(engine: Engine, viewer: Viewer) -> Steps[list[Record]]:
    """With those that no queue counts as pending: gated, not yet admitted, or behind their gang's placeholders."""
    names = engine.configuration.scheduler_names

    def waits(record: Record) -> bool:
        if record.phase is IDLE:
            return record.pod.gated and record.pod.scheduler in names and not record.pod.deleting
        return record.phase is not BOUND and record.phase is not REJECTED and record.is_pending

    return (yield from chosen(viewer.records(engine.records.values()), waits))
