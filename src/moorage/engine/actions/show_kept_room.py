"""Metering the room that is kept, and telling its owners so in their conditions. It decides nothing."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from moorage.engine.controllers.handle import Handle
from moorage.engine.core.action import Action, Throttle
from moorage.engine.core.gang import Gang
from moorage.engine.core.job import Job, job_of
from moorage.engine.core.pod_info import WAITING, PodInfo
from moorage.engine.core.topics import EVENT, LINE, PLANS
from moorage.engine.placement.idle_meter import IdleMeter
from moorage.engine.placement.kept_room import KeptRooms
from moorage.engine.placement.plan import Terms
from moorage.engine.placement.until import Basis, Until, is_near
from moorage.fit.rule import Topic

THROTTLE = Throttle(0.02, 0.25, 15)  # By the number of nodes. That keeps runs under 1% of a core.
TELL_AFTER_S = 10  # Many plans are over sooner, and each would cost two writes for every pod.


class _Told(NamedTuple):
    job: Job
    since_s: float
    until: Until | None = None  # None while its conditions say nothing of it.
    remark: str = ""


class ShowKeptRoom(Action):
    wakes_on = frozenset((EVENT, LINE, PLANS))
    deadline_s = 5

    def __init__(self, handle: Handle, kept: KeptRooms) -> None:
        super().__init__(handle.clock)
        self.meter = IdleMeter()
        self._kept, self._conditions = kept, handle.conditions
        self._told: dict[Gang | PodInfo, _Told] = {}
        self._pause_s = THROTTLE.shortest_s

    def delay_s(self, topics: Collection[Topic]) -> float | None:
        return self._pause_s if self._kept or self._told or self.meter.is_running else None

    def run(self) -> Iterator[None]:
        rooms = list(self._kept)
        self.meter.note((room.idle for room in rooms), self._clock.now_s)
        size = sum(len(room.nodes) or 1 for room in rooms)
        self._pause_s = THROTTLE.pause_s(size)
        before, self._told = self._told, {}
        for plan in self._kept.plans():
            if plan.terms is not Terms.STRICT:  # The estimates of backfill speak for those.
                self._follow(plan.job, self._kept.until(plan), before.pop(plan.job.identity, None))
        for told in before.values():
            if told.until:
                self._reword(told.job)
        yield

    def remark_on(self, info: PodInfo) -> str:
        told = self._told.get(job_of(info).identity) if self._told and info.phase is WAITING else None
        return told.remark if told else ""

    def _follow(self, job: Job, until: Until, told: _Told | None) -> None:
        now_s = self._clock.now_s
        told = told or _Told(job, now_s)
        if (young_s := told.since_s + TELL_AFTER_S - now_s) > 0:
            self.schedule(young_s)
        elif told.until is None or not _still_holds(told.until, until, now_s):
            told = _Told(job, told.since_s, until, f"Room is kept for it {until.in_words(now_s)}.")
            self._reword(job)
        if told.until and told.until.basis is Basis.PROGRESS and (left_s := (told.until.time_s or 0) - now_s) >= 0:
            self.schedule(left_s + 1)
        self._told[job.identity] = told

    def _reword(self, job: Job) -> None:
        for info in job.candidates:
            if info.phase is WAITING:
                self._conditions.reword(info.pod.uid)


def _still_holds(told: Until, until: Until, now_s: float) -> bool:
    """Progress moves the end of a bet with every pod that leaves. What was told stays true until its time comes."""
    if told.basis is not until.basis or told.time_s is None or until.time_s is None:
        return told == until
    if told.basis is Basis.PROGRESS and now_s <= told.time_s <= until.time_s:
        return True
    return is_near(told.time_s, until.time_s, now_s)
