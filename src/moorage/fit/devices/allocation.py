"""From the devices picked for a claim to the allocation that records them."""

from collections.abc import Iterator, Mapping, Sequence
from uuid import NAMESPACE_URL, uuid5

from moorage.fit.devices.matching import Pick
from moorage.model.device_claims import AllocatedDevices, Allocation, DeviceClaim, Result
from moorage.model.devices import DeviceClass, DeviceConfig, Reach
from moorage.model.quantity import written
from moorage.model.selectors import NodeSelector, NodeTerm, Requirement


def allocation_of(
    claim: DeviceClaim, picks: Sequence[Pick], classes: Mapping[str, DeviceClass], node: str
) -> Allocation:
    devices = AllocatedDevices(tuple(map(_result, picks)), tuple(_config(claim, picks, classes)))
    reaches = [node if pick.device.binding.is_to_node else pick.device.reach for pick in picks]
    return Allocation(devices, _common_reach(reaches))


def _result(pick: Pick) -> Result:
    alternative, device = pick.option.alternative, pick.device
    is_share, capacities = device.size.is_shareable and not alternative.admin_access, dict(device.size.capacities)
    return Result(
        alternative.name,
        *device.id[0],
        device.id[1],
        admin_access=alternative.admin_access or None,
        tolerations=alternative.tolerations,
        binding_conditions=device.binding.conditions,
        binding_failure_conditions=device.binding.failure_conditions,
        # A claim's request has a device only once, so this is unique, and a write that is sent again has the same.
        share_id=str(uuid5(NAMESPACE_URL, f"{pick.option.claim.uid}/{alternative.name}/{device}")) if is_share else "",
        consumed_capacity={capacities[name].name: written(each) for name, each in pick.consumed} if is_share else {},
    )


def _config(claim: DeviceClaim, picks: Sequence[Pick], classes: Mapping[str, DeviceClass]) -> Iterator[DeviceConfig]:
    """Drivers let later entries override earlier ones. Those for alternatives that were passed over are left out."""
    chosen = dict.fromkeys(pick.option.alternative for pick in picks)
    for alternative in chosen:
        for config in classes[alternative.device_class].config:
            yield DeviceConfig("FromClass", (alternative.name,), config.opaque)
    for config in claim.config:
        if not config.requests or any(alternative.is_among(config.requests) for alternative in chosen):
            yield DeviceConfig("FromClaim", config.requests, config.opaque)


def _common_reach(reaches: Sequence[Reach]) -> NodeSelector | None:
    if node := next((reach for reach in reaches if isinstance(reach, str)), None):
        return NodeSelector((NodeTerm(match_fields=(Requirement("metadata.name", "In", (node,)),)),))
    # The API server allows a slice's selector just one term, so the intersection is one term as well.
    terms = [term for reach in reaches if isinstance(reach, NodeSelector) for term in reach.node_selector_terms]
    expressions = dict.fromkeys(requirement for term in terms for requirement in term.match_expressions)
    fields = dict.fromkeys(requirement for term in terms for requirement in term.match_fields)
    return NodeSelector((NodeTerm(tuple(expressions), tuple(fields)),)) if terms else None
