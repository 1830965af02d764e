"""The history of a running scheduler: when to write what, and what to do while the database is out of order."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, TypeVar

import structlog

from moorage.config.queues.schema import QueueConfig
from moorage.engine.view import View
from moorage.history.jobs import Job
from moorage.history.location import KEPT_DAYS, HistoryError, locate
from moorage.history.notes import Batch, PodNote
from moorage.history.outcomes import MISSED_MAX, LookUp, missed_ends, tell_outcomes
from moorage.history.query import Page, Query, page_of
from moorage.history.recorder import Recorder
from moorage.history.threads import in_thread

if TYPE_CHECKING:
    from moorage.history.reader import Reader
    from moorage.history.writer import Writer

PERIOD_S = 0.25  # At most so much is lost to kill -9, while the database keeps up.
RETRY_S = 2
HEARTBEAT_S = 10  # A job that vanishes after kill -9 is counted up to the last of these.
UPKEEP_S = 3600
SILENCE_MAX_S = 30  # Then a database that gives no answer at all counts as out of order.
STOP_S = 3
BATCH_MAX = 1000
QUERIES_AT_ONCE = 2
QUERY_S = 20
EARLIER_S, EARLIER_MAX = 3 * 24 * 3600, 5000  # As long, and as many, as the engine remembers applications.
_PART = 2000  # UIDs that are looked at between two pauses.

_Result = TypeVar("_Result")

log = structlog.get_logger("core.history")


class Keeper:
    def __init__(self, view: View, clock: Callable[[], float], option: str, kept_days: int = KEPT_DAYS) -> None:
        """`option` is the value of `--history`. The keeper must be made before the engine hears of any pod."""
        self.recorder = Recorder(view)
        self.earlier: list[Job] = []  # The latest of what had been recorded when this process took over.
        self.leads: Callable[[], bool] = lambda: True
        self.look_up: LookUp | None = None  # Reads a pod from the API server.
        self._view, self._clock, self._option, self._kept_s = view, clock, option, kept_days * 86400
        self._writer: Writer | None = None
        self._reader: Reader | None = None
        self._is_connected = self._has_taken_over = False
        self._queues: QueueConfig | None = None  # Those that the database has.
        self._numbers = count(1)
        self._batch: Batch | None = None  # Until it is known to be written.
        self._error, self._busy_since_s = "", math.inf
        self._written_s = self._swept_s = self._forgotten_s = -math.inf
        self._stopping = asyncio.Event()
        self._task: asyncio.Task[None] | None = None
        self._queries = asyncio.Semaphore(QUERIES_AT_ONCE)

    @property
    def trouble(self) -> str:
        """Empty while all is well."""
        is_silent = self._clock() - self._busy_since_s > SILENCE_MAX_S
        return f"the history's database has given no answer for over {SILENCE_MAX_S} s" if is_silent else self._error

    @property
    def backlog(self) -> int:
        """The notes that have yet to be written."""
        return len(self.recorder) + (len(self._batch.notes) if self._batch else 0)

    def start(self) -> None:
        self._task = asyncio.create_task(self._run())

    async def stop(self) -> None:
        """Write what is left, unless that takes too long. It may be called again."""
        self._stopping.set()
        task, self._task = self._task, None
        if task is not None:
            with suppress(TimeoutError):
                await asyncio.wait_for(task, STOP_S)
            if self._has_taken_over and self.backlog:
                log.warning("stopped with some of the history unwritten", notes=self.backlog)

    async def find(self, query: Query) -> Page:
        """Raises `HistoryError`."""
        try:
            async with asyncio.timeout(QUERY_S):
                await self._queries.acquire()
                work = in_thread(lambda: page_of(self._open_reader().find(query), query.namespaces))
                work.add_done_callback(lambda _: self._queries.release())  # A thread goes on if its caller gives up.
                return await asyncio.shield(work)
        except TimeoutError:
            raise HistoryError(f"the history's database has given no answer for {QUERY_S} s") from None

    async def catch_up(self) -> None:
        """Write all that is waiting, or set `trouble`. A standby's engine is not ready, so it never connects."""
        if not (self._has_taken_over or self._view.ready) or not (self._is_connected or self.leads()):
            return
        try:
            await self._write_all()
        except Exception as error:  # Not even a fault of ours in here may stop the scheduling.
            is_expected = isinstance(error, HistoryError)
            cause = str(error) if is_expected else f"an internal error ({type(error).__name__}); please report it"
            if cause != self._error:
                log.error("jobs are not being recorded; they wait in memory", cause=cause, exc_info=not is_expected)  # noqa: TRY400
            self._error, self._is_connected = cause, False
        else:
            if self._error:
                log.info("jobs are being recorded again")
            self._error = ""
        finally:
            self._busy_since_s = math.inf

    async def close(self) -> None:
        """SQLite then leaves one file, which can be copied."""
        for close in [each.close for each in (self._reader, self._writer) if each is not None]:
            await in_thread(close)

    async def _run(self) -> None:
        while not self._stopping.is_set():
            await self.catch_up()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), RETRY_S if self._error else PERIOD_S)
        self._written_s = -math.inf
        await self.catch_up()
        await self.close()

    async def _write_all(self) -> None:
        recorder, writer = self.recorder, await self._connect()
        if self._batch is not None:
            await self._write(writer, self._batch)
        if self._clock() - self._swept_s >= UPKEEP_S:
            await self._sweep(writer)
        if not self._has_taken_over:
            await self._recall()
        dropped = recorder.dropped_pods
        # What comes meanwhile waits for the next round, since many small batches would cost far more.
        for _ in range(math.ceil(len(recorder) / BATCH_MAX) or self._clock() - self._written_s >= HEARTBEAT_S):
            notes = recorder.take(BATCH_MAX)
            seen_s = notes[-1].at_s if len(recorder) else int(self._clock() if self._view.ready else 0)
            self._batch = Batch(next(self._numbers), notes, seen_s)
            if self.look_up is not None:
                await tell_outcomes(self.look_up, notes)
            await self._write(writer, self._batch)
        if recorder.dropped_since_s is not None and recorder.dropped_pods == dropped:
            await self._sweep(writer)
            recorder.dropped_since_s = None
            recorder.repeat_all()
        await self._keep_up(writer)

    async def _keep_up(self, writer: "Writer") -> None:
        if (queues := self._view.queue_config) is not None and queues is not self._queues:
            await self._call(partial(writer.keep_queues, queues))
            self._queues = queues
        if self._clock() - self._forgotten_s >= UPKEEP_S:
            has_more = await self._call(partial(writer.forget, int(self._clock()) - self._kept_s))
            self._forgotten_s = -math.inf if has_more else self._clock()

    async def _connect(self) -> "Writer":
        writer = self._writer = self._writer or await self._call(self._open_writer)
        if not self._is_connected:
            if await self._call(partial(writer.take_over, int(self._clock()))):
                self.recorder.repeat_all()
                self._swept_s, self._queues = -math.inf, None
            self._is_connected = True
        return writer

    async def _sweep(self, writer: "Writer") -> None:
        """End what the database takes to exist, and the cluster no longer has."""
        pods, nodes = await self._call(writer.present)
        vanished = list(set(nodes) - {host.node.uid for host in self._view.hosts.values() if host.node})
        for start in range(0, len(pods), _PART):
            vanished += [uid for uid in pods[start : start + _PART] if not self.recorder.will_tell_of(uid)]
            await asyncio.sleep(0)
        if vanished:
            ends: list[PodNote] = []
            if self.look_up is not None:
                named = await self._call(partial(writer.named, vanished[-MISSED_MAX:]))
                ends = await missed_ends(self.look_up, named, int(self._clock()))
            unknown = sorted(set(vanished) - {note.pod.uid for note in ends})
            await self._write(writer, Batch(next(self._numbers), [*ends], 0, unknown, self.recorder.dropped_since_s))
        self._swept_s = self._clock()

    async def _recall(self) -> None:
        since_s = int(self._clock()) - EARLIER_S
        self.earlier = await self._call(lambda: self._open_reader().recent(since_s, EARLIER_MAX))
        self._has_taken_over = True
        log.info("recording jobs", database=str(locate(self._option)))

    async def _write(self, writer: "Writer", batch: Batch) -> None:
        """After a failure the very same batch is sent again, since it may have been committed."""
        self._batch = batch
        await self._call(partial(writer.write, batch))
        self._batch, self._written_s = None, self._clock()

    def _call(self, call: Callable[[], _Result]) -> Awaitable[_Result]:
        self._busy_since_s = self._clock()
        return in_thread(call)

    def _open_writer(self) -> "Writer":
        from moorage.history.writer import Writer  # noqa: PLC0415 - SQLAlchemy would slow the start by 300 ms.

        return Writer(locate(self._option))

    def _open_reader(self) -> "Reader":
        from moorage.history.reader import Reader  # noqa: PLC0415

        self._reader = self._reader or Reader(locate(self._option))
        return self._reader
