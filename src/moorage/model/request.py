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


class Container(Wire, frozen=True):
    name: str = ""
    image: str = ""
    resources: Requirements = Requirements()
    restart_policy: str = ""
    ports: tuple[ContainerPort, ...] = ()

    @property
    def is_sidecar(self) -> bool:
        """Meaningful for an init container: it keeps running beside the regular ones."""
        return self.restart_policy == "Always"


class ContainerStatus(Wire, frozen=True):
    name: str = ""
    resources: Requirements | None = None
    allocated_resources: ResourceList = {}


class SizedSpec(Wire, frozen=True):
    """The part of a pod's spec that decides its size."""

    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    resources: Requirements = Requirements()
    overhead: ResourceList = {}


def effective_request(spec: SizedSpec, statuses: Iterable[ContainerStatus], *, resize_infeasible: bool) -> Resources:
    reported = {status.name: status for status in statuses}

    def running_size(container: Container) -> Counter[str]:
        """During a resize, growth counts at once and shrinkage only when the kubelet has done it."""
        wanted, status = _amounts(container.resources.requests), reported.get(container.name)
        if status is None or status.resources is None:
            return wanted
        held = _amounts(status.resources.requests) | _amounts(status.allocated_resources)
        return held if resize_infeasible else held | wanted

    steady: Counter[str] = Counter()
    start_up: Counter[str] = Counter()
    for container in spec.init_containers:
        if container.is_sidecar:
            steady += running_size(container)
        else:
            start_up |= steady + _amounts(container.resources.requests)
    for container in spec.containers:
        steady += running_size(container)

    total = steady | start_up
    for name, amount in exact(spec.resources.requests).items():
        if name in (CPU, MEMORY) or name.startswith("hugepages-"):
            total[name] = amount
    total.update(exact(spec.overhead))
    total[PODS] = 1000
    return rounded(total)


def _amounts(listed: ResourceList) -> Counter[str]:
    return Counter(exact(listed))
