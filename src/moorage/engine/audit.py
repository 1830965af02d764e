"""Every total, worked out again from the pods and compared with the books."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import chain

from moorage.engine.engine import Engine
from moorage.engine.record import PLACED, RESTING, WAITING, Record
from moorage.fit.devices.inventory import DeviceGrant
from moorage.fit.storage.inventory import VolumeGrant
from moorage.model.resources import Resources, Tally
from moorage.queues.priorities import NO_PRIORITY
from moorage.queues.tree import Application, Queue, State


class Books(Enum):
    CAPACITY = auto()
    NODES = auto()
    QUEUES = auto()
    APPLICATIONS = auto()
    LINES = auto()


@dataclass(frozen=True, slots=True)
class Mismatch:
    books: Books
    what: str


@dataclass(slots=True)
class _Totals:
    allocated: Tally = field(default_factory=Tally)
    pending: Tally = field(default_factory=Tally)
    priority: int = NO_PRIORITY

    def count(self, record: Record) -> None:
        if record.node:
            self.allocated.add(record.pod.request)
        else:
            self.pending.add(record.pod.request)
            self.priority = max(self.priority, record.pod.priority)


def audit(engine: Engine) -> list[Mismatch]:
    residents = [(record.pod, record.node) for record in engine.records.values() if record.node]
    findings = {
        Books.CAPACITY: _capacity(engine),
        Books.NODES: chain(engine.cluster.audit(residents), _grants(engine)),
        Books.QUEUES: _accounts(engine),
        Books.APPLICATIONS: _applications(engine),
        Books.LINES: _lines(engine),
    }
    return [Mismatch(books, what) for books, found in findings.items() for what in found]


def _capacity(engine: Engine) -> Iterator[str]:
    table, total = engine.cluster.table, Tally()
    for host in table.hosts.values():
        total.add(host.node.allocatable if host.node else Resources())
    if total != table.capacity:
        yield f"the cluster has {table.capacity} booked as capacity, but its nodes offer {total}"


def _grants(engine: Engine) -> Iterator[str]:
    grants = [grant for record in engine.records.values() for grant in record.grants]
    yield from engine.cluster.storage.audit([grant for grant in grants if isinstance(grant, VolumeGrant)])
    device_grants = [grant for grant in grants if isinstance(grant, DeviceGrant)]
    yield from engine.cluster.devices.audit(device_grants, engine.binder.device_writes.marks())


def _accounts(engine: Engine) -> Iterator[str]:
    fresh = defaultdict[Queue | Application, _Totals](_Totals)
    for record in engine.records.values():
        if record.application is not None:
            fresh[record.application].count(record)
            for queue in record.application.queue.lineage:
                fresh[queue].count(record)
    names: dict[Queue | Application, str] = {queue: f"queue {queue.path}" for queue in engine.tree.root.walk()}
    names |= {application: f"application {application.id}" for application in engine.applications.active.values()}
    if fresh.keys() - names.keys():
        yield "some pods are charged to a queue or application that no longer exists"
    for account, name in names.items():
        booked = _Totals(account.allocated, account.pending, account.priorities.highest)
        if booked != fresh[account] or (
            isinstance(account, Queue) and account.demand != sum(booked.pending.named().values())
        ):
            yield f"{name} has {booked} booked, but its pods come to {fresh[account]}"


def _applications(engine: Engine) -> Iterator[str]:
    members = {uid: record.application for uid, record in engine.records.items() if record.application}
    active = engine.applications.active.values()
    if members != {uid: application for application in active for uid in application.pods}:
        yield "the applications' pods are not the pods that belong to them"
    if set(active) != {application for queue in engine.tree.root.walk() for application in queue.applications}:
        yield "the queues' applications are not the active ones"
    for application in active:
        if not application.pods and not (application.state is State.COMPLETING and engine.clock.is_set(application)):
            yield f"application {application.id} has no pods, and nothing will end it"


def _lines(engine: Engine) -> Iterator[str]:
    """No pod is lost: each that is not bound is in line, being bound, or about to return."""
    in_line = {uid: batch for batch in engine.waiting.turns.batches() for uid in batch.pods}
    for uid, record in engine.records.items():
        whereabouts = {
            WAITING: uid in in_line,
            PLACED: uid in engine.binder.attempts,
            RESTING: record.phase is RESTING and engine.clock.is_set(record),
        }
        if any(found != (phase is record.phase) for phase, found in whereabouts.items()):
            yield f"pod {record.pod.key} is {record.phase.name.lower()}, but is not kept where such pods are"
    if (in_line.keys() | engine.binder.attempts.keys()) - engine.records.keys():
        yield "a pod that is gone is still in line or being bound"
    closed = [bucket for bucket in engine.waiting.buckets.values() if not bucket.is_open]
    if len(closed) != len(engine.waiting.sleepers) or not all(bucket.by_leaf for bucket in closed):
        yield "the sleeping shapes are not those of the sleeping pods"
