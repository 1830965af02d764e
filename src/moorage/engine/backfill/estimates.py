"""When a waiting pod will start, or why that cannot be said."""

from msgspec import Struct

from moorage.engine.backfill.job import Job
from moorage.engine.backfill.plan import Plan
from moorage.engine.backfill.planner import Front, Planner
from moorage.engine.context import Context
from moorage.engine.record import FORMING, WAITING, Record
from moorage.model.meta import timestamp
from moorage.queues.queue import Queue

SHIFT_MIN_S, SHIFT_MIN_PART = 60, 0.1  # A condition is rewritten if its time is off by both, the latter of the wait.


class Estimate(Struct, frozen=True, rename="camel"):
    start_time: float | None  # Unix seconds.
    basis: str  # A sentence with the time and what it rests on, or with why there is none.


class Estimates:
    def __init__(self, context: Context, planner: Planner) -> None:
        self._context, self._planner, self._clock = context, planner, context.clock
        self._shown: dict[Queue, tuple[Job, Estimate]] = {}  # What the conditions say.
        context.conditions.remark_on = self._remark_on

    def of(self, record: Record) -> Estimate | None:
        """None for a pod that is not waiting in a queue."""
        if record.application is None or not (record.phase is WAITING or record.phase is FORMING):
            return None
        leaf = record.leaf
        if not leaf.spec.properties.backfill:
            return _unknown(f"queue {leaf.path} does not plan ahead (its property moorage.backfill is off)")
        front = self._planner.fronts.get(leaf)
        if front is None or not front.job.is_waiting:
            return _unknown("it does not only wait for other pods to end")
        if front.job.identity in (record, record.gang):
            return self._estimate(front)
        start_s = front.plan.start_s if front.plan else 0
        when = f", and should start by {timestamp(start_s)}" if start_s > self._clock.now_s else ""
        return _unknown(f"only the first job in a queue is planned for. That is {front.job.title}{when}")

    def publish(self, leaf: Queue) -> None:
        """Have the conditions of the queue's first job rewritten, if what they say is far off."""
        front, shown = self._planner.fronts.get(leaf), self._shown.pop(leaf, None)
        if front and shown and shown[0] == front.job and self._is_near(shown[1].start_time, front.plan):
            self._shown[leaf] = shown
            return
        current = (front.job, self._estimate(front)) if front else None
        if current:
            self._shown[leaf] = current
        for job, _ in filter(None, (shown, current)):
            for record in job.members:
                if record.phase is WAITING:
                    self._context.conditions.reword(record.pod.uid)

    def _remark_on(self, record: Record) -> str:
        shown = self._shown.get(record.leaf) if self._shown and record.application else None
        return (
            shown[1].basis if shown and record.phase is WAITING and shown[0].identity in (record, record.gang) else ""
        )

    def _is_near(self, shown_s: float | None, plan: Plan | None) -> bool:
        if plan is None or not plan.awaited:
            return shown_s is None
        if shown_s is None:
            return False
        return abs(shown_s - plan.start_s) < max(SHIFT_MIN_S, SHIFT_MIN_PART * (shown_s - self._clock.now_s))

    def _estimate(self, front: Front) -> Estimate:
        plan = front.plan
        if plan is None:
            return _unknown("it needs room that no time limit will free")
        if not plan.awaited:
            return _unknown("room is not what it waits for")
        last = plan.awaited[-1].pod.key
        if plan.start_s < int(self._clock.now_s):
            return Estimate(plan.start_s, f"It was due at {timestamp(plan.start_s)}, but {last} has outrun its limit.")
        return Estimate(plan.start_s, f"It should start by {timestamp(plan.start_s)}, {_grounds(plan, last)}.")


def _grounds(plan: Plan, last: str) -> str:
    if not (others := plan.others_awaited):
        return f"when the time limit of {last} ends"
    return f"when the time limits of {last} and {others:,} other pod{'s' * (others > 1)} have ended"


def _unknown(why: str) -> Estimate:
    return Estimate(None, f"Its start time is unknown, because {why}.")
