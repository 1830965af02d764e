"""Every total, worked out again from the pods and compared with the books."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from itertools import chain, compress

from moorage.engine.core.pod_info import APPLYING, ASSUMED, BACKOFF, FORMING, WAITING, PodInfo, total_request
from moorage.engine.engine import Engine
from moorage.engine.pending.reasons import BehindPlan, Held, OverQuota, QuotaKept
from moorage.fit.devices.inventory import DeviceGrant
from moorage.fit.storage.inventory import VolumeGrant
from moorage.model.kinds import NODE
from moorage.model.resources import Resources, Tally, sum_of
from moorage.queues.application import Application, State
from moorage.queues.priorities import NO_PRIORITY
from moorage.queues.quota import Quota, Usage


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
    residents = [(info.pod, info.node) for info in engine.pods.values() if info.node]
    findings = {
        Books.CAPACITY: _capacity(engine),
        Books.NODES: chain(engine.cluster.audit(residents), _grants(engine), _nominations(engine)),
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
    for plan in engine.planning.every_plan():
        for info, node in plan.placements.items():
            if info.phase is not WAITING and info not in engine.pending.departed:
                yield f"node {node} is reserved for pod {info.pod.key}, which is not waiting"


def _grants(engine: Engine) -> Iterator[str]:
    grants = [grant for info in engine.pods.values() for grant in info.grants]
    yield from engine.cluster.storage.audit([grant for grant in grants if isinstance(grant, VolumeGrant)])
    device_grants = [grant for grant in grants if isinstance(grant, DeviceGrant)]
    yield from engine.cluster.devices.audit(device_grants, engine.binder.device_writes.marks())


def _accounts(engine: Engine) -> Iterator[str]:
    """Each application against its pods, and then each queue, user and group against its applications."""
    fresh, reserves = defaultdict[Quota, Quota](Quota), defaultdict[object, list[Resources]](list)
    for holder, amounts in (gang.reserve for gang in engine.gangs):
        reserves[holder].append(amounts)
    for application in engine.applications.active.values():
        infos = [engine.pods[uid] for uid in application.pods if uid in engine.pods]
        yield from _application_totals(application, infos, reserves[application])
        for quota in application.quotas:
            fresh[quota].include(application)
            fresh[quota].running += not application.needs_slot_of(quota)
    queues = list(engine.tree.root.walk())
    for quota in {*queues, *fresh}:
        booked, counted = ((each.tallies, each.running) for each in (quota, fresh[quota]))
        if booked != counted:
            yield f"{quota.holder} has {booked} booked as resources and slots, but its applications hold {counted}"
    for queue in queues:
        demands = [sum(each.pending.named().values()) for each in queue.applications]
        priorities = [each.priorities.highest for each in queue.applications]
        demand = sum(demands) + sum(child.demand for child in queue.children.values())
        highest = max([NO_PRIORITY, *priorities, *(child.priority for child in queue.children.values())])
        if (queue.demand, queue.priorities.highest) != (demand, highest):
            yield f"{queue.holder} has a demand or a priority that its pending pods do not"


def _application_totals(application: Application, infos: list[PodInfo], reserves: list[Resources]) -> Iterator[str]:
    usage, pending, highest = Usage(), Tally(), NO_PRIORITY
    for amounts in reserves:
        usage.allocated.add(amounts)
        usage.nominated.add(amounts)
    for info in infos:
        counts_in = info.node, info.is_nominated, info.leaving, info.is_asking
        request = total_request([info])
        charges = zip((*usage.tallies, pending), (request, request, info.refund, request), strict=True)
        for tally, amounts in compress(charges, counts_in):
            tally.add(amounts)
        highest = max(highest, info.pod.priority) if info.is_asking else highest
    booked = application.tallies, application.pending, application.priorities.highest
    if booked != (counted := (usage.tallies, pending, highest)):
        yield f"application {application.id} has {booked} booked, but its pods come to {counted}"


def _gangs(engine: Engine) -> Iterator[str]:
    kept = sum_of(each.total() for each in engine.min_resources.by_pool.values())
    if sum_of(gang.expected for gang in engine.gangs) != kept:
        yield "the room that is kept for pods to come is not what the PodGroups expect"
    members = {uid: info.gang for uid, info in engine.pods.items() if info.gang}
    if members != {uid: gang for gang in engine.gangs for uid in gang.members}:
        yield "the gangs' members are not the pods that belong to them"
    yield from (f"{gang.title} has miscounted its members" for gang in engine.gangs if not gang.is_filed_rightly())


def _nominations(engine: Engine) -> Iterator[str]:
    for what, by_node in (("is_nominated", engine.ledger.nominated_on), ("leaving", engine.ledger.leaving_from)):
        booked = {info: node for node, infos in by_node.items() for info in infos}
        if booked != {info: info.node for info in engine.pods.values() if getattr(info, what)}:
            yield "the nodes' nominations and departures are not those of the pods"


def _applications(engine: Engine) -> Iterator[str]:
    members = {uid: info.application for uid, info in engine.pods.items() if info.application}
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
    line = engine.pending.line
    in_line = {uid for each in line.applications() for batch in line.batches_of(each) for uid in batch.pods}
    for uid, info in engine.pods.items():
        whereabouts = {
            APPLYING: uid in engine.admissions.applicant_of and not info.node,
            WAITING: uid in in_line,
            ASSUMED: uid in engine.binder.attempts,
            FORMING: info.phase is FORMING and info.gang is not None,
            BACKOFF: info.phase is BACKOFF and engine.clock.is_set(info),
        }
        if any(found != (phase is info.phase) for phase, found in whereabouts.items()):
            yield f"pod {info.pod.key} is {info.phase.name.lower()}, but is not kept where such pods are"
    if (in_line | engine.binder.attempts.keys()) - engine.pods.keys():
        yield "a pod that is gone is still in line or being bound"
    closed = [pool for pool in engine.pending.pools.values() if not pool.is_open]
    refused = sum(not isinstance(pool.reason, BehindPlan | Held | OverQuota | QuotaKept) for pool in closed)
    if refused != len(engine.pending.hints) or not all(pool.by_leaf for pool in closed):
        yield "the queueing hints are not those of the parked pods"
