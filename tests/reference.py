"""Each placement rule written the slow and obvious way, from the objects alone, to hold the real ones against."""

from collections import Counter
from dataclasses import dataclass

from moorage.model.disks import Attachable
from moorage.model.kinds import (
    ATTACHMENT,
    CAPACITY,
    CLAIM,
    CSI_DRIVER,
    CSI_NODE,
    NAMESPACE,
    NODE,
    STORAGE_CLASS,
    VOLUME,
)
from moorage.model.node import Taint
from moorage.model.peers import PeerRules
from moorage.model.selectors import matches
from tests.reference_devices import can_allocate, class_providing, owed_devices, own_devices, spare_devices
from tests.reference_topology import completes_its_slice, keeps_to_its_domain

ZONE_KEYS = ("topology.kubernetes.io/zone", "topology.kubernetes.io/region")


@dataclass
class Facts:
    objects: dict  # By kind, then by key.
    residents: list  # The pods that hold a node. Each names it.

    def on(self, node):
        return [pod for pod in self.residents if pod.node == node.name]

    def claims_of(self, pod):
        return [self.objects[CLAIM].get(use.key) for use in pod.constraints.claims]


def is_eligible(facts, pod, node):
    rules = pod.node_rules
    taints = [taint for taint in node.taints if taint.effect != "PreferNoSchedule"]
    if node.cordoned:
        taints.append(Taint("node.kubernetes.io/unschedulable", "NoSchedule"))
    has_features = set(rules.features) <= set(node.features)
    return all(rules.tolerates(taint) for taint in taints) and is_selected(pod, node) and has_features


def is_selected(pod, node):
    rules = pod.node_rules
    return matches(rules.selector, node.labels) and (rules.affinity is None or selects(rules.affinity, node))


def selects(selector, node):
    return any(
        (term.match_expressions or term.match_fields)
        and matches(term.match_expressions, node.labels)
        and matches(term.match_fields, {"metadata.name": node.name})
        for term in selector.node_selector_terms
    )


def free_room(facts, node, provided=()):
    used = sum((Counter(other.request.named()) for other in facts.on(node)), Counter())
    return Counter(node.allocatable.named()) + Counter(provided) - used


def has_room(facts, pod, node):
    provided = {
        name: len(own_devices(facts, name, node)) for name, _ in pod.request.others if _is_claimed(facts, name, node)
    }
    return Counter(pod.request.named()) <= free_room(facts, node, provided)


def _is_claimed(facts, resource, node):
    """Whether the pod needs devices for it, rather than room."""
    return not node.allocatable[resource] and class_providing(facts, resource)


def has_extended_devices(facts, pod, node):
    claimed = {name: amount for name, amount in pod.request.others if _is_claimed(facts, name, node)}
    return all(spare_devices(facts, name, node) >= amount for name, amount in claimed.items())


def has_ports(facts, pod, node):
    taken = [port for other in facts.on(node) for port in other.constraints.host_ports]
    return not any(wanted.clashes_with(port) for wanted in pod.constraints.host_ports for port in taken)


def shares_no_exclusive_volume(facts, pod, node):
    in_use = {use.key for other in facts.residents for use in other.constraints.claims}
    if any(c and c.key in in_use and "ReadWriteOncePod" in c.access_modes for c in facts.claims_of(pod)):
        return False
    return not any(
        ours.disk == theirs.disk and not (ours.shareable and theirs.shareable)
        for ours in pod.constraints.disks
        for other in facts.on(node)
        for theirs in other.constraints.disks
    )


def has_attach_slots(facts, pod, node):
    csi_node, volumes = facts.objects[CSI_NODE].get(node.name), facts.objects[VOLUME]
    present = {each for other in facts.on(node) for each in _attachables(facts, other)}
    lingering = {
        volumes[each.volume].attachable
        for each in facts.objects[ATTACHMENT].values()
        if each.node == node.name and each.volume in volumes
    }
    new = _attachables(facts, pod) - present
    return all(
        sum(each.driver == driver for each in [*new, *(present | lingering) - {None}]) <= limit
        for driver, limit in (csi_node.attach_limits.items() if csi_node else ())
        if any(each.driver == driver for each in new)
    )


def has_drivers(facts, pod, node):
    csi_node, drivers = facts.objects[CSI_NODE].get(node.name), facts.objects[CSI_DRIVER]
    required = {driver.name for driver in drivers.values() if driver.is_required}
    return {each.driver for each in _attachables(facts, pod)} & required <= set(csi_node.drivers if csi_node else ())


def _attachables(facts, pod):
    found = set(pod.constraints.attachables)
    for claim in filter(None, facts.claims_of(pod)):
        if volume := facts.objects[VOLUME].get(claim.volume):
            found.add(volume.attachable)
        elif storage_class := facts.objects[STORAGE_CLASS].get(claim.terms.storage_class):
            found.add(Attachable(storage_class.driver, claim.key))
    return found - {None}


def has_volumes(facts, pod, node):
    """As Moorage sees it: a claim's selected node is only a preference."""
    claims, taken = facts.claims_of(pod), set()
    if any(claim is None or claim.deleting or claim.lost for claim in claims):
        return False
    for claim in sorted(claims, key=lambda claim: claim.size):
        storage_class = facts.objects[STORAGE_CLASS].get(claim.terms.storage_class)
        if claim.bound:
            if not can_mount(facts.objects[VOLUME].get(claim.volume), node):
                return False
        elif claim.volume or storage_class is None or not storage_class.waits_for_consumer:
            return False
        elif volume := _existing_volume(facts, claim, node, taken):
            taken.add(volume.name)
        elif not _can_provision(facts, claim, storage_class, node):
            return False
    return True


def can_mount(volume, node):
    if volume is None or not volume.reaches(node.labels):
        return False
    in_zone = (node.labels.get(key) in volume.labels[key].split("__") for key in ZONE_KEYS if key in volume.labels)
    return all(in_zone) or not any(key in node.labels for key in ZONE_KEYS)


def _existing_volume(facts, claim, node, taken):
    volumes = facts.objects[VOLUME].values()
    reserved = [volume for volume in volumes if volume.is_reserved_for(claim) and volume.could_hold(claim)]
    candidates = reserved[:1] or [volume for volume in volumes if volume.is_free_for(claim)]
    near = [volume for volume in candidates if volume.reaches(node.labels) and volume.name not in taken]
    return min(near, key=lambda volume: (volume.size, volume.name), default=None)


def _can_provision(facts, claim, storage_class, node):
    def covers(topologies):
        return any(matches(topology, node.labels) for topology in topologies)

    driver = facts.objects[CSI_DRIVER].get(storage_class.provisioner)
    pools = [pool for pool in facts.objects[CAPACITY].values() if pool.storage_class == storage_class.name]
    has_capacity = any(pool.size >= claim.size and covers(pool.topologies) for pool in pools)
    is_metered = driver is not None and driver.reports_capacity
    return storage_class.provisions and covers(storage_class.topologies) and (has_capacity or not is_metered)


def _is_among(facts, pods, pod):
    namespace = facts.objects[NAMESPACE].get(pod.namespace)
    labels = namespace.labels if namespace else {}
    return all(clause.covers(pod.namespace, labels) and matches(clause.labels, pod.labels) for clause in pods.clauses)


def _label(facts, node_name, key):
    node = facts.objects[NODE].get(node_name)
    return node.labels.get(key) if node else None


def _neighbours(facts, node, key):
    return [pod for pod in facts.residents if key in node.labels and _label(facts, pod.node, key) == node.labels[key]]


def _peers(pod):
    return pod.constraints.peers or PeerRules()


def avoids_and_is_avoided(facts, pod, node):
    avoided = [(term, other, other) for term in _peers(pod).anti_affinity for other in facts.residents]
    avoiding = [(term, pod, other) for other in facts.residents for term in _peers(other).repels]
    return not any(
        _is_among(facts, term.pods, target) and resident in _neighbours(facts, node, term.topology_key)
        for term, target, resident in avoided + avoiding
    )


def has_companions(facts, pod, node):
    terms = _peers(pod).affinity
    keys = [term.topology_key for term in terms]
    if any(key not in node.labels for key in keys):
        return False
    companions = [other for other in facts.residents if all(_is_among(facts, term.pods, other) for term in terms)]
    if not any(_label(facts, other.node, key) is not None for other in companions for key in keys):
        return all(_is_among(facts, term.pods, pod) for term in terms)
    return all(any(other in companions for other in _neighbours(facts, node, key)) for key in keys)


def keeps_the_spread(facts, pod, node):
    spreads = _peers(pod).spread
    for spread in spreads:
        key, counts = spread.term.topology_key, Counter()
        for each in facts.objects[NODE].values():
            barred = any(t.effect != "PreferNoSchedule" and not pod.node_rules.tolerates(t) for t in each.taints)
            if (
                all(sibling.term.topology_key in each.labels for sibling in spreads)
                and (is_selected(pod, each) or not spread.honours_node_affinity)
                and not (barred and spread.honours_taints)
            ):
                living = [other for other in facts.on(each) if not other.deleting]
                counts[each.labels[key]] += sum(_is_among(facts, spread.term.pods, other) for other in living)
        lowest = min(counts.values()) if len(counts) >= spread.min_domains else 0
        itself = _is_among(facts, spread.term.pods, pod)
        if key not in node.labels or counts[node.labels[key]] + itself - lowest > spread.max_skew:
            return False
    return True


def has_devices(facts, pod, node):
    """A node whose pods are owed devices counts as having none for a claim. The real rule is finer."""
    requested = {name for other in facts.on(node) for name, _ in other.request.others if _is_claimed(facts, name, node)}
    if pod.constraints.device_claims and any(owed_devices(facts, name, node) > 0 for name in requested):
        return False
    return can_allocate(facts, pod, lambda reach: reaches(reach, node))


def reaches(reach, node):
    return reach == node.name if isinstance(reach, str) else reach is None or selects(reach, node)


# Taking pods away never makes one of these fail, so they hold in whatever order bindings land.
EXCLUSIONS = (is_eligible, has_room, has_ports, shares_no_exclusive_volume, avoids_and_is_avoided)
RULES = (
    *EXCLUSIONS,
    has_companions,
    keeps_to_its_domain,
    completes_its_slice,
    keeps_the_spread,
    has_drivers,
    has_attach_slots,
    has_volumes,
    has_devices,
    has_extended_devices,
)


def feasible_nodes(facts, pod):
    return [node for node in facts.objects[NODE].values() if all(rule(facts, pod, node) for rule in RULES)]
