"""How long a job may keep room idle while it waits for pods whose end is unknown.

A wait that makes no progress *stalls*. The job then lets go, and no longer counts on the end of the pods that were in
its way. So it gathers elsewhere if it can, and otherwise when those pods have ended. Their end also shows that they
were only slow, which earns the job more patience. That is why lending cannot starve it, while a pod that never
ends stalls each job once at most.
"""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from moorage.engine.core.pod_info import PodInfo
from moorage.engine.placement.outlook import less
from moorage.engine.placement.plan import Plan

FIRST_PATIENCE_S, GROWTH, ROUNDS_MAX = 300, 4, 5  # The last round lasts three and a half days.


class _Obstacle(NamedTuple):
    """The pods that stalled a job on one node, or under one limit."""

    lack: Mapping[str, int]  # Empty if they were in the way for another reason than their size.
    pods: list[PodInfo]

    @property
    def is_gone(self) -> bool:
        ended = [info for info in self.pods if not info.node]
        return len(ended) == len(self.pods) or bool(self.lack and not less(self.lack, ended))


class Stallers:
    """The pods that have made some job keep room idle in vain. Other jobs take the hint, and do not try in turn."""

    def __init__(self) -> None:
        self.stalls = 0
        self._since: dict[PodInfo, int] = {}  # The first stall that each had a part in.

    def __len__(self) -> int:
        return len(self._since)

    def note(self, infos: list[PodInfo]) -> None:
        self.stalls += 1
        self._since = dict.fromkeys(infos, self.stalls) | self._since

    def up_to(self, stall: float) -> Iterator[PodInfo]:
        return (info for info, since in self._since.items() if since <= stall)

    def forget_ended(self) -> None:
        self._since = {info: since for info, since in self._since.items() if info.node}


class Patience:
    """Of one waiting job."""

    def __init__(self) -> None:
        self.overtaken = 0.0  # How many nodes' worth of its room has gone to smaller pods.
        self.seen: set[PodInfo] = set()  # The pods that were on its planned node when that was last counted.
        self.seniors: list[Plan] = []  # The plans that kept nodes from it then.
        self.grounds: object = None  # What its plan was made from.
        self.retry_s = 0.0  # No plan is sought before then.
        self.failures = 0  # Searches in a row that found none.
        self.own_stallers: dict[PodInfo, None] = {}
        # It heeds others' stalls up to this one. If it heeded all that are to come, it might never get to gather.
        self.horizon = math.inf
        self._began_s = self._progress_s = 0.0
        self._round, self._closest = 0, math.inf
        self._interrupted_s: float | None = None
        self._obstacles: list[_Obstacle] = []

    def stalls_s(self, plan: Plan) -> float:
        """When the wait stalls, if it makes no more progress."""
        if not plan.is_bet or _has_placeholders_bound(plan):
            return math.inf
        return float(self._progress_s + FIRST_PATIENCE_S * GROWTH**self._round)

    def times_out_s(self, plan: Plan) -> float:
        if (gang := plan.job.gang) is None:
            return math.inf
        return (gang.deadline_s or math.inf) if _has_placeholders_bound(plan) else self._began_s + gang.gathering_max_s

    def begin(self, plan: Plan, now_s: float) -> None:
        """A wait that was only interrupted goes on where it was, or interruptions could keep it alive for ever."""
        if self._interrupted_s is None:
            self._began_s = self._progress_s = now_s
        else:
            self._began_s += now_s - self._interrupted_s
            self._progress_s += now_s - self._interrupted_s
        self._closest, self._interrupted_s = plan.distance, None

    def interrupt(self, now_s: float) -> None:
        self._interrupted_s = now_s

    def follow(self, plan: Plan, now_s: float) -> None:
        """Only getting closer than ever counts, or room that comes and goes would keep the wait alive."""
        if not plan.is_bet:
            self._progress_s, self._closest = now_s, math.inf
        elif (distance := plan.distance) < self._closest:
            self._progress_s, self._closest = now_s, distance

    def forget_ended(self) -> None:
        if any(each.is_gone for each in self._obstacles):
            self._next_round()
        if self.own_stallers:
            self.own_stallers = {info: None for info in self.own_stallers if info.node}

    def stall(self, plan: Plan, pods: Mapping[str, PodInfo], now_s: float) -> list[PodInfo]:
        """Returns the pods that are to blame. If there are none, the job just pauses."""
        if now_s < self.stalls_s(plan):  # Its own timeout has run out, which says nothing about the pods in its way.
            self.retry_s = now_s + FIRST_PATIENCE_S
            return []
        obstacles = [each for each in _obstacles_of(plan, pods) if each.pods]
        self._obstacles += obstacles
        blamed = [info for each in obstacles for info in each.pods if info not in self.own_stallers]
        self.own_stallers |= dict.fromkeys(blamed)
        if not blamed:
            self.retry_s = now_s + FIRST_PATIENCE_S * GROWTH**self._round
            self._next_round()
        return blamed

    def _next_round(self) -> None:
        self._round, self._obstacles = min(self._round + 1, ROUNDS_MAX), []


def _has_placeholders_bound(plan: Plan) -> bool:
    """The gang's own timeout then bounds the wait."""
    gang = plan.job.gang
    return gang is not None and gang.has_placeholders and bool(gang.placed)


def _obstacles_of(plan: Plan, pods: Mapping[str, PodInfo]) -> Iterator[_Obstacle]:
    gang = plan.job.gang

    def among(infos: list[PodInfo], lack: Mapping[str, int]) -> _Obstacle:
        others = (info for info in infos if info.node and plan.end_of(info) == math.inf)
        others = (info for info in others if gang is None or info.gang is not gang)
        return _Obstacle(lack, [info for info in others if not lack or any(info.request[name] for name in lack)])

    yield among(plan.awaited, {})
    for outlook in plan.outlooks.values():
        if outlook.is_bet:
            yield among(outlook.unknown, outlook.lack)
    for limit, name, amount in plan.overdrafts():
        yield among(
            [info for info in pods.values() if info.application and limit in info.application.quotas], {name: amount}
        )
