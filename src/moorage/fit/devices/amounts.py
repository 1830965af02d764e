"""Claimed devices as amounts of named resources, which is how quotas count them."""

from collections import Counter
from functools import reduce
from operator import or_

from moorage.fit.devices.inventory import DeviceInventory
from moorage.fit.devices.offer import Offer
from moorage.model.device_claims import Alternative, DeviceClaim
from moorage.model.resources import Resources, resources

# The names under which the same vendors' device plugins offer the devices, so that one quota covers both ways.
_WELL_KNOWN = {
    "gpu.nvidia.com": "nvidia.com/gpu",
    "gpu.amd.com": "amd.com/gpu",
    "tpu.google.com": "google.com/tpu",
    "neuron.aws.com": "aws.amazon.com/neuron",
    "gaudi.intel.com": "habana.ai/gaudi",
}


def amounts_of(inventory: DeviceInventory, claim: DeviceClaim) -> Resources:
    """What the claim has been allocated or, until then, the most that any node could give it."""
    if claim.allocation is None:
        each_at_most = (
            reduce(or_, (_at_most(inventory, one) for one in each), Counter[str]()) for each in claim.requests
        )
        return resources(sum(each_at_most, Counter[str]()))
    classes = {one.name: one.device_class for request in claim.requests for one in request}
    taken = (result for result in claim.allocation.devices.results if not result.admin_access)
    return resources(Counter(_name(inventory, classes.get(each.request, each.driver), each.driver) for each in taken))


def supply_of(inventory: DeviceInventory, device_class: str) -> Counter[str]:
    """How many devices of the class the cluster has, by the name that they count under."""
    supply, offer = Counter[str](), _offer(inventory, device_class, ())
    for driver, count in offer.by_driver.items() if offer else ():
        supply[_name(inventory, device_class, driver)] += count
    return supply


def _at_most(inventory: DeviceInventory, wanted: Alternative) -> Counter[str]:
    if wanted.admin_access:
        return Counter()
    count = wanted.count
    if count is None:
        count = offer.matching.most() if (offer := _offer(inventory, wanted.device_class, wanted.selectors)) else 0
    # A vendor's class is named after its driver. Nothing else is known while a node pool is scaled to zero.
    names = supply_of(inventory, wanted.device_class) or [_name(inventory, wanted.device_class, wanted.device_class)]
    return Counter(dict.fromkeys(names, count))


def _name(inventory: DeviceInventory, device_class: str, driver: str) -> str:
    known = inventory.classes.get(device_class)
    chosen = known.extended_resource if known else ""
    return chosen or _WELL_KNOWN.get(driver) or f"deviceclass.resource.kubernetes.io/{device_class}"


def _offer(inventory: DeviceInventory, device_class: str, selectors: tuple[str, ...]) -> Offer | None:
    """None where the search would refuse the claim anyway. It also refuses while the offer is not complete."""
    known = inventory.classes.get(device_class)
    offer = inventory.offers.get(known, selectors) if known else None
    return None if offer is None or offer.error else offer
