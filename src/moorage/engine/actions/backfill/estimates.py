"""When a waiting pod will start, or why that cannot be said."""

from typing import NamedTuple

from msgspec import Struct

from moorage.config.queues.schema import BackfillOrder
from moorage.engine.actions.backfill.planner import Planner, TopJob
from moorage.engine.controllers.handle import Handle
from moorage.engine.core.job import Job
from moorage.engine.core.pod_info import FORMING, WAITING, PodInfo
from moorage.engine.core.viewer import ADMINISTRATOR, Viewer
from moorage.engine.placement.kept_room import KeptRooms
from moorage.engine.placement.plan import Plan, Terms
from moorage.engine.placement.until import Basis, is_near
from moorage.model.meta import timestamp
from moorage.queues.queue import Queue


class Estimate(Struct, frozen=True, rename="camel"):
    start_time: float | None  # Unix seconds.
    basis: str  # A sentence with the time and what it rests on, or with why there is none.


class _Shown(NamedTuple):
    """What the conditions of a queue's first job say."""

    job: Job
    estimate: Estimate
    namespace: str  # That of the pod which the estimate names, if it names one.


class Estimates:
    def __init__(self, handle: Handle, planner: Planner, kept: KeptRooms) -> None:
        self._handle, self._planner, self._kept, self._clock = handle, planner, kept, handle.clock
        self._shown: dict[Queue, _Shown] = {}

    def of(self, info: PodInfo, viewer: Viewer = ADMINISTRATOR) -> Estimate | None:
        """None for a pod that is not waiting in a queue."""
        if info.application is None or not (info.phase is WAITING or info.phase is FORMING):
            return None
        leaf, plan = info.leaf, self._kept.plan_of(info)
        if leaf.spec.properties.backfill is BackfillOrder.OFF:
            return _unknown(f"queue {leaf.path} ignores time limits (its property moorage.backfill is off)")
        if plan is not None and plan.terms is not Terms.STRICT:
            return self._of_plan(plan)
        if not leaf.spec.properties.plans_ahead:
            return _unknown("only a job that room is kept for has one")
        top_job = self._planner.top_jobs.get(leaf)
        if top_job is None or not top_job.job.is_waiting:
            return _unknown("it does not only wait for other pods to end")
        if top_job.job.includes(info):
            estimate = self._estimate(top_job)
            return estimate if viewer.sees(_namespace_named(top_job)) else _without_names(estimate)
        if not viewer.sees(top_job.job.first.pod.namespace):
            return _unknown("a job of another namespace is first in its queue")
        start_s = top_job.plan.start_s if top_job.plan else 0
        when = f", and should start by {timestamp(start_s)}" if start_s > self._clock.now_s else ""
        return _unknown(f"only the first job in a queue is planned for. That is {top_job.job.title}{when}")

    def publish(self, leaf: Queue) -> None:
        """Have the conditions of the queue's first job rewritten, if what they say is far off."""
        top_job, shown = self._planner.top_jobs.get(leaf), self._shown.pop(leaf, None)
        if top_job and shown and shown.job == top_job.job and self._is_near(shown.estimate.start_time, top_job.plan):
            self._shown[leaf] = shown
            return
        current = _Shown(top_job.job, self._estimate(top_job), _namespace_named(top_job)) if top_job else None
        if current:
            self._shown[leaf] = current
        for each in filter(None, (shown, current)):
            for info in each.job.candidates:
                if info.phase is WAITING:
                    self._handle.conditions.reword(info.pod.uid)

    def remark_on(self, info: PodInfo) -> str:
        shown = self._shown.get(info.leaf) if self._shown and info.application else None
        if not (shown and info.phase is WAITING and shown.job.includes(info)):
            return ""
        # Whoever may read this pod reads the remark, and may have no right to know of another namespace's pods.
        estimate = shown.estimate if shown.namespace == info.pod.namespace else _without_names(shown.estimate)
        return estimate.basis if estimate.start_time is None else f"Room is kept for it. {estimate.basis}"

    def _of_plan(self, plan: Plan) -> Estimate:
        until = self._kept.until(plan)
        if plan.is_bet:
            return _unknown("it waits for pods that have no time limit, or have outrun it")
        if until.basis is Basis.TIMEOUT:
            return _unknown("its gang times out before the time limits of the pods in its way end")
        if until.time_s is None:
            return _unknown("room is not what it waits for")
        if until.is_past(self._clock.now_s):
            return Estimate(until.time_s, f"It was due at {timestamp(until.time_s)}, but a pod has outrun its limit.")
        return Estimate(
            until.time_s, f"It should start by {timestamp(until.time_s)}, going by the time limits of other pods."
        )

    def _is_near(self, shown_s: float | None, plan: Plan | None) -> bool:
        if plan is None or not plan.awaited:
            return shown_s is None
        return shown_s is not None and is_near(shown_s, plan.start_s, self._clock.now_s)

    def _estimate(self, top_job: TopJob) -> Estimate:
        plan = top_job.plan
        if plan is None:
            return _unknown("it needs room that no time limit will free")
        if not plan.awaited:
            return _unknown("room is not what it waits for")
        last = plan.awaited[-1].pod.key
        if plan.start_s < int(self._clock.now_s):
            return Estimate(plan.start_s, f"It was due at {timestamp(plan.start_s)}, but {last} has outrun its limit.")
        return Estimate(plan.start_s, f"It should start by {timestamp(plan.start_s)}, {_grounds(plan, last)}.")


def _namespace_named(top_job: TopJob) -> str:
    return top_job.plan.awaited[-1].pod.namespace if top_job.plan and top_job.plan.awaited else ""


def _without_names(estimate: Estimate) -> Estimate:
    if (start_s := estimate.start_time) is None:
        return estimate
    return Estimate(start_s, f"It is due at {timestamp(start_s)}, going by the time limits of other pods.")


def _grounds(plan: Plan, last: str) -> str:
    if not (others := sum(info.node in plan.needs for info in plan.awaited[:-1])):
        return f"when the time limit of {last} ends"
    return f"when the time limits of {last} and {others:,} other pod{'s' * (others > 1)} have ended"


def _unknown(why: str) -> Estimate:
    return Estimate(None, f"Its start time is unknown, because {why}.")
