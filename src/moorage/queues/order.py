"""Scheduling order, looked at from outside: who is ahead of whom."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import chain
from operator import itemgetter

from moorage.model.pod import Pod
from moorage.model.resources import Tally
from moorage.queues.application import Application
from moorage.queues.heap import Rank
from moorage.queues.policies import application_rank, pod_rank, standing
from moorage.queues.queue import Queue


def position(application: Application, pod: Pod, capacity: Tally) -> Rank:
    """Lower for the pod that would be tried first, as things stand."""
    return standing(application.queue, capacity), application_rank(application), pod_rank(pod)


def in_order(applications: Iterable[Application], capacity: Tally) -> list[Application]:
    """Exact within a leaf. Leaves take turns, which is roughly what fair shares will make them do."""
    by_leaf = defaultdict[Queue, list[Application]](list)
    for application in applications:
        by_leaf[application.queue].append(application)
    if len(by_leaf) <= 1:
        return sorted(chain(*by_leaf.values()), key=application_rank)
    leaves = sorted(by_leaf, key=lambda leaf: standing(leaf, capacity))
    lines = [enumerate(sorted(by_leaf[leaf], key=application_rank)) for leaf in leaves]
    return [application for _, application in sorted(chain(*lines), key=itemgetter(0))]
