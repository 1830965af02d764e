"""Who asks for preemption, and by what right."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from moorage.config.queues.schema import QueueConfig
from moorage.engine.actions.preempt.rights import ByGuarantee, ByNeed, ByPriority, Right
from moorage.engine.core.gang import Gang
from moorage.engine.core.pod_info import PodInfo, total_request
from moorage.model.resources import NOTHING, sum_of
from moorage.queues.entitlement import Entitlement
from moorage.queues.queue import Queue
from moorage.queues.quota_view import QuotaView


class Standing(NamedTuple):
    rights: dict[Queue, Right]  # By the leaf of each asker.
    denial: str = ""  # Why they may remove no running pod.
    due_s: float = 0  # When that will change, if it is only a matter of time.


def contending_gang(info: PodInfo) -> Gang | None:
    return info.gang if info.gang is not None and info.gang.is_contending else None


def askers_with(info: PodInfo) -> list[PodInfo]:
    """A gang preempts as a whole. Empty if it is not ready to, or if the pod has a placeholder to take."""
    if (gang := contending_gang(info)) is None:
        return [info] if info.gang is None or info.gang.may_reserve(info) else []
    lacking = gang.lacking()
    return lacking if len(lacking) == gang.missing else []


def standing_of(
    askers: Sequence[PodInfo], queues: QueueConfig | None, now_s: float, *, booked: bool = False
) -> Standing:
    """One pod, or all that a gang lacks. With `booked`, the leaves have been charged for them already."""
    first = askers[0]
    if first.pod.constraints.required_node and len(askers) == 1:
        return Standing({first.leaf: ByNeed(first.pod.priority)})
    by_leaf = defaultdict[Queue, list[PodInfo]](list)
    for info in askers:
        by_leaf[info.leaf].append(info)
    priority = min(info.pod.priority for info in askers)
    holder, reserve = first.gang.reserve if first.gang else (None, NOTHING)
    entitlements = {}
    for leaf, infos in by_leaf.items():
        request = total_request(infos)
        unbooked = NOTHING if booked else request.beyond(reserve) if holder and holder.queue is leaf else request
        entitlements[leaf] = Entitlement(leaf, request, priority, unbooked=unbooked)
    denial = _bar(askers, queues) or next((each.denial for each in entitlements.values() if each.denial), "")
    due_s = min(info.pod.created_s + info.leaf.spec.properties.preemption_delay_s for info in askers)
    if denial or due_s > now_s:
        wait = f"it has yet to wait out its queue's preemption.delay, which ends in {due_s - now_s:.0f} s"
        return Standing({leaf: ByPriority(leaf, priority) for leaf in by_leaf}, denial or wait, 0 if denial else due_s)
    return Standing({leaf: ByGuarantee(leaf, priority, each) for leaf, each in entitlements.items()})


def _bar(askers: Sequence[PodInfo], queues: QueueConfig | None) -> str:
    if queues is None or not queues.preemption_enabled:
        return "preemption.enabled is false in queues.yaml"
    if not all(info.pod.may_preempt for info in askers):
        return "its preemptionPolicy is Never"
    if (gang := contending_gang(askers[0])) is not None:
        is_more_than_members = sum_of(gang.charges(askers).values()) != total_request(askers)
        if is_more_than_members and (over := gang.admit(QuotaView(), askers)):
            return f"its minResources do not fit the maximum for {over.quota.holder}"
    return ""
