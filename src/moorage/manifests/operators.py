"""What operators would make of their custom resources, as plain workloads with a PodGroup where they form a gang."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Annotated, Any, NamedTuple

from msgspec import Meta

from moorage.manifests.documents import Document, Manifest, Route
from moorage.manifests.naming import Naming
from moorage.manifests.spark import SparkApplication, template_of
from moorage.manifests.workloads import declares_gang
from moorage.model.kinds import POD_GROUPS
from moorage.model.meta import Labels, Wire
from moorage.model.pod import APP_ID, POD_GROUP_LABEL, YUNIKORN, named_ids
from moorage.model.pod_groups import Dialect

_PASSED_ON = "moorage/", YUNIKORN  # The prefixes of the labels and annotations that reach the pods.

_Count = Annotated[int, Meta(ge=0, le=100_000)]


class _Role(NamedTuple):
    name: str
    count: int  # type: ignore[assignment]  # Nobody counts the items of this tuple.
    template: Manifest
    route: Route  # To the map that has the template.


class _Parts(NamedTuple):
    roles: list[_Role]
    minimum: int = 0  # Of its gang. Zero if it is none.
    limit_s: int | None = None
    queue: str = ""
    ends: bool = True


class _Marks(Naming, frozen=True):
    annotations: Labels = {}


class _Marked(Wire, frozen=True):
    metadata: _Marks = _Marks()
    spec: dict[str, Any] = {}  # Anything but a map is refused here, where its line is known.


class _Replicas(Wire, frozen=True):
    template: dict[str, Any]
    replicas: _Count = 1
    name: str = ""
    group_name: str = "workers"
    num_of_hosts: Annotated[int, Meta(ge=1, le=1000)] = 1


class _RaySpec(Wire, frozen=True):
    head_group_spec: _Replicas
    worker_group_specs: tuple[_Replicas, ...] = ()


class _RayCluster(Wire, frozen=True):
    spec: _RaySpec


class _RayJobSpec(Wire, frozen=True):
    ray_cluster_spec: _RaySpec
    active_deadline_seconds: int | None = None


class _RayJob(Wire, frozen=True):
    spec: _RayJobSpec


class _JobSetSpec(Wire, frozen=True):
    replicated_jobs: tuple[_Replicas, ...]


class _JobSet(Wire, frozen=True):
    spec: _JobSetSpec


class _JobSpec(Wire, frozen=True):
    template: dict[str, Any]
    parallelism: _Count = 1
    active_deadline_seconds: int | None = None


class _Job(Wire, frozen=True):
    spec: _JobSpec


class _SchedulingPolicy(Wire, frozen=True):
    min_available: _Count | None = None


class _RunPolicy(Wire, frozen=True):
    scheduling_policy: _SchedulingPolicy | None = None
    active_deadline_seconds: int | None = None


class _PyTorchSpec(Wire, frozen=True):
    pytorch_replica_specs: dict[str, _Replicas]
    run_policy: _RunPolicy = _RunPolicy()


class _PyTorchJob(Wire, frozen=True):
    spec: _PyTorchSpec


def is_operated(group: str, kind: str) -> bool:
    return (group, kind) in _READERS


def made_of(group: str, resource: Document) -> Iterator[Document]:
    """Raises `UserError`."""
    marks, parts = resource.read_as(_Marked).metadata, _READERS[group, resource.kind](resource)
    if not (name := marks.name or marks.generate_name.rstrip("-")):
        raise resource.error(f"this {resource.kind} has no metadata.name", "metadata")
    place, has_group = {"namespace": marks.namespace} if marks.namespace else {}, False
    labels, annotations = (
        {key: each[key] for key in each if key.startswith(_PASSED_ON)} for each in (marks.labels, marks.annotations)
    )
    labels |= {f"{YUNIKORN}queue": parts.queue} if parts.queue else {}
    for role in (each for each in parts.roles if each.count):
        own = resource.part("template", role.template, *role.route, "template").read_as(_Marked).metadata
        shown = {"labels": labels | own.labels, "annotations": annotations | own.annotations}
        if not named_ids(shown["labels"], shown["annotations"].get(APP_ID)):
            shown["labels"][APP_ID] = name
        if parts.minimum and not declares_gang(role.template):
            shown["labels"][POD_GROUP_LABEL], has_group = name, True
        spec: Manifest = {"template": deepcopy(role.template) | {"metadata": shown}}
        spec |= {"parallelism": role.count} if parts.ends else {"replicas": role.count}
        spec |= {"activeDeadlineSeconds": parts.limit_s} if parts.limit_s else {}
        kind, metadata = "Job" if parts.ends else "ReplicaSet", place | {"name": f"{name}-{role.name.lower()}"}
        body = {"apiVersion": "batch/v1" if parts.ends else "apps/v1", "kind": kind, "metadata": metadata, "spec": spec}
        yield Document(kind, body, resource.file, _lines_of(resource, role))
    if has_group:
        kind_of_group = POD_GROUPS[Dialect.COSCHEDULING]
        head = {"apiVersion": kind_of_group.api_version, "kind": kind_of_group.name, "metadata": place | {"name": name}}
        yield resource.part(kind_of_group.title, head | {"spec": {"minMember": parts.minimum}})


def _lines_of(resource: Document, role: _Role) -> Callable[[Route], int]:
    """A fault in the workload's spec is put down to the role's place in the file."""
    return lambda route: resource.line_at(
        resource.route + (role.route + route[1:] if route[:1] == ("spec",) else route)
    )


def _spark(resource: Document) -> _Parts:
    spec = resource.read_as(SparkApplication).spec
    with resource.blamed():
        roles = [
            _Role("driver", 1, template_of(spec, spec.driver), ("spec", "driver")),
            _Role("executor", spec.executors, template_of(spec, spec.executor), ("spec", "executor")),
        ]
    return _Parts(roles, _total(roles) * bool(spec.batch_scheduler), queue=spec.batch_scheduler_options.queue)


def _ray(resource: Document, spec: _RaySpec, *route: str) -> _Parts:
    roles = [_Role("head", 1, spec.head_group_spec.template, (*route, "headGroupSpec"))]
    for index, each in enumerate(spec.worker_group_specs):
        count = each.replicas * each.num_of_hosts
        roles.append(_Role(each.group_name, count, each.template, (*route, "workerGroupSpecs", index)))
    is_gang = resource.read_as(_Marked).metadata.labels.get("ray.io/gang-scheduling-enabled", "false") != "false"
    return _Parts(roles, _total(roles) * is_gang)


def _ray_cluster(resource: Document) -> _Parts:
    return _ray(resource, resource.read_as(_RayCluster).spec, "spec")._replace(ends=False)


def _ray_job(resource: Document) -> _Parts:
    spec = resource.read_as(_RayJob).spec
    return _ray(resource, spec.ray_cluster_spec, "spec", "rayClusterSpec")._replace(
        limit_s=spec.active_deadline_seconds
    )


def _job_set(resource: Document) -> _Parts:
    roles, limits_s = [], []
    for index, each in enumerate(resource.read_as(_JobSet).spec.replicated_jobs):
        route: Route = "spec", "replicatedJobs", index, "template"
        job = resource.part("Job", each.template, *route).read_as(_Job).spec
        roles.append(_Role(each.name or str(index), each.replicas * job.parallelism, job.template, (*route, "spec")))
        limits_s.append(job.active_deadline_seconds or 0)
    return _Parts(roles, limit_s=max(limits_s, default=0) if all(limits_s) else None)


def _pytorch(resource: Document) -> _Parts:
    spec = resource.read_as(_PyTorchJob).spec
    replicas, policy = spec.pytorch_replica_specs.items(), spec.run_policy.scheduling_policy
    roles = [
        _Role(name, each.replicas, each.template, ("spec", "pytorchReplicaSpecs", name)) for name, each in replicas
    ]
    return _Parts(
        roles, (policy.min_available or _total(roles)) if policy else 0, spec.run_policy.active_deadline_seconds
    )


def _total(roles: list[_Role]) -> int:
    return sum(role.count for role in roles)


_READERS: dict[tuple[str, str], Callable[[Document], _Parts]] = {
    ("sparkoperator.k8s.io", "SparkApplication"): _spark,
    ("ray.io", "RayCluster"): _ray_cluster,
    ("ray.io", "RayJob"): _ray_job,
    ("jobset.x-k8s.io", "JobSet"): _job_set,
    ("kubeflow.org", "PyTorchJob"): _pytorch,
}
