"""When each pod that holds a node will have gone, as far as time limits tell."""

import math
from collections.abc import Collection, Iterable, Iterator
from itertools import groupby

from moorage.engine.core.clock import Clock
from moorage.engine.core.pod_info import ASSUMED, BOUND, PodInfo
from moorage.model.counts import Groups
from moorage.model.pod import Pod
from moorage.model.time_limits import BatchJob
from moorage.queues.heap import Heap

OVERRUN_MAX_S = 60  # Twice the usual grace period. A pod that is later than this is taken to have no limit.


class RunTimes:
    def __init__(self, clock: Clock) -> None:
        self.lost_ends = 0  # How often an end that a plan may have counted on has moved, or has come.
        self.revision = 0  # How often a Job's limit has changed, or the end of a pod that stays has moved.
        self._clock = clock
        self._jobs: dict[str, BatchJob] = {}  # Those with a limit.
        self._started: dict[PodInfo, tuple[int, str]] = {}  # Each with its Job.
        self._by_job = Groups[str, PodInfo]()
        self._ends_s: dict[PodInfo, float] = {}
        self._by_end = Groups[float, PodInfo]()  # A gang's members end together.
        self._moments = Heap[float]()

    def __bool__(self) -> bool:
        return bool(self._ends_s)

    def if_started_now(self, pod: Pod) -> float:
        end_s = self._end_s(pod, int(self._clock.now_s))
        return end_s if end_s >= int(self._clock.now_s) else math.inf

    def limit_s(self, pod: Pod) -> int | None:
        """The shorter of its own time limit and its Job's."""
        if (limit := pod.time_limit) is None:
            return None
        job = self._jobs.get(limit.job)
        return min(filter(None, (limit.seconds, job.limit_s if job else 0)), default=None)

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

    def follow_job(self, key: str, job: BatchJob | None) -> None:
        before = self._jobs.pop(key, None)
        if job is not None and job.limit_s:
            self._jobs[key] = job
        if _terms(before) != _terms(self._jobs.get(key)):
            self.revision += 1
            for info in list(self._by_job[key]):
                self.note(info)

    def _end_s(self, pod: Pod, started_s: int) -> float:
        if (limit := pod.time_limit) is None:
            return math.inf
        end_s = started_s + limit.seconds if limit.seconds else math.inf
        if limit.job and (job := self._jobs.get(limit.job)):
            return min(end_s, (job.started_s or started_s) + job.limit_s)
        return end_s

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


def _terms(job: BatchJob | None) -> object:
    return job and (job.limit_s, job.started_s)
