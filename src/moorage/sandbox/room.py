"""Whether pods fit on a node.

This is a witness against the scheduler, so on purpose it shares no arithmetic with `moorage.model`.
"""

from collections.abc import Iterable
from decimal import Decimal

from kubernetes.utils.quantity import parse_quantity

from moorage.sandbox.client import Object


def shortages(node: Object, newcomer: Object, residents: Iterable[Object]) -> list[str]:
    """The resources that `newcomer` asks for and that `node` has too little of left. DRA's devices are not judged."""
    pods = [newcomer, *residents]
    allocatable = node["status"].get("allocatable", {})
    mappings = newcomer.get("status", {}).get("extendedResourceClaimStatus", {}).get("requestMappings", ())
    claimed = {mapping["resourceName"] for mapping in mappings}
    return [
        resource
        for resource in sorted(_resources_named(newcomer["spec"]) - claimed)
        if _request(newcomer["spec"], resource)
        and sum(_request(pod["spec"], resource) for pod in pods) > _amount(allocatable, resource)
    ]


def _resources_named(spec: Object) -> set[str]:
    parts = [spec, *spec["containers"], *spec.get("initContainers", ())]
    return {"pods"}.union(spec.get("overhead", ()), *map(_requests, parts))


def _request(spec: Object, resource: str) -> Decimal:
    if resource == "pods":
        return Decimal(1)
    overhead = _amount(spec.get("overhead", {}), resource)
    if resource in _requests(spec):
        return overhead + _amount(_requests(spec), resource)
    sidecars = peak = Decimal(0)
    for container in spec.get("initContainers", ()):
        while_starting = sidecars + _amount(_requests(container), resource)
        peak = max(peak, while_starting)
        if container.get("restartPolicy") == "Always":
            sidecars = while_starting
    return overhead + max(peak, sum((_amount(_requests(each), resource) for each in spec["containers"]), sidecars))


def _requests(part: Object) -> Object:
    requests: Object = part.get("resources", {}).get("requests", {})
    return requests


def _amount(quantities: Object, resource: str) -> Decimal:
    return Decimal(parse_quantity(quantities.get(resource, 0)))  # type: ignore[no-untyped-call]
