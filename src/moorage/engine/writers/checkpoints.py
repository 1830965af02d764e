"""Keeping usage in ConfigMaps, so that it outlives the process. `usage/record.py` has the format.

A checkpoint holds all usage up to one second, and a successor charges each running pod from that second on. So nothing
is charged twice, whichever write was the last to land.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import chain
from typing import NamedTuple

from moorage.engine.cache.ledger import Ledger
from moorage.engine.commands import Create, Patch
from moorage.engine.core.account import Account
from moorage.engine.core.action import in_steps
from moorage.engine.core.clock import back_off
from moorage.engine.core.outbox import Outbox
from moorage.engine.events import Outcome, Replied
from moorage.engine.usage import record
from moorage.engine.usage.days import DAY_S, DAYS_KEPT, Used, date_of, day_of, plus
from moorage.engine.usage.fair_share import FairShare
from moorage.engine.usage.record import Checkpoint, UnreadableError
from moorage.model.config_map import ConfigMap
from moorage.model.kinds import CONFIG_MAP
from moorage.model.meta import Object

EVERY_S = 30  # While pods run. A pod's end is written sooner, since nothing else would tell a successor of it.
PAUSE_MIN_S, BYTES_PER_S = 1, 10_000  # Between writes. etcd keeps every version for some minutes.
PAUSE_PER_ROW_S = 0.004  # That keeps checkpoints under 1% of a core.
RETRY_FIRST_S, RETRY_LONGEST_S = 1, 60
FAILURES_TOLERATED = 2


class RecordPlace(NamedTuple):
    name: str = record.DEFAULT_NAME
    namespace: str = ""  # Empty if the record is only read.

    @property
    def names(self) -> tuple[str, ...]:
        return record.names_of(self.name)


class Checkpoints:
    def __init__(self, place: RecordPlace, ledger: Ledger, fair_share: FairShare, outbox: Outbox) -> None:
        self.names = frozenset(place.names)
        self.is_open = False  # All that ran before this process has been charged, so a checkpoint would be whole.
        self.is_restored = False  # What was stored is in memory, or nothing was stored.
        self._place, self._meter, self._predictor, self._fair_share = place, ledger.meter, ledger.predictor, fair_share
        self._outbox, self._clock = outbox, outbox.clock
        self._stored: dict[str, ConfigMap] = {}
        self._unreadable: dict[str, str] = {}  # Why, by name. Those are never written.
        self._archives: dict[str, dict[int, bytes]] = {}
        self._checked: object = None  # The content of the checkpoint that was last written, or found to be readable.
        self._steps: Iterator[None] | None = None
        self._is_writing, self._stopped_s = False, math.inf
        self._as_of_s, self._ends, self._pause_s, self._timer_s = 0.0, 0, 0.0, math.inf
        self._failures, self._failure, self._retry_s = 0, "", 0.0

    @property
    def problems(self) -> list[str]:
        unreadable = [f"ConfigMap {name} {why}, so it is left alone" for name, why in self._unreadable.items()]
        damaged = [f"The stored usage of {date_of(day)} is damaged" for day in sorted(self._meter.damaged_days)]
        return [*unreadable, *damaged, *([self._failure] if self._failures > FAILURES_TOLERATED else ())]

    @property
    def has_work(self) -> bool:
        return self._steps is not None

    # Reading.

    def follow(self, key: str, stored: ConfigMap | None) -> None:
        name = key.rpartition("/")[2]
        known = self._stored.get(name)
        if name not in self.names or (stored and known and stored.uid == known.uid and stored.version < known.version):
            return
        if stored is None:
            self._stored.pop(name, None)
        else:
            self._stored[name] = stored
        if name != self._place.name:
            self._follow_archive(name, stored)
        elif self.is_restored and not self._is_writing:
            self._is_replaceable()

    def restore(self) -> Checkpoint | None:
        """Take in the checkpoint, if that has not been done and it can be read."""
        checkpoint = None if self.is_restored else self._read_checkpoint()
        self.is_restored |= self._place.name not in self._unreadable
        if checkpoint is not None:
            if day_of(checkpoint.as_of_s) not in self._meter.archived_days:
                self._meter.include(day_of(checkpoint.as_of_s), checkpoint.rows)
            self._predictor.restore(checkpoint.run_times)
            self._fair_share.restore(checkpoint.fair_share)
        return checkpoint

    def _is_replaceable(self) -> bool:
        """What is in memory may replace any checkpoint that can be read."""
        name, stored = self._place.name, self._stored.get(self._place.name)
        if name in self._unreadable or (stored and (stored.data, stored.binary_data) != self._checked):
            self._read_checkpoint()
        return name not in self._unreadable

    def _read_checkpoint(self) -> Checkpoint | None:
        name, checkpoint, why = self._place.name, None, ""
        if (stored := self._stored.get(name)) is not None:
            try:
                checkpoint, self._checked = record.read_checkpoint(stored), (stored.data, stored.binary_data)
            except UnreadableError as error:
                why = str(error)
        self._note_unreadable(name, why)
        return checkpoint

    def _follow_archive(self, name: str, stored: ConfigMap | None) -> None:
        self._archives.pop(name, None)
        why = ""
        try:
            if stored is not None:
                self._archives[name] = record.read_archive(stored)
        except UnreadableError as error:
            why = str(error)
        self._note_unreadable(name, why)
        self._meter.set_archived({day: packed for days in self._archives.values() for day, packed in days.items()})

    def _note_unreadable(self, name: str, why: str) -> None:
        if why and self._unreadable.get(name) != why:
            self._outbox.warn("core.scheduler.usage", f"ConfigMap {name} {why}, so it is left alone")
        self._unreadable = {each: text for each, text in (self._unreadable | {name: why}).items() if text}

    # Writing.

    def stop(self) -> None:
        """Write a last checkpoint at once."""
        self._stopped_s = int(self._clock.now_s)

    def advance(self) -> None:
        if self._steps is None and self.is_open and self.is_restored and self._place.namespace and not self._is_writing:
            if (due_s := self._due_s()) <= self._clock.now_s:
                self._steps = self._write_next()
            elif due_s != self._timer_s:
                self._timer_s = due_s
                self._clock.after(min(due_s - self._clock.now_s, DAY_S), self, lambda: None)
        while self._steps is not None:
            if next(self._steps, self) is self:
                self._steps = None
            if self._stopped_s == math.inf:
                break

    def _due_s(self) -> float:
        meter = self._meter
        has_news = meter.ends != self._ends or self._place.name not in self._stored or len(meter.open_days) > 1
        if self._stopped_s != math.inf:
            is_behind = meter.ends != self._ends or (meter.running and self._as_of_s < self._stopped_s)
            return self._retry_s if is_behind else math.inf
        if not (meter.running or (has_news and meter.open_days)):
            return math.inf
        return max(self._as_of_s + max(self._pause_s, PAUSE_MIN_S if has_news else EVERY_S), self._retry_s)

    def _write_next(self) -> Iterator[None]:
        """A day that is over goes to an archive before any checkpoint of a later day may replace it."""
        meter, today = self._meter, day_of(self._clock.now_s)
        if not self._is_replaceable():
            self._retry_s = self._clock.now_s + EVERY_S
            return
        if min((each.since_s for each in meter.running.values()), default=math.inf) < today * DAY_S:
            yield from in_steps(meter.settle_all())
        if (oldest := min(meter.open_days, default=today)) < today:
            yield from self._archive(oldest)
        elif day_of(self._clock.now_s) == today:
            yield from self._write_checkpoint()

    def _write_checkpoint(self) -> Iterator[None]:
        reading, ends, fair_share = self._meter.reading(self._clock.now_s), self._meter.ends, self._fair_share
        today, rows, decayed = day_of(reading.now_s), dict[Account, Used](), list[record.DecayedRow]()

        def gather() -> Iterator[None]:
            for _, account, used in reading.rows(range(today, today + 1)):
                rows[account] = plus(rows[account], used) if account in rows else used
                yield
            for path in list(fair_share.entries):
                for row in fair_share.rows_of(path, reading.now_s):
                    decayed.append(row)
                    yield

        yield from in_steps(gather())
        decayed.sort(key=lambda row: (bool(row[1]), -row[2]))  # Queues, and then the users who have run last.
        parts = {
            record.key_of(today): (yield from record.pack_day(rows)),
            record.FAIR_SHARE: (yield from record.pack_fair_share(sorted(fair_share.queues), decayed)),
            record.RUN_TIMES: (yield from record.pack_run_times(self._predictor.rows())),
        }
        if self._is_replaceable():
            stored, data = self._stored.get(self._place.name), record.checkpoint_data(reading.now_s)
            self._pause_s = max(
                sum(map(len, parts.values())) / BYTES_PER_S, PAUSE_PER_ROW_S * (len(rows) + len(decayed))
            )
            removed = stored.binary_data.keys() - parts.keys() if stored else ()
            self._send(self._place.name, data, parts, removed, (reading.now_s, ends))

    def _archive(self, day: int) -> Iterator[None]:
        self._meter.first_open_day = max(self._meter.first_open_day, day + 1)
        packed = yield from record.pack_day(self._meter.open_days[day])
        first_kept = day_of(self._clock.now_s) - DAYS_KEPT

        def has_room(name: str) -> bool:
            kept = (part for each, part in self._archives.get(name, {}).items() if each >= first_kept)
            return name not in self._unreadable and sum(map(len, kept)) + len(packed) <= record.ARCHIVE_BYTES_MAX

        outdated = (name for name, days in self._archives.items() if min(days, default=first_kept) < first_kept)
        if day in self._meter.archived_days:  # An earlier leader's write has landed meanwhile.
            return
        if name := next(filter(has_room, chain(outdated, self._place.names[1:])), None):
            expired = [record.key_of(each) for each in self._archives.get(name, ()) if each < first_kept]
            self._send(name, {"version": record.VERSION}, {record.key_of(day): packed}, expired, None)
        else:
            self._failed(f"No archive has room for the usage of {date_of(day)}", 0)

    def _send(
        self,
        name: str,
        data: dict[str, str],
        parts: Mapping[str, bytes],
        removed: Iterable[str],
        covers: tuple[int, int] | None,
    ) -> None:
        """`covers` is a checkpoint's time, and how many pods had ended by then."""
        content: dict[str, object] = {"data": data, "binaryData": dict.fromkeys(removed) | dict(parts)}
        request: Create | Patch
        if (stored := self._stored.get(name)) is not None:
            request = Patch(CONFIG_MAP, stored, content)
        else:
            namespace = self._place.namespace
            metadata = {"name": name, "namespace": namespace, "labels": {"app.kubernetes.io/managed-by": "moorage"}}
            manifest = {"apiVersion": "v1", "kind": CONFIG_MAP.name, "metadata": metadata, **content}
            request = Create(Object(namespace, name, "", 0), manifest, CONFIG_MAP)
        self._is_writing = True
        self._outbox.ask(request, partial(self._replied, name, covers))

    def _replied(self, name: str, covers: tuple[int, int] | None, reply: Replied) -> None:
        if reply.outcome is not Outcome.DONE or not isinstance(stored := reply.subject, ConfigMap):
            why = reply.detail
            if reply.outcome is Outcome.MISSING and isinstance(reply.request, Create):
                why = f"namespace {self._place.namespace} does not exist; create it, or name another with --namespace"
            self._failed(f"ConfigMap {name} cannot be written: {why}", reply.retry_after_s)
            return
        self.follow(name, stored)
        self._is_writing, self._failures = False, 0
        if covers is not None:
            (self._as_of_s, self._ends), self._checked = covers, (stored.data, stored.binary_data)

    def _failed(self, why: str, retry_after_s: float) -> None:
        self._is_writing, self._failures, self._failure = False, self._failures + 1, why
        self._retry_s = self._clock.now_s + max(back_off(self._failures, RETRY_FIRST_S, RETRY_LONGEST_S), retry_after_s)
        if self._failures == FAILURES_TOLERATED + 1:
            self._outbox.warn("core.scheduler.usage", f"{why}. Usage is kept in memory meanwhile.")
