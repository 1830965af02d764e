"""The room that a pod takes on its node, by Kubernetes' effective-request rule."""

from collections import Counter
from collections.abc import Iterable

from msgspec import field

from moorage.model.meta import Wire
from moorage.model.resources import CPU, MEMORY, PODS, ResourceList, Resources, exact, rounded


class Requirements(Wire, frozen=True):
    requests: ResourceList = {}


class ContainerPort(Wire, frozen=True):
    host_port: int = 0
    protocol: str = ""
    host_ip: str = field(default="", name="hostIP")


class _RestartRule(Wire, frozen=True):
    action: str = ""


class _Mount(Wire, frozen=True, omit_defaults=True):
    bind_mount_options: tuple[str, ...] = ()


class Container(Wire, frozen=True):
    name: str = ""
    image: str = ""
    resources: Requirements = Requirements()
    restart_policy: str = ""
    ports: tuple[ContainerPort, ...] = ()
    restart_policy_rules: tuple[_RestartRule, ...] = ()
    volume_mounts: tuple[_Mount, ...] = ()

    @property
    def is_sidecar(self) -> bool:
        """Meaningful for an init container: it keeps running beside the regular ones."""
        return self.restart_policy == "Always"


class Held(Wire, frozen=True):
    """What the kubelet reports for a container, or for a whole pod."""

    resources: Requirements | None = None
    allocated_resources: ResourceList = {}


class ContainerStatus(Held, frozen=True):
    name: str = ""


class SizedSpec(Wire, frozen=True):
    """The part of a pod's spec that decides its size."""

    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    resources: Requirements = Requirements()
    overhead: ResourceList = {}


def effective_request(
    spec: SizedSpec, statuses: Iterable[ContainerStatus], whole: Held | None = None, *, resize_infeasible: bool
) -> Resources:
    reported = {status.name: status for status in statuses}

    def running_size(asked: Requirements, status: Held | None) -> Counter[str]:
        """During a resize, growth counts at once and shrinkage only when the kubelet has done it."""
        wanted = _amounts(asked.requests)
        if status is None or status.resources is None:
            return wanted
        held = _amounts(status.resources.requests) | _amounts(status.allocated_resources)
        return held if resize_infeasible else held | wanted

    steady: Counter[str] = Counter()
    start_up: Counter[str] = Counter()
    for container in spec.init_containers:
        if container.is_sidecar:
            steady += running_size(container.resources, reported.get(container.name))
        else:
            start_up |= steady + _amounts(container.resources.requests)
    for container in spec.containers:
        steady += running_size(container.resources, reported.get(container.name))

    total = steady | start_up
    if any(map(_is_pod_level, spec.resources.requests)):
        for name, amount in running_size(spec.resources, whole).items():
            if _is_pod_level(name):
                total[name] = amount
    total.update(exact(spec.overhead))
    total[PODS] = 1000
    return rounded(total)


def _is_pod_level(resource: str) -> bool:
    return resource in (CPU, MEMORY) or resource.startswith("hugepages-")


def _amounts(listed: ResourceList) -> Counter[str]:
    return Counter(exact(listed))
