"""A pod as a request or an allocation. Each function gives None for a pod that has ceased to be one."""

from moorage.engine.engine import Engine
from moorage.engine.record import Record
from moorage.model.refusal import Reason
from moorage.web.public_ids import PublicIds
from moorage.web.rest.fields import Document, unless_empty
from moorage.web.units import nanoseconds, wire_amounts


def is_allocated(record: Record) -> bool:
    return bool(record.node) and not record.is_promised


def request(engine: Engine, ids: PublicIds, record: Record) -> Document | None:
    if not record.is_asking or record.application is None:
        return None
    pod, refusal = record.pod, record.refusal
    attempts = refusal and [{"message": refusal.message, "lastOccurrence": nanoseconds(engine.clock.now_s), "count": 1}]
    return _own(ids, record) | unless_empty(
        requiredNodeId=pod.constraints.required_node,
        schedulingAttempted=refusal is not None,
        triggeredPreemption=record.is_nominated,
        triggeredScaleUp=pod.condition is not None and pod.condition.reason == Reason.UNSCHEDULABLE,
        allocationLog=attempts,
    )


def allocation(engine: Engine, ids: PublicIds, record: Record) -> Document | None:
    if not is_allocated(record) or record.application is None:
        return None
    allocated_ns = nanoseconds(record.bound_s)  # Zero until the binding has been confirmed.
    return _own(ids, record) | unless_empty(
        nodeId=record.node,
        allocationTime=allocated_ns,
        allocationDelay=max(allocated_ns - nanoseconds(record.pod.created_s), 0),
        placeholderUsed=record.is_swapped and not record.part.is_placeholder,
        preempted=record in engine.removals.victims,
    )


def foreign_allocation(record: Record) -> Document | None:
    if not is_allocated(record):
        return None
    pod = record.pod
    is_static = pod.constraints.lifelong and not pod.constraints.required_node
    return _common(record, {"foreign": "static" if is_static else "default"}) | unless_empty(
        nodeId=record.node, allocationTime=nanoseconds(pod.scheduled_s or pod.created_s), preemptable=not is_static
    )


def _own(ids: PublicIds, record: Record) -> Document:
    pod, owner = record.pod, record.payer
    return _common(record, {}) | unless_empty(
        applicationId=ids.of(owner),
        originator=pod.uid == owner.originator,
        requestTime=nanoseconds(pod.created_s),
        taskGroupName=pod.annotations.task_group_name,
        placeholder=record.part.is_placeholder,
    )


def _common(record: Record, tags: dict[str, str]) -> Document:
    pod = record.pod
    tags["creationTime"] = str(pod.created_s)
    tags["kubernetes.io/meta/namespace"], tags["kubernetes.io/meta/podName"] = pod.namespace, pod.name
    for key, value in pod.labels.items():
        tags[f"kubernetes.io/label/{key}"] = value
    return {
        "allocationKey": pod.uid,
        "allocationTags": tags,
        "resource": wire_amounts(record.request.named()),
        "priority": str(pod.priority),
    }
