"""A model of the API server: objects, versions, preconditions and watches."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, NamedTuple

from moorage.engine.commands import Bind, Patch, Read, Request, SetCondition
from moorage.engine.events import Changed, Deleted, Outcome, Replied
from moorage.model.kinds import KINDS, POD, Kind
from moorage.model.meta import Object
from moorage.simulator.timeline import Timeline

Manifest = dict[str, Any]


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
        kind = KINDS[manifest["kind"]]
        created = datetime.fromtimestamp(int(self._timeline.now_s), UTC).isoformat()
        metadata = {"uid": f"uid-{self._version}", "creationTimestamp": created}
        if kind.namespaced:
            metadata["namespace"] = "default"
        return self._store(kind, merged({"metadata": metadata}, manifest))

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
        kind, asked = (request.kind, request.subject) if isinstance(request, Read | Patch) else (POD, request.pod)
        stored = self.objects[kind].get(asked.key)
        if stored is None:
            return Replied(request, Outcome.MISSING, detail="not found")
        if isinstance(request, Read):
            return Replied(request, Outcome.DONE, stored.view)
        if (stored.view.uid, stored.view.version) != (asked.uid, asked.version):
            return Replied(request, Outcome.CONFLICT, detail="the object has been modified")
        if isinstance(request, Patch):
            return Replied(request, Outcome.DONE, self.patch(kind, asked.key, request.changes))
        if isinstance(request, SetCondition):
            why = {"reason": request.condition.reason, "message": request.condition.message}
            condition = {"type": "PodScheduled", "status": "False", "lastProbeTime": int(request.at_s), **why}
            status = {"conditions": [condition], **request.failure}
            return Replied(request, Outcome.DONE, self.patch(POD, asked.key, {"status": status}))
        return self._bind(request)

    def _bind(self, request: Bind) -> Replied:
        pod = request.pod
        if pod.node or pod.deleting or pod.gated:
            return Replied(request, Outcome.CONFLICT, detail="the pod is bound, gated or being deleted")
        self.patch(POD, pod.key, {"spec": {"nodeName": request.node}, "status": {"conditions": None}})
        return Replied(request, Outcome.DONE)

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


def merged(original: Manifest, patch: Manifest) -> Manifest:
    """A JSON merge patch, applied to a copy."""
    result = dict(original)
    for name, value in patch.items():
        if value is None:
            result.pop(name, None)
        else:
            result[name] = merged(original.get(name, {}), value) if isinstance(value, dict) else value
    return result
