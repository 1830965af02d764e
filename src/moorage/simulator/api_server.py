"""A model of the API server: objects, versions, preconditions and watches."""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

from moorage.engine.commands import Bind, Create, Delete, MarkPreempted, Patch, Read, Request, SetCondition
from moorage.engine.events import Changed, Deleted, Outcome, Replied
from moorage.model.kinds import KINDS, POD, PRIORITY_CLASS, Kind, kind_of
from moorage.model.meta import Object, timestamp
from moorage.model.pod import PREEMPTED, Pod
from moorage.simulator.timeline import Timeline

Manifest = dict[str, Any]

_GRACE_S = 30


class Stored(NamedTuple):
    manifest: Manifest  # Never changed in place.
    view: Object


class ApiServer:
    def __init__(self, timeline: Timeline) -> None:
        self.objects: dict[Kind, dict[str, Stored]] = {kind: {} for kind in KINDS.values()}  # By key.
        self.watchers: list[Callable[[Changed | Deleted], None]] = []
        self._timeline = timeline
        self._version = 0

    def create(self, manifest: Manifest) -> Object:
        kind = kind_of(manifest.get("apiVersion", ""), manifest["kind"]) or KINDS[manifest["kind"]]
        metadata = {"uid": self._next_uid, "creationTimestamp": timestamp(self._timeline.now_s)}
        if kind.namespaced:
            metadata["namespace"] = "default"
        return self._store(kind, merged({"metadata": metadata}, self._ranked(manifest) if kind is POD else manifest))

    def patch(self, kind: Kind, key: str, changes: Manifest) -> Object:
        stored = self.objects[kind][key]
        changed = merged(stored.manifest, changes)
        # As on the real server, a write that changes nothing does not advance the version.
        return stored.view if changed == stored.manifest else self._store(kind, changed)

    def delete(self, kind: Kind, key: str) -> None:
        self._notify(Deleted(kind, self.objects[kind].pop(key).view))

    def views(self, kind: Kind) -> list[Object]:
        return [stored.view for stored in self.objects[kind].values()]

    def serve(self, request: Request) -> Replied:
        if isinstance(request, Create):
            return self._create_once(request)
        kind, asked = (request.kind, request.subject) if isinstance(request, (Read, Patch)) else (POD, request.pod)
        stored = self.objects[kind].get(asked.key)
        if stored is None:
            return Replied(request, Outcome.MISSING, detail="not found")
        if isinstance(request, Read):
            return Replied(request, Outcome.DONE, stored.view)
        return _objection(request, asked, stored.view) or Replied(request, Outcome.DONE, self._write(request))

    def delete_gracefully(self, key: str) -> None:
        """Delete a pod as a client does. If it has containers to stop, its removal is left to a kubelet."""
        manifest, view = self.objects[POD][key]
        pod, grace_s = cast("Pod", view), manifest.get("spec", {}).get("terminationGracePeriodSeconds", _GRACE_S)
        if not pod.node or pod.finished or not grace_s:
            self.delete(POD, key)
        elif not pod.deleting:
            self.patch(POD, key, {"metadata": {"deletionTimestamp": timestamp(self._timeline.now_s + grace_s)}})

    @property
    def _next_uid(self) -> str:
        return f"uid-{self._version}"

    def _create_once(self, request: Create) -> Replied:
        if request.subject.key in self.objects[request.kind]:
            return Replied(request, Outcome.CONFLICT, detail=f"the {request.kind.name.lower()} already exists")
        return Replied(request, Outcome.DONE, self.create(request.manifest))

    def _write(self, request: Patch | SetCondition | Bind | MarkPreempted | Delete) -> Object | None:
        match request:
            case Patch():
                return self.patch(request.kind, request.subject.key, request.changes)
            case SetCondition(pod, condition):
                why = {"reason": condition.reason, "message": condition.message, "lastProbeTime": int(request.at_s)}
                status = self._status_with(pod, {"type": "PodScheduled", "status": "False", **why})
                status |= {"nominatedNodeName": request.nominated_node or None, **request.failure}
                return self.patch(POD, pod.key, {"status": status})
            case Bind(pod, node):
                since = {"lastTransitionTime": timestamp(self._timeline.now_s)}
                status = self._status_with(pod, {"type": "PodScheduled", "status": "True", **since})
                self.patch(POD, pod.key, {"spec": {"nodeName": node}, "status": status})
            case MarkPreempted(pod, message, at_s):
                why = {"reason": PREEMPTED, "message": message, "lastTransitionTime": timestamp(at_s)}
                status = self._status_with(pod, {"type": "DisruptionTarget", "status": "True", **why})
                self.patch(POD, pod.key, {"status": status})
            case Delete(pod):
                self.delete_gracefully(pod.key)
        return None

    def _status_with(self, pod: Pod, condition: Manifest) -> Manifest:
        present = self.objects[POD][pod.key].manifest.get("status", {}).get("conditions", ())
        by_type = {each["type"]: each for each in (*present, condition)}
        return {"conditions": list(by_type.values())}

    def _ranked(self, pod: Manifest) -> Manifest:
        """With what admission takes from its priority class."""
        named = self.objects[PRIORITY_CLASS].get(pod.get("spec", {}).get("priorityClassName", ""))
        if named is None:
            return pod
        rank = {"priority": named.manifest.get("value"), "preemptionPolicy": named.manifest.get("preemptionPolicy")}
        return pod | {"spec": merged({}, rank) | pod["spec"]}

    def _store(self, kind: Kind, manifest: Manifest) -> Object:
        self._version += 1
        manifest = merged(manifest, {"metadata": {"resourceVersion": str(self._version)}})
        view = kind.convert(manifest)
        self.objects[kind][view.key] = Stored(manifest, view)
        self._notify(Changed(kind, view))
        return view

    def _notify(self, event: Changed | Deleted) -> None:
        for watcher in self.watchers:
            watcher(event)


def _objection(request: Request, asked: Object, present: Object) -> Replied | None:
    is_namesake = present.uid != asked.uid
    if isinstance(request, MarkPreempted):  # A patch without a version gets as far as validation.
        return Replied(request, Outcome.REFUSED, detail="metadata.uid: field is immutable") if is_namesake else None
    if is_namesake or (present.version != asked.version and not isinstance(request, Delete)):
        return Replied(request, Outcome.CONFLICT, detail="the object has been modified")
    if isinstance(request, Bind) and (request.pod.node or request.pod.deleting or request.pod.gated):
        return Replied(request, Outcome.CONFLICT, detail="the pod is bound, gated or being deleted")
    return None


def merged(original: Manifest, patch: Manifest) -> Manifest:
    """A JSON merge patch, applied to a copy."""
    result = dict(original)
    for name, value in patch.items():
        if value is None:
            result.pop(name, None)
        else:
            result[name] = merged(original.get(name, {}), value) if isinstance(value, dict) else value
    return result
