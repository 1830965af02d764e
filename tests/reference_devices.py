"""Device allocation by brute force, from the objects alone. CEL is replaced by a table of known expressions."""

from itertools import combinations, product

from moorage.model.kinds import DEVICE_CLAIM, DEVICE_CLASS, DEVICE_SLICE
from tests.device_manifests import ATTRIBUTES, CAPACITY, DRIVER, OF_THE_DRIVER


def _model(device):
    return device.attributes[f"{DRIVER}/model"].string


SELECTORS = {
    OF_THE_DRIVER: lambda device: device.driver == DRIVER,
    f'{ATTRIBUTES}.model == "a"': lambda device: _model(device) == "a",
    f'cel.bind(own, {ATTRIBUTES}, own.model != "a")': lambda device: _model(device) != "a",
    f"has({ATTRIBUTES}.numa)": lambda device: f"{DRIVER}/numa" in device.attributes,
    f'{CAPACITY}.memory.isGreaterThan(quantity("20Gi"))': (
        lambda device: device.capacity[f"{DRIVER}/memory"] > 20 * 2**30 * 1000
    ),
}


def can_allocate(facts, pod, reaches):
    """`reaches` says whether a node's name, a node selector or None takes in the node in question."""
    claims = [facts.objects[DEVICE_CLAIM].get(use.key) for use in pod.constraints.device_claims]
    if any(claim is None or claim.deleting for claim in claims):
        return False
    if not all(reaches(claim.allocation.node_selector) for claim in claims if claim.allocation):
        return False
    ways = [list(ways_to_allocate(facts, claim, reaches)) for claim in claims if not claim.allocation]
    return any(_are_distinct(device for way in each for device in _exclusive(way)) for each in product(*ways))


def ways_to_allocate(facts, claim, reaches):
    """Each is a list of pairs of an alternative and a device."""
    if any(each.device_class not in facts.objects[DEVICE_CLASS] for request in claim.requests for each in request):
        return
    by_request = [[way for each in request for way in _ways(facts, each, reaches)] for request in claim.requests]
    for parts in product(*by_request):
        way = [pair for part in parts for pair in part]
        if _are_distinct(device.id for _, device in way) and all(_holds(each, way) for each in claim.constraints):
            yield way


def _ways(facts, alternative, reaches):
    devices, is_everything = _in_reach(facts, reaches)
    selectors = facts.objects[DEVICE_CLASS][alternative.device_class].selectors + alternative.selectors
    matching = [device for device in devices if all(SELECTORS[each](device) for each in selectors)]
    if alternative.count is None and not (matching and is_everything):
        return
    claims = facts.objects[DEVICE_CLAIM].values()
    results = [result for claim in claims if claim.allocation for result in claim.allocation.devices.results]
    taken = [result.device_id for result in results if not result.admin_access]
    usable = [device for device in matching if alternative.admin_access or device.id not in taken]
    for chosen in combinations(usable, alternative.count or len(matching)):
        yield [(alternative, device) for device in chosen]


def _in_reach(facts, reaches):
    devices, is_everything = [], True
    slices = facts.objects[DEVICE_SLICE].values()
    for one in slices:
        pool = [other for other in slices if other.pool == one.pool and other.generation >= one.generation]
        if all(other.generation == one.generation for other in pool) and reaches(one.reach):
            is_sound = _are_distinct(name for other in pool for name in other.names)
            devices += one.devices if is_sound else ()
            is_everything &= is_sound and all(other.slice_count == len(pool) for other in pool)
    return devices, is_everything


def _holds(constraint, way):
    values = [
        device.attributes.get(constraint.match_attribute)
        for alternative, device in way
        if not constraint.requests or {alternative.name, alternative.name.split("/")[0]} & set(constraint.requests)
    ]
    return None not in values and len(set(values)) <= 1


def _exclusive(way):
    return [device.id for alternative, device in way if not alternative.admin_access]


def _are_distinct(things):
    things = list(things)
    return len(set(things)) == len(things)
