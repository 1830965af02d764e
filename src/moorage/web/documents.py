"""Queues and applications as YuniKorn's REST API spells them."""

from collections.abc import Iterable, Mapping

from moorage.config.queues.schema import ApplicationSort, PreemptionPolicy, PriorityPolicy, Template
from moorage.engine.engine import Engine
from moorage.engine.history import Rejection
from moorage.engine.record import Record
from moorage.model.quantity import AMOUNT_MAX
from moorage.model.resources import CPU, sum_of
from moorage.queues.application import Application, PlaceholderCount, State
from moorage.queues.queue import Queue

PARTITION = "default"

Document = dict[str, object]


def queue(engine: Engine, shown: Queue, *, subtree: bool) -> Document:
    capacity, spec, properties = engine.cluster.table.capacity.named(), shown.spec, shown.spec.properties
    maximum, allocated = shown.maximum if shown.parent else capacity, shown.in_use
    children = [shown.children[name] for name in sorted(shown.children)]
    always = {
        "queuename": shown.path,
        "partition": "",
        "isLeaf": shown.is_leaf,
        "isManaged": not shown.is_dynamic,
        "currentPriority": shown.priority,
        "prioritySorting": properties.priority_first,
        "isPriorityFence": properties.priority_policy is PriorityPolicy.FENCE,
        "preemptionEnabled": properties.preemption_policy is not PreemptionPolicy.DISABLED,
        "isPreemptionFence": properties.preemption_policy is PreemptionPolicy.FENCE,
    }
    return always | _unless_empty(
        status="Draining" if shown.is_draining else "Active",
        parent=shown.parent and shown.parent.path,
        maxResource=_resources(maximum),
        guaranteedResource=_resources(spec.guaranteed),
        allocatedResource=_resources(allocated),
        pendingResource=_resources(shown.pending.named()),
        preemptingResource=_resources(_preempting(engine, shown)),
        headroom=_resources(_headroom(shown, capacity)),
        absUsedCapacity=_resources(
            {name: 100 * used // maximum[name] for name, used in allocated.items() if maximum.get(name)}
        ),
        properties=properties.shown,
        template=spec.template and _template(spec.template),
        children=[queue(engine, child, subtree=True) for child in children] if subtree else None,
        childNames=[child.path for child in children],
        maxRunningApps=shown.max_applications,
        runningApps=shown.running,
        sortingPolicy=properties.application_sort if shown.is_leaf else ApplicationSort.FAIR,
        priorityOffset=properties.priority_offset,
        preemptionDelay=_duration(properties.preemption_delay_s),
        quotaPreemptionDelay=_duration(properties.quota_preemption_delay_s),
    )


def _preempting(engine: Engine, shown: Queue) -> dict[str, int]:
    return sum_of(each.pod.request for each in engine.removals.victims if shown in each.leaf.lineage).named()


def _headroom(shown: Queue, capacity: dict[str, int]) -> dict[str, int]:
    headroom: dict[str, int] = {}
    for each in shown.lineage:
        for name, limit in (each.maximum if each.parent else capacity).items():
            left = limit - each.allocated[name]
            headroom[name] = min(left, headroom.get(name, left))
    return headroom


def _template(template: Template) -> Document:
    return _unless_empty(
        maxApplications=template.max_applications,
        maxResource=_resources(template.maximum),
        guaranteedResource=_resources(template.guaranteed),
        properties=template.properties.shown,
    )


def rejection(shown: Rejection) -> Document:
    always = {"applicationID": shown.id, "partition": PARTITION, "queueName": "", "resourceHistory": {}}
    return always | _unless_empty(
        applicationState="Rejected",
        user=shown.user,
        groups=shown.groups or (shown.user,),
        submissionTime=_nanoseconds(shown.submitted_s),
        finishedTime=_nanoseconds(shown.rejected_s),
        rejectedMessage=shown.why,
        stateLog=[{"time": _nanoseconds(shown.rejected_s), "applicationState": "Rejected"}],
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
    started = [record for record in records if record.node and not record.is_promised]
    reservations = [uid for uid in shown.pods if uid in engine.cluster.reservations.by_owner]
    always = {"applicationID": public_id, "partition": PARTITION, "queueName": shown.queue.path, "resourceHistory": {}}
    return always | _unless_empty(
        applicationState=shown.state,
        user=shown.user,
        groups=shown.groups,
        usedResource=_resources(sum_of(each.pod.request for each in started if not each.part.is_placeholder).named()),
        maxUsedResource=_resources(shown.peak),
        pendingResource=_resources(shown.pending.named()),
        submissionTime=_nanoseconds(shown.submitted_s),
        startTime=int((shown.started_s or 0) * 1000),
        finishedTime=shown.state in (State.COMPLETED, State.FAILED) and _nanoseconds(shown.state_log[-1][0]),
        requests=[_pod(engine, record, public_id) for record in records if record.is_asking],
        allocations=[_pod(engine, record, public_id) for record in started],
        placeholderData=[_placeholders(each) for each in shown.placeholders],
        stateLog=[{"time": _nanoseconds(at_s), "applicationState": state} for at_s, state in shown.state_log],
        hasReserved=bool(reservations),
        reservations=reservations,
        maxRequestPriority=shown.priorities.highest,
    )


def _placeholders(shown: PlaceholderCount) -> Document:
    return _unless_empty(
        taskGroupName=shown.task_group,
        count=shown.seen,
        minResource=_resources(shown.request.named()),
        replaced=shown.replaced,
        timedout=shown.timed_out,
    )


def _pod(engine: Engine, record: Record, public_id: str) -> Document:
    pod, owner = record.pod, record.payer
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
        taskGroupName=pod.annotations.task_group_name,
        placeholder=record.part.is_placeholder,
        preempted=record in engine.removals.victims,
        triggeredPreemption=record.is_nominated,
        nodeId=not record.is_promised and record.node,
        requiredNodeId=record.is_pending and pod.constraints.required_node,
        schedulingAttempted=record.refusal is not None,
        allocationLog=record.refusal and [{"message": record.refusal.message}],
    )


def _resources(amounts: Mapping[str, int]) -> dict[str, int]:
    """Clients decode these into 64 bits, and a sum of absurd requests can need more."""
    return {
        "vcore" if name == CPU else name: max(-AMOUNT_MAX, min(amount, AMOUNT_MAX)) for name, amount in amounts.items()
    }


def _duration(seconds: float) -> str:
    """As Go writes one."""
    if 0 < seconds < 1:
        return f"{seconds * 1000:g}ms"
    hours, minutes = divmod(int(seconds // 60), 60)
    return f"{hours}h" * (hours > 0) + f"{minutes}m" * (seconds >= 60) + f"{seconds % 60:g}s"


def _nanoseconds(seconds: float) -> int:
    return round(seconds * 10**6) * 1000


def _unless_empty(**fields: object) -> Document:
    return {name: value for name, value in fields.items() if value}
