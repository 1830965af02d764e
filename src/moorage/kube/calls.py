"""The HTTP call for each of the engine's requests. Every write names the UID and version it is meant for."""

from datetime import UTC, datetime
from typing import assert_never

import msgspec

from moorage.engine.commands import Bind, Patch, Read, Request, SetCondition
from moorage.kube.client import Call
from moorage.kube.paths import object_path
from moorage.model.kinds import POD
from moorage.model.meta import Object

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
        case _:
            assert_never(request)


def timestamp(at_s: float, precision: str = "seconds") -> str:
    return datetime.fromtimestamp(at_s, UTC).isoformat(timespec=precision).replace("+00:00", "Z")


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
    status = {"conditions": [condition], **request.failure}
    body = msgspec.json.encode({"metadata": _preconditions(request.pod), "status": status})
    # A plain merge patch would replace the pod's other conditions.
    return Call("PATCH", object_path(POD, request.pod, "status"), body, _STRATEGIC_MERGE_PATCH)


def _preconditions(subject: Object) -> dict[str, str]:
    return {"uid": subject.uid, "resourceVersion": str(subject.version)}
