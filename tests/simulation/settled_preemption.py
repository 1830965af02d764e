"""What must be true of preemption once the faults have stopped: no pod waits that has a plain right to a victim."""

from tests import reference
from tests.reference_preemption import holder_of, is_plainly_lawful


def check_cannot_preempt(settled, info):
    """Plans of one victim are the only ones that any search must find."""
    engine, pod = settled.engine, info.pod
    required = pod.constraints.required_node
    may_ask = required or (pod.may_preempt and engine.configuration.queues.preemption_enabled)
    if not may_ask or settled.reserves or any(each.grants for each in settled.held):
        return
    if required and settled.pod(info).condition.message.startswith("Held by"):
        return  # The rest of its quota is due to the pods ahead of it.
    holders, asker = {each: holder_of(each) for each in settled.running + settled.held}, holder_of(info)
    for victim in settled.running:
        if victim.pod.deleting or victim.pod.constraints.lifelong or victim.is_undeletable:
            continue
        if required:
            has_right = victim.pod.priority <= pod.priority
        else:
            has_right = is_plainly_lawful(asker, holders[victim], list(holders.values()))
        if has_right and _is_enough(settled, info, victim):
            raise AssertionError(f"{info} still waits, and could evict {victim}")


def _is_enough(settled, info, victim):
    constraints = info.pod.constraints
    if constraints.peers or constraints.claims or constraints.device_claims or settled.is_over_limit([info]):
        return False
    owners = settled.engine.reservations.owners_of[victim.node]
    if not constraints.required_node and any(owner.pod.constraints.required_node for owner in owners):
        return False
    nodes = reference.feasible_nodes(settled.facts(without=[victim]), info.pod)
    if constraints.required_node:  # It preempts through its reservation, and gets one only where room is all it lacks.
        nodes = [node for node in nodes if reference.avoids_and_is_avoided(settled.facts(), info.pod, node)]
    return victim.node in [node.name for node in nodes]
