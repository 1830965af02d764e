"""Every total, worked out again from the pods and compared with the books."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from itertools import chain, compress

from moorage.engine.engine import Engine
from moorage.engine.record import APPLYING, FORMING, PLACED, RESTING, WAITING, Record, total_request
from moorage.engine.waiting import Behind
from moorage.fit.devices.inventory import DeviceGrant
from moorage.fit.storage.inventory import VolumeGrant
from moorage.model.kinds import NODE
from moorage.model.resources import Resources, Tally, sum_of
from moorage.queues.allowance import Allowance, Usage
from moorage.queues.application import Application, State
from moorage.queues.priorities import NO_PRIORITY


class Books(Enum):
    CAPACITY = auto()
    NODES = auto()
    QUEUES = auto()
    APPLICATIONS = auto()
    LINES = auto()
    ROLL = auto()
    SIGNS = auto()
    RESERVATIONS = auto()


@dataclass(frozen=True, slots=True)
class Mismatch:
    books: Books
    what: str


def audit(engine: Engine) -> list[Mismatch]:
    residents = [(record.pod, record.node) for record in engine.records.values() if record.node]
    findings = {
        Books.CAPACITY: _capacity(engine),
        Books.NODES: chain(engine.cluster.audit(residents), _grants(engine), _promises(engine)),
        Books.QUEUES: _accounts(engine),
        Books.APPLICATIONS: chain(_applications(engine), _gangs(engine)),
        Books.LINES: _lines(engine),
        Books.ROLL: _roll(engine),
        Books.SIGNS: _signs(engine),
        Books.RESERVATIONS: _reservations(engine),
    }
    return [Mismatch(books, what) for books, found in findings.items() for what in found]


def _capacity(engine: Engine) -> Iterator[str]:
    table, total = engine.cluster.table, Tally()
    total.add(table.claimable)
    for host in table.hosts.values():
        total.add(host.node.allocatable if host.node else Resources())
    if total != table.capacity:
        yield f"the cluster has {table.capacity} booked as capacity, but its nodes offer {total}"


def _roll(engine: Engine) -> Iterator[str]:
    in_table = {name for name, host in engine.cluster.table.hosts.items() if host.node}
    for name in sorted(in_table ^ set(engine.keys_of(NODE))):
        yield f"node {name} is {'gone, and still' if name in in_table else 'there, but not'} in the node table"


def _signs(engine: Engine) -> Iterator[str]:
    tallies = {f"node {name}": (host.used,) for name, host in engine.cluster.table.hosts.items()}
    for holder, each in (tallies | {queue.holder: queue.tallies for queue in engine.tree.root.walk()}).items():
        if any(amount < 0 for tally in each for amount in tally.named().values()):
            yield f"{holder} uses less than nothing"


def _reservations(engine: Engine) -> Iterator[str]:
    for uid, (pod, node) in engine.cluster.reservations.by_owner.items():
        if uid not in engine.records or engine.records[uid].phase is not WAITING:
            yield f"node {node} is reserved for pod {pod.key}, which is not waiting"


def _grants(engine: Engine) -> Iterator[str]:
    grants = [grant for record in engine.records.values() for grant in record.grants]
    yield from engine.cluster.storage.audit([grant for grant in grants if isinstance(grant, VolumeGrant)])
    device_grants = [grant for grant in grants if isinstance(grant, DeviceGrant)]
    yield from engine.cluster.devices.audit(device_grants, engine.binder.device_writes.marks())


def _accounts(engine: Engine) -> Iterator[str]:
    """Each application against its pods, and then each queue, user and group against its applications."""
    fresh, reserves = defaultdict[Allowance, Allowance](Allowance), defaultdict[object, list[Resources]](list)
    for holder, amounts in (gang.reserve for gang in engine.placer.gangs):
        reserves[holder].append(amounts)
    for application in engine.applications.active.values():
        records = [engine.records[uid] for uid in application.pods if uid in engine.records]
        yield from _application_totals(application, records, reserves[application])
        for allowance in application.allowances:
            fresh[allowance].include(application)
            fresh[allowance].running += not application.needs_slot_of(allowance)
    queues = list(engine.tree.root.walk())
    for allowance in {*queues, *fresh}:
        booked, counted = ((each.tallies, each.running) for each in (allowance, fresh[allowance]))
        if booked != counted:
            yield f"{allowance.holder} has {booked} booked as resources and slots, but its applications hold {counted}"
    for queue in queues:
        demands = [sum(each.pending.named().values()) for each in queue.applications]
        priorities = [each.priorities.highest for each in queue.applications]
        demand = sum(demands) + sum(child.demand for child in queue.children.values())
        highest = max([NO_PRIORITY, *priorities, *(child.priority for child in queue.children.values())])
        if (queue.demand, queue.priorities.highest) != (demand, highest):
            yield f"{queue.holder} has a demand or a priority that its pending pods do not"


def _application_totals(application: Application, records: list[Record], reserves: list[Resources]) -> Iterator[str]:
    usage, pending, highest = Usage(), Tally(), NO_PRIORITY
    for amounts in reserves:
        usage.allocated.add(amounts)
        usage.promised.add(amounts)
    for record in records:
        counts_in = record.node, record.is_promised, record.leaving, record.is_asking
        request = total_request([record])
        charges = zip((*usage.tallies, pending), (request, request, record.refund, request), strict=True)
        for tally, amounts in compress(charges, counts_in):
            tally.add(amounts)
        highest = max(highest, record.pod.priority) if record.is_asking else highest
    booked = application.tallies, application.pending, application.priorities.highest
    if booked != (counted := (usage.tallies, pending, highest)):
        yield f"application {application.id} has {booked} booked, but its pods come to {counted}"


def _gangs(engine: Engine) -> Iterator[str]:
    if sum_of(gang.expected for gang in engine.placer.gangs) != engine.ledger.expected.total():
        yield "the room that is kept for pods to come is not what the PodGroups expect"
    members = {uid: record.gang for uid, record in engine.records.items() if record.gang}
    if members != {uid: gang for gang in engine.placer.gangs for uid in gang.members}:
        yield "the gangs' members are not the pods that belong to them"
    yield from (
        f"{gang.title} has miscounted its members" for gang in engine.placer.gangs if not gang.is_filed_rightly()
    )


def _promises(engine: Engine) -> Iterator[str]:
    for what, by_node in (("is_promised", engine.ledger.promised_on), ("leaving", engine.ledger.leaving_from)):
        booked = {record: node for node, records in by_node.items() for record in records}
        if booked != {record: record.node for record in engine.records.values() if getattr(record, what)}:
            yield "the nodes' promises and departures are not those of the pods"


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
    turns = engine.waiting.turns
    in_line = {uid for each in turns.applications() for batch in turns.batches_of(each) for uid in batch.pods}
    for uid, record in engine.records.items():
        whereabouts = {
            APPLYING: uid in engine.admissions.applicant_of and not record.node,
            WAITING: uid in in_line,
            PLACED: uid in engine.binder.attempts,
            FORMING: record.phase is FORMING and record.gang is not None,
            RESTING: record.phase is RESTING and engine.clock.is_set(record),
        }
        if any(found != (phase is record.phase) for phase, found in whereabouts.items()):
            yield f"pod {record.pod.key} is {record.phase.name.lower()}, but is not kept where such pods are"
    if (in_line | engine.binder.attempts.keys()) - engine.records.keys():
        yield "a pod that is gone is still in line or being bound"
    closed = [bucket for bucket in engine.waiting.buckets.values() if not bucket.is_open]
    woken_by_changes = sum(not isinstance(bucket.key, Behind) for bucket in closed)
    if woken_by_changes != len(engine.waiting.sleepers) or not all(bucket.by_leaf for bucket in closed):
        yield "the sleeping shapes are not those of the sleeping pods"
