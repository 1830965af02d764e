"""Writing Kubernetes Events. Nothing waits for them, so unlike other writes they are retried here."""

import asyncio
import math
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from functools import partial

import structlog

from moorage.engine.commands import Announce
from moorage.engine.events import Outcome
from moorage.kube.errors import ApiError
from moorage.kube.http import Call
from moorage.kube.lane import Lane
from moorage.kube.series import Series
from moorage.kube.waiting import backoff_s

_REMEMBERED_MAX = 4096  # A repeat of anything older starts a new Event.
_TRIES_MAX = 4  # Only tries that may have reached the server's storage count.
_COMPLAIN_EVERY_S = 60

log = structlog.get_logger("core.events")


class Recorder:
    def __init__(
        self, send: Callable[[Call], Awaitable[bytes]], lane: Lane, backlog_max: int, repeat_after_s: float
    ) -> None:
        self.dropped = 0
        self._send = send
        self._lane = lane
        self._backlog_max = backlog_max
        self._repeat_after_s = repeat_after_s
        self._recent: OrderedDict[tuple[str, ...], Series] = OrderedDict()
        self._unwritten: set[Series] = set()  # Queued, in flight or on a timer; a repeat only adds to their count.
        self._serial = 0
        self._complained_s = -math.inf

    def record(self, announce: Announce) -> None:
        series = self._count(announce)
        if series in self._unwritten:
            return
        if len(self._unwritten) >= self._backlog_max:
            self._drop(series, f"{self._backlog_max} are waiting to be written already")
            return
        self._unwritten.add(series)
        self._queue(series, after_s=self._repeat_after_s if series.stored_count > 1 else 0)

    def _count(self, announce: Announce) -> Series:
        key = (announce.subject.uid, announce.type, announce.reason, announce.note)
        if series := self._recent.get(key):
            self._recent.move_to_end(key)
            series.count, series.last_s = series.count + 1, announce.at_s
            return series
        self._serial = max(self._serial + 1, int(announce.at_s * 1e9))  # Names then sort by time, as kubectl expects.
        series = self._recent[key] = Series(announce, self._serial, announce.at_s)
        if len(self._recent) > _REMEMBERED_MAX:
            self._recent.popitem(last=False)
        return series

    def _queue(self, series: Series, after_s: float = 0) -> None:
        write = partial(self._write, series)
        if after_s:
            asyncio.get_running_loop().call_later(after_s, self._lane.add, write)
        else:
            self._lane.add(write)

    async def _write(self, series: Series) -> ApiError | None:
        count = series.count
        try:
            await self._send(series.call())
        except ApiError as error:
            self._failed(series, error)
            return error
        self._stored(series, count)
        return None

    def _stored(self, series: Series, count: int) -> None:
        series.stored_count, series.failures = count, 0
        if series.count > count:
            self._queue(series, after_s=self._repeat_after_s)
        else:
            self._unwritten.discard(series)

    def _failed(self, series: Series, error: ApiError) -> None:
        series.failures += error.outcome is Outcome.UNKNOWN
        if error.outcome is Outcome.CONFLICT and not series.stored_count:  # An earlier try did land.
            self._stored(series, 1)
        elif error.outcome is Outcome.MISSING and series.stored_count:  # The Event has expired.
            series.stored_count = 0
            self._queue(series)
        elif error.transient and series.failures < _TRIES_MAX:
            self._queue(series, after_s=max(error.retry_after_s, backoff_s(series.failures + 1)))
        else:
            self._drop(series, str(error))

    def _drop(self, series: Series, cause: str) -> None:
        self._unwritten.discard(series)
        self.dropped += 1
        if time.monotonic() >= self._complained_s + _COMPLAIN_EVERY_S:
            self._complained_s = time.monotonic()
            log.warning("dropping Events", cause=cause, dropped_so_far=self.dropped)
