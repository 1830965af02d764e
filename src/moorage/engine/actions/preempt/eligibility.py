"""Whether a job may preempt, and by what right."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from moorage.config.queues.schema import QueueConfig
from moorage.engine.actions.preempt.rights import ByGuarantee, ByNeed, ByPriority, Right
from moorage.engine.core.job import Job, job_of
from moorage.engine.core.pod_info import PodInfo, total_request
from moorage.model.resources import NOTHING, sum_of
from moorage.queues.entitlement import Entitlement
from moorage.queues.queue import Queue


class Eligibility(NamedTuple):
    rights: dict[Queue, Right]  # By the leaf of each member.
    denial: str = ""  # Why the job may remove no running pod.
    due_s: float = 0  # When that will change, if it is only a matter of time.


def preemptors_of(job: Job) -> list[PodInfo]:
    """A gang preempts as a whole. Empty if some member does not exist, or if the pod has a placeholder to take."""
    first = job.first
    has_placeholder = job.gang is None and first.gang is not None and not first.gang.may_reserve(first)
    return [] if has_placeholder or len(job.members) != job.missing else job.members


def eligibility_of(
    members: Sequence[PodInfo], queues: QueueConfig | None, now_s: float, *, booked: bool = False
) -> Eligibility:
    """With `booked`, the leaves have been charged for the members already."""
    first = members[0]
    if first.pod.constraints.required_node and len(members) == 1:
        return Eligibility({first.leaf: ByNeed(first.pod.priority)})
    by_leaf = defaultdict[Queue, list[PodInfo]](list)
    for info in members:
        by_leaf[info.leaf].append(info)
    priority = min(info.pod.priority for info in members)
    holder, reserve = first.gang.reserve if first.gang else (None, NOTHING)
    entitlements = {}
    for leaf, infos in by_leaf.items():
        request = total_request(infos)
        unbooked = NOTHING if booked else request.beyond(reserve) if holder and holder.queue is leaf else request
        entitlements[leaf] = Entitlement(leaf, request, priority, unbooked=unbooked)
    denial = _denial(members, queues) or next((each.denial for each in entitlements.values() if each.denial), "")
    due_s = min(info.pod.created_s + info.leaf.spec.properties.preemption_delay_s for info in members)
    if denial or due_s > now_s:
        wait = f"it has yet to wait out its queue's preemption.delay, which ends in {due_s - now_s:.0f} s"
        rights: dict[Queue, Right] = {leaf: ByPriority(leaf, priority) for leaf in by_leaf}
        return Eligibility(rights, denial or wait, 0 if denial else due_s)
    return Eligibility({leaf: ByGuarantee(leaf, priority, each) for leaf, each in entitlements.items()})


def _denial(members: Sequence[PodInfo], queues: QueueConfig | None) -> str:
    if queues is None or not queues.preemption_enabled:
        return "preemption.enabled is false in queues.yaml"
    if not all(info.pod.may_preempt for info in members):
        return "its preemptionPolicy is Never"
    if (gang := job_of(members[0]).gang) is not None:
        is_more_than_members = sum_of(gang.charges(members).values()) != total_request(members)
        if is_more_than_members and (over := gang.over_quota(members)):
            return f"its minResources do not fit the maximum for {over.quota.holder}"
    return ""
