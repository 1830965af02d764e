"""The HTTP call for each of the engine's requests. Every write names the UID that it is meant for."""

from typing import assert_never

import msgspec

from moorage.engine.commands import Bind, Create, Delete, MarkPreempted, Patch, Read, Request, SetCondition
from moorage.kube.http import Call
from moorage.kube.paths import collection_path, object_path
from moorage.model.kinds import POD
from moorage.model.meta import Object, timestamp
from moorage.model.pod import PREEMPTED

MERGE_PATCH = "application/merge-patch+json"
_STRATEGIC_MERGE_PATCH = "application/strategic-merge-patch+json"


def call_for(request: Request) -> Call:
    match request:
        case Bind():
            return _bind(request)
        case Read():
            return Call("GET", object_path(request.kind, request.subject))
        case Patch():
            return _patch(request)
        case SetCondition():
            return _set_condition(request)
        case Create():
            path = collection_path(request.kind, request.subject.namespace)
            return Call("POST", path, msgspec.json.encode(request.manifest))
        case Delete():
            options = {"preconditions": {"uid": request.pod.uid}}
            return Call("DELETE", object_path(POD, request.pod), msgspec.json.encode(options))
        case MarkPreempted():
            return _mark_preempted(request)
        case _:
            assert_never(request)


def _bind(request: Bind) -> Call:
    binding = {
        "apiVersion": "v1",
        "kind": "Binding",
        "metadata": {"name": request.pod.name, **_preconditions(request.pod)},
        "target": {"kind": "Node", "name": request.node},
    }
    return Call("POST", object_path(POD, request.pod, "binding"), msgspec.json.encode(binding))


def _patch(request: Patch) -> Call:
    changed = request.changes.get("metadata")
    metadata = (changed if isinstance(changed, dict) else {}) | _preconditions(request.subject)
    body = msgspec.json.encode(request.changes | {"metadata": metadata})
    return Call("PATCH", object_path(request.kind, request.subject, request.subresource), body, MERGE_PATCH)


def _set_condition(request: SetCondition) -> Call:
    condition = {
        "type": "PodScheduled",
        "status": "False",
        "reason": request.condition.reason,
        "message": request.condition.message,
        "lastProbeTime": timestamp(request.at_s),
    }
    if request.pod.condition is None:
        condition["lastTransitionTime"] = condition["lastProbeTime"]
    status: dict[str, object] = {"conditions": [condition], **request.failure}
    if request.nominated_node != request.pod.nominated_node:
        status["nominatedNodeName"] = request.nominated_node or None
    return _patch_status(request.pod, _preconditions(request.pod), status)


def _mark_preempted(request: MarkPreempted) -> Call:
    condition = {
        "type": "DisruptionTarget",
        "status": "True",
        "reason": PREEMPTED,
        "message": request.message,
        "lastTransitionTime": timestamp(request.at_s),  # Without it the disruption controller resets the condition.
    }
    # A running pod's version moves with every report of its kubelet.
    return _patch_status(request.pod, {"uid": request.pod.uid}, {"conditions": [condition]})


def _patch_status(pod: Object, preconditions: dict[str, str], status: dict[str, object]) -> Call:
    body = msgspec.json.encode({"metadata": preconditions, "status": status})
    # A plain merge patch would replace the pod's other conditions.
    return Call("PATCH", object_path(POD, pod, "status"), body, _STRATEGIC_MERGE_PATCH)


def _preconditions(subject: Object) -> dict[str, str]:
    return {"uid": subject.uid, "resourceVersion": str(subject.version)}
