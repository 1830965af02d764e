"""A pod as a request or an allocation. Each function gives None for a pod that has ceased to be one."""

from moorage.engine.view import PodView, View
from moorage.model.refusal import Reason
from moorage.web.public_ids import PublicIds
from moorage.web.rest.fields import Document, unless_empty
from moorage.web.units import nanoseconds, wire_amounts


def is_allocated(info: PodView) -> bool:
    return bool(info.node) and not info.is_nominated


def request(view: View, ids: PublicIds, info: PodView) -> Document | None:
    if not info.is_asking or info.application is None:
        return None
    pod, refusal = info.pod, info.refusal
    attempts = refusal and [{"message": refusal.message, "lastOccurrence": nanoseconds(view.now_s), "count": 1}]
    return _own(ids, info) | unless_empty(
        requiredNodeId=pod.constraints.required_node,
        schedulingAttempted=refusal is not None,
        triggeredPreemption=info.is_preemptor,
        triggeredScaleUp=pod.condition is not None and pod.condition.reason == Reason.UNSCHEDULABLE,
        allocationLog=attempts,
    )


def allocation(view: View, ids: PublicIds, info: PodView) -> Document | None:
    if not is_allocated(info) or info.application is None:
        return None
    allocated_ns = nanoseconds(info.bound_s)  # Zero until the binding has been confirmed.
    return _own(ids, info) | unless_empty(
        nodeId=info.node,
        allocationTime=allocated_ns,
        allocationDelay=max(allocated_ns - nanoseconds(info.pod.created_s), 0),
        placeholderUsed=info.is_swapped and not info.membership.is_placeholder,
        preempted=info in view.victims,
    )


def foreign_allocation(info: PodView) -> Document | None:
    if not is_allocated(info):
        return None
    pod = info.pod
    is_static = pod.constraints.lifelong and not pod.constraints.required_node
    return _common(info, {"foreign": "static" if is_static else "default"}) | unless_empty(
        nodeId=info.node, allocationTime=nanoseconds(pod.scheduled_s or pod.created_s), preemptable=not is_static
    )


def _own(ids: PublicIds, info: PodView) -> Document:
    pod, owner = info.pod, info.payer
    return _common(info, {}) | unless_empty(
        applicationId=ids.of(owner),
        originator=pod.uid == owner.originator,
        requestTime=nanoseconds(pod.created_s),
        taskGroupName=pod.annotations.task_group_name,
        placeholder=info.membership.is_placeholder,
    )


def _common(info: PodView, tags: dict[str, str]) -> Document:
    pod = info.pod
    tags["creationTime"] = str(pod.created_s)
    tags["kubernetes.io/meta/namespace"], tags["kubernetes.io/meta/podName"] = pod.namespace, pod.name
    for key, value in pod.labels.items():
        tags[f"kubernetes.io/label/{key}"] = value
    return {
        "allocationKey": pod.uid,
        "allocationTags": tags,
        "resource": wire_amounts(info.request.named()),
        "priority": str(pod.priority),
    }
