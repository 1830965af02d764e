"""What a gang needs, worked out the slow and obvious way from its declaration and its pods."""

from collections import Counter
from functools import reduce
from operator import and_

from msgspec.structs import replace

from moorage.model.kinds import NODE
from moorage.model.task_groups import TaskGroupsError, read_task_groups
from tests import reference

SMALL_GANG = 4


def missing_members(group, pods, succeeded):
    """How many more than these pods a PodGroup needs."""
    roles = Counter(pod.group.role for pod in pods)
    by_role = (Counter(group.min_by_role) - roles).total()
    sizes, by_policy = Counter(subgroup_key(group, pod) for pod in pods), 0
    for place, policy in enumerate(group.subgroups):
        gaps = sorted(max(policy.size - count, 0) for key, count in sizes.items() if key and key[0] == place)
        by_policy += sum([*gaps, *[policy.size] * policy.min_sub_groups][: policy.min_sub_groups])
    return max(0, max(group.min_member - len(pods), by_role, by_policy) - succeeded)


def subgroup_key(group, pod):
    """The place of its policy, and its values of that policy's keys. None for a pod that is in no subgroup."""
    for policy in group.subgroups:
        values = tuple(pod.labels.get(key) for key in policy.match_label_keys)
        if all(values) and all(each.admits(pod.labels.get(each.key)) for each in policy.label_selector.requirements):
            return group.subgroups.index(policy), values
    return None


def siblings_of(group, pod, pods):
    """Those in the pod's subgroup."""
    return [each for each in pods if subgroup_key(group, each) == subgroup_key(group, pod)]


def declared_members(pod):
    """By task group, how many placeholders the pod asks for. None if that cannot be read."""
    try:
        return Counter({group.name: group.min_member for group in read_task_groups(pod.annotations.task_groups)})
    except TaskGroupsError:
        return None


def by_task_group(pods):
    return Counter(pod.annotations.task_group_name for pod in pods)


def least_free(facts, groups):
    """Of each resource, what is free on the nodes of that group of pods whose nodes have the least."""

    def free(pods):
        nodes = facts.objects[NODE].values()
        usable = (node for node in nodes if any(reference.is_eligible(facts, pod, node) for pod in pods))
        return sum((reference.free_room(facts, node) for node in usable), Counter())

    return reduce(and_, map(free, groups)) if groups else Counter()


def surely_fit(facts, pods, nodes_for):
    """Whether all get a node: by brute force if they are few, and otherwise in whatever order they choose.

    `nodes_for` gives the nodes that a pod may use.
    """
    first = pods[0]
    if len(pods) <= SMALL_GANG and not any(pod.constraints.claims or pod.constraints.device_claims for pod in pods):
        return can_start(facts, pods, lambda placed: len(placed) == len(pods), nodes_for)
    if any(pod.constraints.peers or pod.constraints.claims or pod.constraints.device_claims for pod in pods[1:]):
        return False
    kinds = {(pod.request, pod.node_rules, pod.constraints, str(sorted(pod.labels.items()))) for pod in pods}
    if len(kinds) > 1:
        return False
    facts = reference.Facts(facts.objects, list(facts.residents))
    for _ in pods:
        if not (nodes := nodes_for(facts, first)):
            return False
        facts.residents.append(replace(first, node=nodes[0].name))
    return True


def can_start(facts, pods, is_whole, nodes_for=reference.feasible_nodes):
    """Brute force: whether some of the pods, in some order and on some nodes, make the gang whole."""
    visited = set()

    def extend(placed):
        if is_whole(placed):
            return True
        if (state := frozenset((pod.uid, pod.node) for pod in placed)) in visited:
            return False
        visited.add(state)
        now, uids = reference.Facts(facts.objects, [*facts.residents, *placed]), {pod.uid for pod in placed}
        moves = ((pod, node) for pod in pods if pod.uid not in uids for node in nodes_for(now, pod))
        return any(extend([*placed, replace(pod, node=node.name)]) for pod, node in moves)

    return extend([])
