"""Queues and applications as YuniKorn's REST API spells them."""

from collections.abc import Iterable, Mapping

from moorage.engine.engine import Engine
from moorage.engine.record import Record
from moorage.model.quantity import AMOUNT_MAX
from moorage.model.resources import CPU
from moorage.queues.tree import Application, Queue, State

PARTITION = "default"

Document = dict[str, object]


def queue(engine: Engine, shown: Queue, *, subtree: bool) -> Document:
    capacity, in_use = engine.cluster.table.capacity.named(), engine.tree.root.allocated
    maximum = capacity if shown.parent is None else {}
    children = [shown.children[name] for name in sorted(shown.children)]
    always = {
        "queuename": shown.path,
        "partition": "",
        "isLeaf": shown.is_leaf,
        "isManaged": not shown.is_dynamic,
        "currentPriority": shown.priorities.highest,
        "prioritySorting": True,
        "isPriorityFence": False,
        "preemptionEnabled": False,
        "isPreemptionFence": False,
    }
    return always | _unless_empty(
        status="Active",
        parent=shown.parent and shown.parent.path,
        maxResource=_resources(maximum),
        allocatedResource=_resources(shown.allocated.named()),
        pendingResource=_resources(shown.pending.named()),
        headroom=_resources({name: amount - in_use[name] for name, amount in capacity.items()}),
        absUsedCapacity=_resources(
            {n: 100 * used // maximum[n] for n, used in shown.allocated.named().items() if n in maximum}
        ),
        children=[queue(engine, child, subtree=True) for child in children] if subtree else None,
        childNames=[child.path for child in children],
        runningApps=sum(each.state is State.RUNNING for below in shown.walk() for each in below.applications),
        sortingPolicy="fifo" if shown.is_leaf else "fair",
    )


def public_ids(applications: Iterable[Application]) -> dict[Application, str]:
    """Clients take ids to be unique. Where namespaces share one, the oldest application keeps it."""
    owners: dict[str, Application] = {}
    for each in sorted(applications, key=lambda each: (each.submitted_s, each.namespace, each.id)):
        public_id = each.id
        while public_id in owners:  # The longer form can be taken too.
            public_id += f".{each.namespace}"
        owners[public_id] = each
    return {each: public_id for public_id, each in owners.items()}


def application(engine: Engine, shown: Application, public_id: str) -> Document:
    records = [engine.records[uid] for uid in shown.pods]
    always = {"applicationID": public_id, "partition": PARTITION, "queueName": shown.queue.path, "resourceHistory": {}}
    return always | _unless_empty(
        applicationState=shown.state,
        user=shown.user,
        groups=shown.groups,
        usedResource=_resources(shown.allocated.named()),
        maxUsedResource=_resources(shown.peak),
        pendingResource=_resources(shown.pending.named()),
        submissionTime=_nanoseconds(shown.submitted_s),
        startTime=int((shown.started_s or 0) * 1000),
        finishedTime=shown.state is State.COMPLETED and _nanoseconds(shown.state_log[-1][0]),
        requests=[_pod(record, shown, public_id) for record in records if not record.node],
        allocations=[_pod(record, shown, public_id) for record in records if record.node],
        stateLog=[{"time": _nanoseconds(at_s), "applicationState": state} for at_s, state in shown.state_log],
        maxRequestPriority=shown.priorities.highest,
    )


def _pod(record: Record, owner: Application, public_id: str) -> Document:
    pod = record.pod
    tags = {
        "creationTime": str(pod.created_s),
        "kubernetes.io/meta/namespace": pod.namespace,
        "kubernetes.io/meta/podName": pod.name,
    }
    return _unless_empty(
        allocationKey=pod.uid,
        allocationTags=tags | {f"kubernetes.io/label/{key}": value for key, value in pod.labels.items()},
        resource=_resources(pod.request.named()),
        priority=str(pod.priority),
        applicationId=public_id,
        originator=pod.uid == owner.originator,
        requestTime=_nanoseconds(pod.created_s),
        nodeId=record.node,
        schedulingAttempted=record.refusal is not None,
        allocationLog=record.refusal and [{"message": record.refusal.message}],
    )


def _resources(amounts: Mapping[str, int]) -> dict[str, int]:
    """Clients decode these into 64 bits, and a sum of absurd requests can need more."""
    return {
        "vcore" if name == CPU else name: max(-AMOUNT_MAX, min(amount, AMOUNT_MAX)) for name, amount in amounts.items()
    }


def _nanoseconds(seconds: float) -> int:
    return round(seconds * 10**6) * 1000


def _unless_empty(**fields: object) -> Document:
    return {name: value for name, value in fields.items() if value}
