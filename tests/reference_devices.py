"""Device allocation by brute force, from the objects alone. CEL is replaced by a table of known expressions."""

from collections import Counter
from itertools import combinations, product

from moorage.model.device_claims import Alternative
from moorage.model.extended import IMPLICIT_PREFIX
from moorage.model.kinds import DEVICE_CLAIM, DEVICE_CLASS, DEVICE_SLICE, DEVICE_TAINT_RULES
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
    return any(go_together(facts, [pair for way in each for pair in way]) for each in product(*ways))


def class_providing(facts, resource):
    classes = facts.objects.get(DEVICE_CLASS, {}).values()
    return next((each for each in classes if resource in (each.extended_resource, IMPLICIT_PREFIX + each.name)), None)


def own_devices(facts, resource, node):
    selectors = class_providing(facts, resource).selectors
    devices, _ = _in_reach(facts, lambda reach: reach == node.name)
    return [device for device in devices if all(SELECTORS[each](device) for each in selectors)]


def owed_devices(facts, resource, node):
    """How many more the node's pods ask for than are held for extended resources there."""
    held = sum(device.id in _held_as_extended(facts) for device in own_devices(facts, resource, node))
    return sum(pod.request[resource] for pod in facts.on(node)) - held


def spare_devices(facts, resource, node):
    wanted = Alternative("", class_providing(facts, resource).name, (), 1, admin_access=False)
    ways = _ways(facts, wanted, lambda reach: reach == node.name)
    free = [device for [(_, device)] in ways if device.id not in _held_as_extended(facts)]
    sure = min(len(free), 1) if any(device.counters for device in free) else len(free)  # Partitions may overlap.
    return sure - owed_devices(facts, resource, node)


def _held_as_extended(facts):
    return {each.device for claim in facts.objects[DEVICE_CLAIM].values() if claim.is_extended for each in claim.taken}


def ways_to_allocate(facts, claim, reaches):
    """Each is a list of pairs of an alternative and a device."""
    if any(each.device_class not in facts.objects[DEVICE_CLASS] for request in claim.requests for each in request):
        return
    by_request = [[way for each in request for way in _ways(facts, each, reaches)] for request in claim.requests]
    for parts in product(*by_request):
        way = [pair for part in parts for pair in part]
        is_once = _are_distinct(device.id for _, device in way if not device.size.is_shareable)
        if is_once and all(_holds(each, way) for each in claim.constraints):
            yield way


def _ways(facts, alternative, reaches):
    devices, is_everything = _in_reach(facts, reaches)
    selectors = facts.objects[DEVICE_CLASS][alternative.device_class].selectors + alternative.selectors
    matching = [device for device in devices if all(SELECTORS[each](device) for each in selectors)]
    matching = [device for device in matching if consumed(alternative, device) is not None]
    if alternative.count is None and not (matching and is_everything):
        return
    usable = [
        each
        for each in matching
        if is_tolerated(facts, alternative, each) and go_together(facts, [(alternative, each)])
    ]
    for chosen in combinations(usable, alternative.count or len(matching)):
        yield [(alternative, device) for device in chosen]


def is_tolerated(facts, request, device):
    rules = [rule for kind in DEVICE_TAINT_RULES for rule in facts.objects[kind].values()]
    names = *device.id[0], device.id[1]
    taints = [*device.taints] + [
        rule.taint
        for rule in rules
        if all(own in ("", name) for own, name in zip(_named_by(rule.selector), names, strict=True))
    ]
    return all(any(each.tolerates(taint) for each in request.tolerations) for taint in taints if taint.effect != "None")


def _named_by(selector):
    return selector.driver, selector.pool, selector.device


def consumed(alternative, device):
    """Of its memory, which is the one capacity that these devices have. None if it cannot serve the request."""
    [(_, memory)], asked = device.size.capacities, dict(alternative.capacity).get("memory")
    if asked is None:
        return memory.default
    if asked > memory.total or not device.size.is_shareable:
        return None if asked > memory.total else memory.total
    steps = range(memory.least, (memory.most or memory.total) + 1, memory.step) if memory.step else [asked]
    return min((each for each in memory.valid or steps if each >= asked), default=None)


def go_together(facts, pairs):
    """Whether these alternatives can have these devices, beside all that is allocated."""
    held = [holding for claim in facts.objects[DEVICE_CLAIM].values() for holding in claim.taken]
    pairs = [(alternative, device) for alternative, device in pairs if not alternative.admin_access]
    for _, device in pairs:
        own = [consumed(alternative, each) for alternative, each in pairs if each.id == device.id]
        theirs = [each for each in held if each.device == device.id]
        if not (device.size.is_shareable and all(each.share_id for each in theirs)):
            if len(own) + len(theirs) > 1:
                return False
        elif sum(own) + sum(each.consumed[0][1] for each in theirs) > device.size.capacities[0][1].total:
            return False
    in_use = {each.device for each in held} | {device.id for _, device in pairs}
    is_new = [device for _, device in pairs if device.id not in {each.device for each in held}]
    return all(_has_counters(facts, device, in_use) for device in is_new)


def _has_counters(facts, device, in_use):
    pool, drawn = _pool(facts, device.id[0]), Counter()
    totals = dict(counter for one in pool for counter in one.counters) if _is_whole(pool) else {}
    for each in (each for one in pool for each in one.devices if each.id in in_use):
        drawn.update(dict(each.counters))
    return all(drawn[name] <= totals.get(name, 0) for name, _ in device.counters)


def _pool(facts, pool_id):
    slices = [one for one in facts.objects[DEVICE_SLICE].values() if one.pool == pool_id]
    return [one for one in slices if one.generation == max(other.generation for other in slices)]


def _is_sound(pool):
    return _are_distinct(device.id for one in pool for device in one.devices)


def _is_whole(pool):
    return _is_sound(pool) and all(one.slice_count == len(pool) for one in pool)


def _in_reach(facts, reaches):
    devices, is_everything = [], True
    for one in facts.objects[DEVICE_SLICE].values():
        if one in (pool := _pool(facts, one.pool)) and reaches(one.reach):
            devices += one.devices if _is_sound(pool) else ()
            is_everything &= _is_whole(pool)
    return devices, is_everything


def _holds(constraint, way):
    values = [
        device.attributes.get(constraint.attribute)
        for alternative, device in way
        if not constraint.requests or {alternative.name, alternative.name.split("/")[0]} & set(constraint.requests)
    ]
    return None not in values and (len(set(values)) <= 1 if constraint.match_attribute else _are_distinct(values))


def _are_distinct(things):
    things = list(things)
    return len(set(things)) == len(things)
