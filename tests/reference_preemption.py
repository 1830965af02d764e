"""The laws of preemption between queues, worked out the slow and obvious way from the pods."""

from collections import Counter
from typing import NamedTuple

from msgspec.structs import replace

from moorage.config.queues.schema import PreemptionPolicy, PriorityPolicy
from moorage.model.pod import Pod
from moorage.model.resources import Resources
from moorage.queues.application import Application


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


def broken_law(asker, victim, before, after):
    """`before` and `after` are the pods that are to stay, without the whole plan and with it."""
    ours, theirs = _branch(asker, victim), _branch(victim, asker)
    surpluses = [(_surplus(each, before), _surplus(each, after)) for each in _guarantees(theirs, victim)]
    laws = {
        "the victim is outside the asker's leaf": bool(ours),
        "the asker stays inside its fence": all(_policy(queue) is not PreemptionPolicy.FENCE for queue in ours),
        "the victim's leaf allows it": _policy(victim.application.queue) is not PreemptionPolicy.DISABLED,
        "the victim has no higher priority": _priority(victim, theirs) <= _priority(asker, ours),
        "the asker stays within a guarantee": is_entitled(asker, victim, after),
        "the victim is beyond a guarantee, or has none": not surpluses or any(had > 0 for had, _ in surpluses),
        "the victim's queues keep their guarantees": not any(has < 0 <= had for had, has in surpluses),
    }
    return next((law for law, nominations in laws.items() if not nominations), None)


def is_plainly_lawful(asker, victim, holders):
    """By the strictest reading: every guarantee on either side is met, and the victim's for what the asker wants."""
    after = [asker, *(each for each in holders if each is not victim)]
    ours, theirs = _guarantees(_branch(asker, victim), asker), _guarantees(_branch(victim, asker), victim)
    return (
        not broken_law(asker, victim, holders, after)
        and all(_surplus(each, after) <= 0 for each in ours)
        and all(_surplus(each, after) >= 0 for each in theirs)
        and (bool(theirs) or not any(queue.spec.guaranteed for queue in _branch(victim, asker)))
        and all(name in asker.request.named() for _, name in theirs)
    )


def is_entitled(asker, victim, holders):
    """For each resource, the guarantee that counts is the one nearest to the asker."""
    nearest = {name: queue for queue in reversed(_branch(asker, victim)) for name in queue.spec.guaranteed}
    counted = [(name, nearest[name]) for name in asker.request.named() if name in nearest]
    return bool(counted) and all(usage(queue, holders)[name] <= queue.spec.guaranteed[name] for name, queue in counted)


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
