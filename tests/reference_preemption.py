"""The laws of preemption between queues, worked out the slow and obvious way from the pods."""

from collections import Counter
from typing import NamedTuple

from msgspec.structs import replace

from moorage.config.queues.schema import PreemptionPolicy, PriorityPolicy
from moorage.engine.controllers.gangs.subgroups import SubgroupGang
from moorage.model.pod import Pod
from moorage.model.pod_groups import Disruption
from moorage.model.resources import Resources
from moorage.queues.application import Application
from tests.reference_gangs import missing_members


class Holder(NamedTuple):
    """A pod that is bound or nominated to a node."""

    pod: Pod  # It names that node.
    application: Application | None  # None for the pods of other schedulers.
    request: Resources  # With the devices that it is charged for.


def holder_of(info):
    return Holder(replace(info.pod, node=info.node), info.application, info.request)


def usage(queue, holders):
    below = (each for each in holders if each.application and queue in each.application.queue.lineage)
    return sum((Counter(each.request.named()) for each in below), Counter())


def broken_protection(preemptor, victim):
    """The laws that hold for every victim, even one that only goes with the rest of its PodGroup."""
    ours, theirs = _branch(preemptor, victim), _branch(victim, preemptor)
    laws = {
        "the victim is outside the preemptor's leaf": bool(ours),
        "the preemptor stays inside its fence": all(_policy(queue) is not PreemptionPolicy.FENCE for queue in ours),
        "the victim's leaf allows it": _policy(victim.application.queue) is not PreemptionPolicy.DISABLED,
        "the victim has no higher priority": _priority(victim, theirs) <= _priority(preemptor, ours),
    }
    return next((law for law, holds in laws.items() if not holds), None)


def broken_law(preemptor, victim, before, after, short):
    """For a victim that is needed. `before` and `after` are the pods that stay, with all such victims and without."""
    guarantees = _guarantees(_branch(victim, preemptor), victim)
    in_short = [each for each in guarantees if each[1] in short]
    surpluses = [(_surplus(each, before), _surplus(each, after)) for each in in_short or guarantees]
    laws = {
        "the preemptor stays within a guarantee": is_entitled(preemptor, victim, after, short),
        "the victim's queues keep what is short": all(_surplus(each, after) >= 0 for each in in_short),
        "the victim is beyond a guarantee, or has none": not surpluses or any(had > 0 for had, _ in surpluses),
        "the victim's queues keep their guarantees": not any(has < 0 <= had for had, has in surpluses),
    }
    return broken_protection(preemptor, victim) or next((law for law, holds in laws.items() if not holds), None)


def is_plainly_lawful(preemptor, victim, holders, short):
    """By the strictest reading: on either side, every guarantee that counts is met."""
    after = [preemptor, *(each for each in holders if each is not victim)]
    ours, theirs = _guarantees(_branch(preemptor, victim), preemptor), _guarantees(_branch(victim, preemptor), victim)
    ours, theirs = ([each for each in side if each[1] in short] or side for side in (ours, theirs))
    return (
        not broken_law(preemptor, victim, holders, after, short)
        and all(_surplus(each, after) <= 0 for each in ours)
        and all(_surplus(each, after) >= 0 for each in theirs)
        and (bool(theirs) or not any(queue.spec.guaranteed for queue in _branch(victim, preemptor)))
        and all(name in preemptor.request.named() for _, name in theirs)
    )


def is_entitled(preemptor, victim, holders, short):
    """For each resource, the guarantee that counts is the one nearest to the preemptor."""
    nearest = {name: queue for queue in reversed(_branch(preemptor, victim)) for name in queue.spec.guaranteed}
    counted = [(name, nearest[name]) for name in preemptor.request.named() if name in nearest]
    counted = [each for each in counted if each[0] in short] or counted
    return bool(counted) and all(usage(queue, holders)[name] <= queue.spec.guaranteed[name] for name, queue in counted)


def overbooked(preemptor, node, holders):
    """The resources of which the node has too little for the preemptor beside these others."""
    used = sum((Counter(each.pod.request.named()) for each in holders if each.pod.node == node.name), Counter())
    wanted = preemptor.pod.request.named()
    return {name for name, amount in wanted.items() if used[name] + amount > node.allocatable[name]}


def is_short(gang, pods):
    """Whether these are too few for a PodGroup, or for one of its subgroups."""
    if gang.disruption is Disruption.ALL:
        return len(pods) < sum(bool(each.pod.node and not each.pod.deleting) for each in gang.members.values())
    if isinstance(gang, SubgroupGang) or (gang.group and gang.group.subgroups):
        uids = {pod.uid for pod in pods}
        return gang.is_broken(Counter(each.membership.role for each in gang.members.values() if each.pod.uid in uids))
    return gang.group is not None and missing_members(gang.group, pods, gang.excused) > 0


def excess(queue, holders):
    """The resources of which the queue uses more than its maximum."""
    used = usage(queue, holders)
    return {name for name, amount in queue.spec.maximum.items() if used[name] > amount}


def _branch(one, other):
    """One pod's queues, from its leaf up to just below the first that it shares with the other."""
    return [queue for queue in one.application.queue.lineage if queue not in other.application.queue.lineage]


def _policy(queue):
    return queue.spec.properties.preemption_policy


def _priority(holder, branch):
    priority = holder.pod.priority
    for properties in (queue.spec.properties for queue in branch):
        priority = (0 if properties.priority_policy is PriorityPolicy.FENCE else priority) + properties.priority_offset
    return priority


def _guarantees(branch, holder):
    return [(queue, name) for queue in branch for name in holder.request.named() if name in queue.spec.guaranteed]


def _surplus(guarantee, holders):
    queue, name = guarantee
    return usage(queue, holders)[name] - queue.spec.guaranteed[name]
