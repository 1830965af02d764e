"""Comparing priorities across queues. Each is taken as the queues' nearest common ancestor sees it."""

import math
from collections.abc import Iterable

from moorage.config.queues.schema import PriorityPolicy
from moorage.queues.queue import Queue


def seen_above(path: Iterable[Queue], priority: int) -> int:
    """The path starts at a leaf."""
    for queue in path:
        priority = queue.shows(priority)
    return priority


def outranks(leaf: Queue, priority: int, other_leaf: Queue, other_priority: int) -> bool:
    return other_priority <= highest_below(other_leaf, leaf, priority, by=1)


def highest_below(leaf: Queue, rival: Queue, priority: int, *, by: int) -> float:
    """The highest priority in `leaf` that is lower, by so much or more, than this one in the leaf `rival`."""
    ceiling = seen_above(rival.apart_from(leaf), priority) - by
    for queue in reversed(leaf.apart_from(rival)):
        ceiling -= queue.spec.properties.priority_offset
        if queue.spec.properties.priority_policy is PriorityPolicy.FENCE:
            return math.inf if ceiling >= 0 else -math.inf
    return ceiling
