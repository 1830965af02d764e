"""What controllers would create: a pod from a workload's template, and the claims that a pod brings with it."""

from collections.abc import Iterator, Mapping
from typing import Any

from moorage.manifests.documents import Document, Manifest, Route
from moorage.model.meta import Labels, Metadata, Wire
from moorage.model.pod import POD_GROUP_LABEL, VOLCANO_GROUP, YUNIKORN

_NEW_REVISION = "not-yet-created"  # Controllers label pods with hashes and UIDs, and no running pod shares these.
_TEMPLATE: Route = ("spec", "template")
_REVISION_LABELS = {
    "Deployment": ("pod-template-hash",),
    "ReplicaSet": (),
    "StatefulSet": ("controller-revision-hash",),
    "DaemonSet": ("controller-revision-hash",),
    "Job": ("controller-uid", "batch.kubernetes.io/controller-uid"),
    "CronJob": ("controller-uid", "batch.kubernetes.io/controller-uid"),
}
_GANG_ANNOTATIONS = VOLCANO_GROUP, f"{YUNIKORN}task-groups", f"{YUNIKORN}task-group-name"
WORKLOADS = frozenset(_REVISION_LABELS)
_DAEMONS_TOLERATE = {
    "NoExecute": ("not-ready", "unreachable"),
    "NoSchedule": ("disk-pressure", "memory-pressure", "pid-pressure", "unschedulable"),
}


class _Template(Wire, frozen=True):
    spec: dict[str, Any]
    metadata: Metadata = Metadata()


class _Ordinals(Wire, frozen=True):
    start: int = 0


class _WorkloadSpec(Wire, frozen=True):
    template: _Template
    ordinals: _Ordinals = _Ordinals()
    volume_claim_templates: tuple[_Template, ...] = ()


class _Workload(Wire, frozen=True):
    spec: _WorkloadSpec


class _CronJobSpec(Wire, frozen=True):
    job_template: _Workload


class _CronJob(Wire, frozen=True):
    spec: _CronJobSpec


class _Ephemeral(Wire, frozen=True):
    volume_claim_template: _Template


class _Volume(Wire, frozen=True):
    name: str = ""
    ephemeral: _Ephemeral | None = None


class _DeviceClaim(Wire, frozen=True):
    name: str
    resource_claim_template_name: str = ""


class _PodSpec(Wire, frozen=True):
    host_network: bool = False
    tolerations: tuple[Wire, ...] = ()
    volumes: tuple[_Volume, ...] = ()
    resource_claims: tuple[_DeviceClaim, ...] = ()


class _Pod(Wire, frozen=True):
    spec: _PodSpec = _PodSpec()


class _DeviceTemplate(Wire, frozen=True):
    spec: _Template


class _Size(Wire, frozen=True):
    replicas: int = 1
    parallelism: int = 1
    completions: int | None = None


class _Sized(Wire, frozen=True):
    spec: _Size = _Size()


def job_of(workload: Document) -> Document:
    """The part that says how many pods there are."""
    if workload.kind != "CronJob":
        return workload
    return workload.part("Job", workload.body["spec"]["jobTemplate"], "spec", "jobTemplate")


def declares_gang(pod: Manifest) -> bool:
    """In any dialect. It may be a template."""
    metadata = pod.get("metadata", {})
    labels, annotations = metadata.get("labels") or {}, metadata.get("annotations") or {}
    if any(map(pod.get("spec", {}).get, ("schedulingGroup", "workloadRef"))):
        return True
    return POD_GROUP_LABEL in labels or any(key in annotations for key in _GANG_ANNOTATIONS)


def pods_at_once(workload: Document) -> int:
    workload = job_of(workload)
    size = workload.read_as(_Sized).spec
    return min(size.parallelism, size.completions or size.parallelism) if workload.kind == "Job" else size.replicas


def first_pod(workload: Document, owner: Metadata) -> tuple[Document, list[Document]]:
    """With the claims that a StatefulSet would make for it."""
    kind, name, route = workload.kind, owner.name, _TEMPLATE
    if kind == "CronJob":
        spec, route = workload.read_as(_CronJob).spec.job_template.spec, ("spec", "jobTemplate", *route)
    else:
        spec = workload.read_as(_Workload).spec
    labels: Labels = dict.fromkeys(_REVISION_LABELS[kind], _NEW_REVISION)
    if kind in ("Job", "CronJob"):
        labels |= {"job-name": name, "batch.kubernetes.io/job-name": name}
    elif kind == "StatefulSet":
        name = f"{name}-{spec.ordinals.start}"
        labels |= {"statefulset.kubernetes.io/pod-name": name, "apps.kubernetes.io/pod-index": str(spec.ordinals.start)}
    pod = _made_from(workload, route, "Pod", owner.namespace, name)
    pod.body["metadata"]["labels"] = labels | spec.template.metadata.labels
    if kind == "DaemonSet":
        _tolerate_as_daemon(pod)
    return pod, [_mount(pod, workload, index, each) for index, each in enumerate(spec.volume_claim_templates)]


def ephemeral_claims(pod: Document, owner: Metadata) -> Iterator[Document]:
    for index, volume in enumerate(pod.read_as(_Pod).spec.volumes):
        if volume.ephemeral:
            route = "spec", "volumes", index, "ephemeral", "volumeClaimTemplate"
            claim = _made_from(pod, route, "PersistentVolumeClaim", owner.namespace, f"{owner.name}-{volume.name}")
            yield _owned(claim, owner)


def device_claims(
    pod: Document, owner: Metadata, templates: Mapping[str, Document], notes: list[str]
) -> Iterator[Document]:
    """Also records them in the pod's status, and takes out of its spec those that have no template to go by."""
    spec, statuses = pod.body["spec"], []
    for use in pod.read_as(_Pod).spec.resource_claims:
        if not (wanted := use.resource_claim_template_name):
            continue
        if (template := templates.get(f"{owner.namespace}/{wanted}")) is None:
            notes.append(f"ResourceClaimTemplate {wanted} is not in the files, so its devices were not looked for.")
            spec["resourceClaims"] = [each for each in spec["resourceClaims"] if each["name"] != use.name]
            continue
        template.read_as(_DeviceTemplate)
        name = f"{owner.name}-{use.name}"
        statuses.append({"name": use.name, "resourceClaimName": name})
        yield _owned(_made_from(template, ("spec",), "ResourceClaim", owner.namespace, name), owner)
    if statuses:
        pod.body["status"] = {"resourceClaimStatuses": statuses}


def _made_from(source: Document, route: Route, kind: str, namespace: str, name: str) -> Document:
    template: Any = source.body
    for step in route:
        template = template[step]
    kept = {key: value for key, value in template.get("metadata", {}).items() if key in ("labels", "annotations")}
    body: Manifest = {"metadata": kept | {"namespace": namespace, "name": name}, "spec": template["spec"]}
    return source.part(kind, body, *route)


def _owned(claim: Document, pod: Metadata) -> Document:
    claim.body["metadata"]["ownerReferences"] = [{"kind": "Pod", "name": pod.name, "uid": pod.uid, "controller": True}]
    return claim


def _mount(pod: Document, workload: Document, index: int, template: _Template) -> Document:
    """The claim takes the place of any volume of its name."""
    volume, metadata, spec = template.metadata.name, pod.body["metadata"], pod.body["spec"]
    name = f"{volume}-{metadata['name']}"
    pod.read_as(_Pod)
    others = [each for each in spec.get("volumes", ()) if each.get("name") != volume]
    spec["volumes"] = [*others, {"name": volume, "persistentVolumeClaim": {"claimName": name}}]
    route = "spec", "volumeClaimTemplates", index
    return _made_from(workload, route, "PersistentVolumeClaim", metadata["namespace"], name)


def _tolerate_as_daemon(pod: Document) -> None:
    taints = [(effect, name) for effect, names in _DAEMONS_TOLERATE.items() for name in names]
    if pod.read_as(_Pod).spec.host_network:
        taints.append(("NoSchedule", "network-unavailable"))
    pod.body["spec"].setdefault("tolerations", []).extend(
        {"key": f"node.kubernetes.io/{name}", "operator": "Exists", "effect": effect} for effect, name in taints
    )
