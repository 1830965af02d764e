"""The model API server, with short cuts for what happens to each of a million pods."""

from collections.abc import Iterable, Iterator
from typing import cast

from msgspec import to_builtins
from msgspec.structs import replace

from moorage.engine.commands import Bind, Delete, MarkPreempted, Patch, SetCondition
from moorage.engine.events import Changed
from moorage.model.kinds import DEVICE_CLAIM, POD, Kind
from moorage.model.meta import Object, timestamp
from moorage.model.pod import Pod
from moorage.simulator.api_server import ApiServer, Manifest, Stored, merged


class QuickServer(ApiServer):
    """It changes a pod's view beside its manifest, which spares a round trip through JSON."""

    def replicate(self, template: Manifest, names: Iterable[str]) -> Iterator[Pod]:
        """Create a pod of each name, and tell the watchers only after the caller has seen it."""
        metadata = {"creationTimestamp": timestamp(self._timeline.now_s)} | template["metadata"]
        template, first, pods = self._ranked(template), None, self.objects[POD]
        for name in names:
            uid = metadata.get("uid") or self._next_uid
            self._version += 1
            own = {"name": name, "uid": uid, "resourceVersion": str(self._version)}
            manifest = template | {"metadata": metadata | own}
            if first is None or first.constraints.claims or first.constraints.device_claims:  # Those name their pod.
                pod = first = cast("Pod", POD.convert(manifest))
            else:
                pod = replace(first, name=name, uid=uid, version=self._version)
            pods[pod.key] = Stored(manifest, pod)
            yield pod
            self._notify(Changed(POD, pod))

    def succeed(self, key: str) -> None:
        """End a pod, and remove it."""
        self._version += 1
        pod = cast("Pod", self.objects[POD][key].view)
        if pod.group is not None:  # The engine would otherwise have to ask how it ended.
            self._notify(Changed(POD, replace(pod, finished=True, version=self._version)))
        self.delete(POD, key)

    def delete(self, kind: Kind, key: str) -> None:
        view = self.objects[kind][key].view
        super().delete(kind, key)
        for use in view.constraints.device_claims if isinstance(view, Pod) else ():
            self._release(use.key, view.uid)
        if isinstance(view, Pod) and view.extended_claim:
            self._release(f"{view.namespace}/{view.extended_claim}", view.uid)

    def delete_gracefully(self, key: str) -> None:
        """Containers stop as soon as they are told to."""
        self.delete(POD, key)

    def _write(self, request: Patch | SetCondition | Bind | MarkPreempted | Delete) -> Object | None:
        if not isinstance(request, Bind):
            if not isinstance(request, Patch):
                self._write_out(request.pod.key)
            elif request.kind is POD:
                self._write_out(request.subject.key)
            return super()._write(request)
        # More than one version on, so that the engine need not take in the reply's pod as well as the watch's.
        self._version += 2
        key, now_s = request.pod.key, int(self._timeline.now_s)
        manifest, before = self.objects[POD][key]
        pod = replace(cast("Pod", before), node=request.node, condition=None, scheduled_s=now_s, version=self._version)
        self.objects[POD][key] = Stored(manifest, pod)
        self._notify(Changed(POD, pod))
        return None

    def _release(self, claim: str, pod_uid: str) -> None:
        """As Kubernetes' claim controller does. The devices are freed with the last reservation."""
        stored = self.objects[DEVICE_CLAIM].get(claim)
        consumers = stored.manifest.get("status", {}).get("reservedFor") if stored else None
        kept = [each for each in to_builtins(consumers or ()) if each.get("uid") != pod_uid]
        if consumers and len(kept) < len(consumers):
            status = {"reservedFor": kept} if kept else dict.fromkeys(("reservedFor", "allocation", "devices"))
            self.patch(DEVICE_CLAIM, claim, {"status": status})

    def _write_out(self, key: str) -> None:
        """A binding is at first only in the view. Any other write starts from the manifest, so that needs it too."""
        manifest, view = self.objects[POD][key]
        pod = cast("Pod", view)
        if pod.node and not manifest.get("spec", {}).get("nodeName"):
            condition = {"type": "PodScheduled", "status": "True", "lastTransitionTime": timestamp(pod.scheduled_s)}
            changes = {"spec": {"nodeName": pod.node}, "status": self._status_with(pod, condition)}
            self.objects[POD][key] = Stored(merged(manifest, changes), pod)
