"""The start that time limits promise to a job that has a plan."""

from typing import NamedTuple

from moorage.engine.actions.backfill.planner import Planner
from moorage.engine.controllers.handle import Handle
from moorage.engine.core.estimate import Estimate
from moorage.engine.core.job import Job
from moorage.engine.core.pod_info import WAITING, PodInfo
from moorage.engine.core.viewer import Viewer
from moorage.engine.placement.kept_room import KeptRooms
from moorage.engine.placement.plan import Plan, Terms
from moorage.engine.placement.until import Basis, is_near
from moorage.model.meta import timestamp
from moorage.model.words import counted
from moorage.queues.queue import Queue


class _Shown(NamedTuple):
    """What the conditions of a queue's first job say."""

    job: Job
    estimate: Estimate
    namespace: str  # That of the pod which the estimate names, if it names one.


class Promises:
    def __init__(self, handle: Handle, planner: Planner, kept: KeptRooms) -> None:
        self._handle, self._planner, self._kept, self._clock = handle, planner, kept, handle.clock
        self._shown: dict[Queue, _Shown] = {}

    def promise(self, info: PodInfo, viewer: Viewer) -> Estimate | None:
        """For a pod in line."""
        if (plan := self._kept.plan_of(info)) is None or plan.is_predicted:
            return None
        if plan.terms is not Terms.STRICT:
            return self._of_plan(plan)
        estimate = _of_strict_plan(plan, self._clock.now_s)
        return estimate if not estimate or viewer.sees(plan.awaited[-1].pod.namespace) else _without_names(estimate)

    def publish(self, leaf: Queue) -> None:
        """Have the conditions of the queue's first job rewritten, if what they say is far off."""
        top_job, shown, now_s = self._planner.top_jobs.get(leaf), self._shown.pop(leaf, None), self._clock.now_s
        plan, current = top_job and top_job.plan, None
        if plan and plan.awaited and not plan.is_predicted:
            if shown and shown.job == plan.job and is_near(shown.estimate.start_time or 0, plan.start_s, now_s):
                self._shown[leaf] = shown
                return
            if estimate := _of_strict_plan(plan, now_s):
                current = self._shown[leaf] = _Shown(plan.job, estimate, plan.awaited[-1].pod.namespace)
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
        return f"Room is kept for it. {estimate.basis}"

    def _of_plan(self, plan: Plan) -> Estimate | None:
        until = self._kept.until(plan)
        if until.basis is not Basis.START or until.time_s is None:
            return None
        if until.is_past(self._clock.now_s):
            return Estimate(until.time_s, f"It was due at {timestamp(until.time_s)}, but a pod has outrun its limit.")
        return Estimate(
            until.time_s, f"It should start by {timestamp(until.time_s)}, going by the time limits of other pods."
        )


def _of_strict_plan(plan: Plan, now_s: float) -> Estimate | None:
    if not plan.awaited:
        return None
    last = plan.awaited[-1].pod.key
    if plan.start_s < int(now_s):
        return Estimate(plan.start_s, f"It was due at {timestamp(plan.start_s)}, but {last} has outrun its limit.")
    return Estimate(plan.start_s, f"It should start by {timestamp(plan.start_s)}, {_grounds(plan, last)}.")


def _without_names(estimate: Estimate) -> Estimate:
    if (start_s := estimate.start_time) is None:
        return estimate
    return Estimate(start_s, f"It is due at {timestamp(start_s)}, going by the time limits of other pods.")


def _grounds(plan: Plan, last: str) -> str:
    if not (others := sum(info.node in plan.needs for info in plan.awaited[:-1])):
        return f"when the time limit of {last} ends"
    return f"when the time limits of {last} and {counted(others, 'other pod')} have ended"
