"""What the API server, its admission plugins and the kubelet would add to a manifest that was written by hand.

Each function first reads the fields that it needs through a type, so a wrong one is reported before it is touched.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from moorage.manifests.documents import Document, Manifest
from moorage.model.constraints import Toleration
from moorage.model.kinds import POD
from moorage.model.meta import Labels, Metadata, Wire
from moorage.model.quantity import QuantityError, thousandths
from moorage.model.resources import PODS, ResourceList

KUBELET_PODS_MAX = 110
_BUILT_IN_PRIORITIES = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}


class _Resources(Wire, frozen=True):
    requests: ResourceList = {}
    limits: ResourceList = {}


class _Port(Wire, frozen=True):
    container_port: int = 0


class _Container(Wire, frozen=True):
    resources: _Resources = _Resources()
    ports: tuple[_Port, ...] = ()


class _PodSpec(Wire, frozen=True):
    containers: tuple[_Container, ...]
    init_containers: tuple[_Container, ...] = ()
    resources: _Resources = _Resources()
    host_network: bool = False
    runtime_class_name: str = ""
    priority_class_name: str = ""


class _Pod(Wire, frozen=True):
    spec: _PodSpec


class _Term(Wire, frozen=True):
    match_label_keys: tuple[str, ...] = ()
    mismatch_label_keys: tuple[str, ...] = ()


class _Overhead(Wire, frozen=True):
    pod_fixed: ResourceList = {}


class _Scheduling(Wire, frozen=True):
    node_selector: Labels = {}
    tolerations: tuple[Toleration, ...] = ()


class _RuntimeClass(Wire, frozen=True):
    overhead: _Overhead = _Overhead()
    scheduling: _Scheduling = _Scheduling()


class PriorityClass(Wire, frozen=True):
    value: int = 0
    global_default: bool = False
    preemption_policy: str = ""


class _Status(Wire, frozen=True):
    capacity: ResourceList = {}
    allocatable: ResourceList = {}


class _WithStatus(Wire, frozen=True):
    status: _Status = _Status()


def complete_pod(
    pod: Document, runtime_classes: Mapping[str, Document], priorities: Mapping[str, PriorityClass], notes: list[str]
) -> None:
    with pod.blamed():
        POD.convert(pod.body)
    given, spec = pod.read_as(_Pod).spec, pod.body["spec"]
    containers = [*spec["containers"], *spec.get("initContainers", ())]
    with pod.blamed():
        _request_the_limits(spec, containers)
    for port in (port for each in containers for port in each.get("ports", ())) if given.host_network else ():
        port["hostPort"] = port.get("hostPort") or port.get("containerPort", 0)
    for term in _affinity_terms(pod):
        _fold_label_keys(term, pod.body["metadata"].get("labels", {}))
    _apply_priority_class(spec, priorities, notes)
    if name := given.runtime_class_name:
        if name in runtime_classes:
            _apply_runtime_class(pod, runtime_classes[name])
        else:
            notes.append(f"RuntimeClass {name} is not in the files, so its overhead and node selector were left out.")


def _apply_priority_class(spec: Manifest, priorities: Mapping[str, PriorityClass], notes: list[str]) -> None:
    name = spec.get("priorityClassName", "")
    if name not in priorities and "priority" not in spec:
        notes.append(f"PriorityClass {name} is not in the files, so the priority is 0.")
    named = priorities.get(name, PriorityClass())
    spec.setdefault("priority", named.value)
    if named.preemption_policy:
        spec.setdefault("preemptionPolicy", named.preemption_policy)


def priorities_of(classes: Mapping[str, Document]) -> dict[str, PriorityClass]:
    """By name. The empty name has the class of a pod that names none."""
    read = {name: document.read_as(PriorityClass) for name, document in classes.items()}
    defaults = (each for each in read.values() if each.global_default)
    built_in = {name: PriorityClass(value) for name, value in _BUILT_IN_PRIORITIES.items()}
    return {"": min(defaults, key=lambda each: each.value, default=PriorityClass()), **built_in, **read}


def complete_node(node: Document, metadata: Metadata) -> None:
    status = node.read_as(_WithStatus).status
    with node.blamed():
        _check(status.capacity, status.allocatable)
    allocatable = {PODS: KUBELET_PODS_MAX} | status.capacity | status.allocatable
    node.body.setdefault("status", {})["allocatable"] = allocatable
    node.body["metadata"]["labels"] = {"kubernetes.io/hostname": metadata.name} | metadata.labels


def complete_volume(volume: Document, _metadata: Metadata) -> None:
    volume.read_as(_WithStatus)
    volume.body.setdefault("status", {}).setdefault("phase", "Available")


def complete_namespace(namespace: Document, metadata: Metadata) -> None:
    namespace.body["metadata"]["labels"] = metadata.labels | namespace_labels(metadata.name)


def namespace_labels(name: str) -> Labels:
    return {"kubernetes.io/metadata.name": name}


def _request_the_limits(spec: Manifest, containers: list[Manifest]) -> None:
    """A limit of the whole pod stands in only for what none of its containers asks for."""
    asked: set[str] = set()
    for holder in (*containers, spec):
        resources = holder.setdefault("resources", {})
        limits, requests = resources.get("limits", {}), resources.get("requests", {})
        _check(limits, requests)
        resources["requests"] = {k: v for k, v in limits.items() if holder is not spec or k not in asked} | requests
        asked.update(resources["requests"])


def _check(*lists: ResourceList) -> None:
    for quantity in (quantity for listed in lists for quantity in listed.values()):
        if thousandths(quantity) < 0:
            raise QuantityError(str(quantity))


def _affinity_terms(pod: Document) -> Iterator[Document]:
    affinity: Any = pod.body["spec"].get("affinity", {})
    for side in ("podAffinity", "podAntiAffinity"):
        for strength, inner in (("required", ()), ("preferred", ("podAffinityTerm",))):
            key = f"{strength}DuringSchedulingIgnoredDuringExecution"
            for index, entry in enumerate(affinity.get(side, {}).get(key, ())):
                term = entry.get(inner[0], {}) if inner else entry
                yield pod.part("term", term, "spec", "affinity", side, key, index, *inner)


def _fold_label_keys(term: Document, labels: Labels) -> None:
    keys = term.read_as(_Term)
    if "labelSelector" not in term.body:
        return
    expressions = term.body["labelSelector"].setdefault("matchExpressions", [])
    for operator, listed in (("In", keys.match_label_keys), ("NotIn", keys.mismatch_label_keys)):
        for key in listed:
            # The server refuses a key that is in the selector too. So this is a copy of a pod that it has folded.
            if key in labels and not any(each["key"] == key for each in expressions):
                expressions.append({"key": key, "operator": operator, "values": [labels[key]]})


def _apply_runtime_class(pod: Document, document: Document) -> None:
    runtime, spec = document.read_as(_RuntimeClass), pod.body["spec"]
    with document.blamed():
        _check(runtime.overhead.pod_fixed)
    selector = spec.setdefault("nodeSelector", {})
    for key, value in runtime.scheduling.node_selector.items():
        if selector.setdefault(key, value) != value:
            complaint = f"the pod's RuntimeClass needs {key}={value}, so the API server would refuse it"
            raise pod.error(complaint, "spec", "nodeSelector", key)
    spec.setdefault("overhead", runtime.overhead.pod_fixed)
    spec.setdefault("tolerations", []).extend(document.body.get("scheduling", {}).get("tolerations", ()))
