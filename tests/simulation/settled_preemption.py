"""What must be true of preemption once the faults have stopped.

No pod waits that has a plain right to a victim, and no remnant of a PodGroup is left.
"""

from tests import reference
from tests.device_manifests import DEVICES
from tests.reference_preemption import holder_of, is_plainly_lawful, is_short, overbooked


def check_no_remnant(settled):
    """After a restart it can be known only by its marks, which the API server may have refused."""
    simulation = settled.simulation
    for process, uids in simulation.broken_gangs:
        left = [each for each in settled.running if each.pod.uid in uids]
        left = [each for each in left if not (each.pod.deleting or each.is_undeletable)]
        is_known = process is simulation.scheduler or all(each.pod.was_preempted for each in left)
        if left and is_known and uids & simulation.deleted_uids:
            assert not is_short(left[0].gang, _staying(settled, left[0].gang)), f"{left} are left as a remnant"


def check_cannot_preempt(settled, info):
    """Plans that need one victim are the only ones that any search must find."""
    engine, pod = settled.engine, info.pod
    required = pod.constraints.required_node
    may_ask = required or (pod.may_preempt and engine.configuration.queues.preemption_enabled)
    if not may_ask or settled.reserves or any(each.grants for each in settled.held):
        return
    if required and settled.pod(info).condition.message.startswith("Held by"):
        return  # The rest of its quota is due to the pods ahead of it.
    holders, preemptor = {each: holder_of(each) for each in settled.running + settled.held}, holder_of(info)
    for victim in settled.running:
        going = _with_followers(settled, victim)
        if any(each.pod.deleting or each.pod.constraints.lifelong or each.is_undeletable for each in going):
            continue
        if (node := engine.cluster.node(victim.node)) is None or (victim.pod_group and victim.gang is info.gang):
            continue
        if required:
            has_right = all(each.pod.priority <= pod.priority for each in going)
        else:
            short = overbooked(preemptor, node, holders.values())
            is_alike = all((each.leaf, each.pod.priority) == (victim.leaf, victim.pod.priority) for each in going)
            has_right = is_alike and is_plainly_lawful(preemptor, holders[victim], list(holders.values()), short)
        if has_right and _is_enough(settled, info, victim):
            raise AssertionError(f"{info} still waits, and could evict {victim}")


def _staying(settled, gang):
    return [each.pod for each in settled.running + settled.held if each.gang is gang and not each.pod.deleting]


def _with_followers(settled, victim):
    gang = victim.pod_group
    if gang is None or not is_short(gang, [pod for pod in _staying(settled, gang) if pod is not victim.pod]):
        return [victim]
    return [victim, *(each for each in settled.running if each.gang is gang and not each.pod.deleting)]


def _is_enough(settled, info, victim):
    constraints = info.pod.constraints
    has_devices = constraints.device_claims or info.pod.request[DEVICES]
    if constraints.peers or constraints.claims or has_devices or settled.is_over_limit([info]):
        return False
    if not constraints.required_node and settled.engine.planning.daemonsets.on_node[victim.node]:
        return False
    nodes = reference.feasible_nodes(settled.facts(without=[victim]), info.pod)
    if constraints.required_node:  # It preempts through its reservation, and gets one only where room is all it lacks.
        nodes = [node for node in nodes if reference.avoids_and_is_avoided(settled.facts(), info.pod, node)]
    return victim.node in [node.name for node in nodes]
