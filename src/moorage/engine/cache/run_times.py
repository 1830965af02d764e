"""When each pod that holds a node will have gone: by time limits, and by predicted run times."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import groupby, islice, takewhile
from typing import NamedTuple

from moorage.engine.core.clock import Clock
from moorage.engine.core.pod_info import ASSUMED, BOUND, PodInfo
from moorage.engine.usage.predictor import Predictor, raised
from moorage.model.counts import Groups
from moorage.model.pod import Pod
from moorage.model.time_limits import BatchJob
from moorage.queues.heap import Heap

OVERRUN_MAX_S = 60  # Twice the usual grace period. A pod that is later than this is taken to have no limit.
RAISED_AT_ONCE_MAX = 2000


class Horizon(NamedTuple):
    """When a waiting pod would end if it started now. No prediction is later than its limit."""

    typical_s: float
    longest_s: float
    limit_s: float


class Ends:
    """The ends that a plan may count on."""

    def __init__(self, clock: Clock) -> None:
        self.lost_ends = 0  # How often an end that a plan may have counted on has moved, or has come.
        self.revision = 0  # How often a Job's limit has changed, or the end of a pod that stays has moved.
        self._clock = clock
        self._ends_s: dict[PodInfo, float] = {}
        self._by_end = Groups[float, PodInfo]()  # A gang's members end together.
        self._moments = Heap[float]()

    def __bool__(self) -> bool:
        return bool(self._ends_s)

    def of(self, info: PodInfo) -> float:
        return self._ends_s.get(info, math.inf)

    def soonest_first(self) -> Iterator[Collection[PodInfo]]:
        """The pods that end in each second."""
        given_up_s = self._clock.now_s - OVERRUN_MAX_S
        return (self._by_end[entry[0]] for entry in self._moments.entries_in_order() if entry[0] > given_up_s)

    def soonest_first_of(self, infos: Iterable[PodInfo]) -> Iterator[Collection[PodInfo]]:
        given_up_s = self._clock.now_s - OVERRUN_MAX_S
        ending = sorted((info for info in infos if given_up_s < self.of(info) < math.inf), key=self.of)
        return (list(together) for _, together in groupby(ending, self.of))

    def _set(self, info: PodInfo, end_s: float) -> None:
        if (before_s := self._ends_s.get(info, math.inf)) == end_s:
            return
        if before_s != math.inf:
            self.lost_ends += 1
            self.revision += end_s != math.inf
            del self._ends_s[info]
            self._by_end.add(before_s, info, -1)
            if before_s not in self._by_end:
                self._moments.discard(before_s)
        if end_s != math.inf:
            self._ends_s[info] = end_s
            self._by_end.add(end_s, info, 1)
            if end_s not in self._moments:
                self._moments.put(end_s, (end_s,))


class RunTimes(Ends):
    """By time limits."""

    def __init__(self, clock: Clock) -> None:
        super().__init__(clock)
        self._jobs: dict[str, BatchJob] = {}  # Those with a limit.
        self._started: dict[PodInfo, tuple[int, str]] = {}  # Each with its Job.
        self._by_job = Groups[str, PodInfo]()

    def if_started_now(self, pod: Pod) -> float:
        end_s = self._end_s(pod, int(self._clock.now_s))
        return end_s if end_s >= int(self._clock.now_s) else math.inf

    def limit_s(self, pod: Pod) -> int | None:
        """The shorter of its own time limit and its Job's."""
        if (limit := pod.time_limit) is None:
            return None
        job = self._jobs.get(limit.job)
        return min(filter(None, (limit.seconds, job.limit_s if job else 0)), default=None)

    def note(self, info: PodInfo) -> None:
        """The pod has changed its phase or its node, or a newer copy has come."""
        pod, limit = info.pod, info.pod.time_limit
        has_started = info.phase is ASSUMED or info.phase is BOUND
        if (known := self._started.pop(info, None)) is None and not has_started:
            return
        if known and known[1]:
            self._by_job.add(known[1], info, -1)
        if limit is None or not has_started:
            self._set(info, math.inf)
            return
        guess_s = known[0] if known else int(self._clock.now_s) if info.asked_s else pod.created_s
        self._started[info] = (started_s := pod.scheduled_s or guess_s), limit.job
        if limit.job:
            self._by_job.add(limit.job, info, 1)
        self._set(info, self._end_s(pod, started_s))

    def follow_job(self, key: str, job: BatchJob | None) -> list[PodInfo]:
        """Returns the pods whose ends may have moved."""
        before = self._jobs.pop(key, None)
        if job is not None and job.limit_s:
            self._jobs[key] = job
        if _terms(before) == _terms(self._jobs.get(key)):
            return []
        self.revision += 1
        infos = list(self._by_job[key])
        for info in infos:
            self.note(info)
        return infos

    def _end_s(self, pod: Pod, started_s: int) -> float:
        if (limit := pod.time_limit) is None:
            return math.inf
        end_s = started_s + limit.seconds if limit.seconds else math.inf
        if limit.job and (job := self._jobs.get(limit.job)):
            return min(end_s, (job.started_s or started_s) + job.limit_s)
        return end_s


class PredictedEnds(Ends):
    """By the longest of a pod's recent runs, since a plan that expects room too soon lends too little.

    They are kept only while some queue plans by them.
    """

    def __init__(self, clock: Clock, limits: RunTimes, predictor: Predictor, on_raised: Callable[[], None]) -> None:
        super().__init__(clock)
        self.is_kept = False
        self._limits, self._predictor, self._on_raised = limits, predictor, on_raised
        self._runs: dict[PodInfo, tuple[int, float]] = {}  # Each one's start, and the run time then predicted.
        self._outrun_at = Heap[PodInfo]()
        self._timer_s = math.inf

    def keep(self, infos: Iterable[PodInfo], *, is_kept: bool) -> None:
        if is_kept != self.is_kept:
            self.is_kept = is_kept
            for info in infos:
                self.note(info)

    def horizon_of(self, info: PodInfo) -> Horizon:
        limit_s, now_s = self._limits.if_started_now(info.pod), int(self._clock.now_s)
        if not self.is_kept or (prediction := self._predictor.predict(info)) is None:
            return Horizon(limit_s, limit_s, limit_s)
        return Horizon(min(now_s + prediction.typical_s, limit_s), min(now_s + prediction.longest_s, limit_s), limit_s)

    def note(self, info: PodInfo) -> None:
        """Call this after the pod's limit has been noted."""
        self._outrun_at.discard(info)
        if not (self.is_kept and (info.phase is ASSUMED or info.phase is BOUND)):
            self._runs.pop(info, None)
            self._set(info, math.inf)
            return
        limit_s, now_s = self._limits.of(info), self._clock.now_s
        if info not in self._runs and (prediction := self._predictor.predict(info)):
            started_s = info.pod.scheduled_s or int(info.bound_s or (now_s if info.asked_s else info.pod.created_s))
            self._runs[info] = started_s, prediction.longest_s if prediction.runs or limit_s == math.inf else math.inf
        started_s, run_s = self._runs.get(info, (0, math.inf))
        end_s = limit_s if run_s == math.inf else min(started_s + raised(int(run_s), now_s - started_s), limit_s)
        self._set(info, end_s)
        if end_s < limit_s:
            self._outrun_at.put(info, (end_s,))
            self._wake_by(end_s)

    def _wake_by(self, at_s: float) -> None:
        if at_s < self._timer_s:
            self._timer_s = at_s
            self._clock.after(max(at_s - self._clock.now_s, 0.001), self, self._raise_outrun)

    def _raise_outrun(self) -> None:
        self._timer_s, now_s = math.inf, self._clock.now_s
        entries = islice(self._outrun_at.entries_in_order(), RAISED_AT_ONCE_MAX) if self._outrun_at else ()
        if outrun := [entry[-1] for entry in takewhile(lambda entry: entry[0] <= now_s, entries)]:
            self._on_raised()
        for info in outrun:
            self.note(info)
        if self._outrun_at:
            self._wake_by(self._outrun_at.first_rank[0])


def _terms(job: BatchJob | None) -> object:
    return job and (job.limit_s, job.started_s)
