"""A pod's extended resources, and the ResourceClaim that stands for them on a node where DRA provides them."""

from collections.abc import Iterator, Mapping
from hashlib import sha256
from typing import NamedTuple

from moorage.model.meta import Object, Value, Wire
from moorage.model.quantity import shortened, units
from moorage.model.request import SizedSpec

EXTENDED_CLAIM = "resource.kubernetes.io/extended-resource-claim"  # The annotation of such a claim.
IMPLICIT_PREFIX = "deviceclass.resource.kubernetes.io/"  # With a class's name, it is a resource too.

_POD_NAME_MAX = 200  # Of a claim's 253 characters.


class ExtendedRequest(Value, frozen=True):
    """Of one container, for one resource."""

    container: str
    resource: str
    count: int
    lasts: bool  # Otherwise it is an init container, which has ended when the next one starts.


class RequestMapping(Wire, frozen=True):
    container_name: str = ""
    resource_name: str = ""
    request_name: str = ""


class ExtendedClaimStatus(Wire, frozen=True):
    """Tells the kubelet which container gets which of the claim's devices."""

    resource_claim_name: str = ""
    request_mappings: tuple[RequestMapping, ...] = ()


class ExtendedClaim(NamedTuple):
    requests: dict[str, tuple[str, int]]  # By name: the class, and how many.
    status: ExtendedClaimStatus


def extended_requests(spec: SizedSpec) -> tuple[ExtendedRequest, ...]:
    """In the order in which the containers start."""
    containers = [(each, each.is_sidecar) for each in spec.init_containers] + [(each, True) for each in spec.containers]
    return tuple(
        ExtendedRequest(container.name, name, count, lasts)
        for container, lasts in containers
        for name, quantity in sorted(container.resources.requests.items())
        if "/" in name and (count := units(shortened(quantity))) > 0
    )


def extended_claim(pod: Object, wanted: tuple[ExtendedRequest, ...], classes: Mapping[str, str]) -> ExtendedClaim:
    """For the resources in `classes`. Its name follows from the pod and the requests, so it is never made twice."""
    requests, mappings = dict[str, tuple[str, int]](), list[RequestMapping]()
    for number, (resource, device_class) in enumerate(sorted(classes.items())):
        own = [each for each in wanted if each.resource == resource]
        for container, name, count in _shared_out(own, f"resource-{number}"):
            requests[name] = device_class, max(count, requests.get(name, ("", 0))[1])
            mappings.append(RequestMapping(container, resource, name))
    digest = sha256(repr((pod.uid, requests)).encode()).hexdigest()[:8]
    name = f"{pod.name[:_POD_NAME_MAX].rstrip('.')}-extended-resources-{digest}"
    return ExtendedClaim(requests, ExtendedClaimStatus(name, tuple(mappings)))


def _shared_out(wanted: list[ExtendedRequest], prefix: str) -> Iterator[tuple[str, str, int]]:
    """Each container's requests. An init container borrows those of later containers, and has one for the rest."""
    for index, each in enumerate(wanted):
        missing = each.count
        for later in range(index, len(wanted)):
            if missing > 0 and wanted[later].lasts:
                missing -= wanted[later].count
                yield each.container, f"{prefix}-container-{later}", wanted[later].count
        if missing > 0:
            yield each.container, f"{prefix}-init", missing
