"""Which of two waiting pods has the better claim to room, whatever their places in line."""

from moorage.engine.core.pod_info import PodInfo
from moorage.queues.ranking import outranks


def has_priority(one: PodInfo, other: PodInfo) -> bool:
    """A boost counts for more than any priority."""
    if one.payer.is_boosted != other.payer.is_boosted:
        return one.payer.is_boosted
    if one.pod.priority <= other.pod.priority and not (one.leaf.shifts_priority or other.leaf.shifts_priority):
        return False
    return outranks(one.leaf, one.pod.priority, other.leaf, other.pod.priority)
