"""Whether a job may preempt, and by what right."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from moorage.config.queues.schema import PreemptionPolicy, QueueConfig
from moorage.engine.actions.preempt.rights import ByGuarantee, ByNeed, ByPriority, Right
from moorage.engine.core.job import Job, job_of
from moorage.engine.core.pod_info import PodInfo, total_request
from moorage.model.resources import NOTHING, Resources, sum_of
from moorage.queues.entitlement import Entitlement, guarantors
from moorage.queues.queue import Queue

MostFree = Callable[[str], int]  # Of a resource, on any one node.


class Eligibility(NamedTuple):
    rights: dict[Queue, Right]  # By the leaf of each member. Empty if it may not preempt.
    denial: str = ""  # Why it may not.
    due_s: float = 0  # When that will change, if it is only a matter of time.
    fallback: "Eligibility | None" = None  # To try if these rights find no victims.


class Headroom:
    """What is left of a leaf's guarantees. It rules out most of a long line without adding up any gang's requests."""

    def __init__(self, leaf: Queue) -> None:
        queues = guarantors(leaf)
        self.left = {name: queue.spec.guaranteed[name] - queue.allocated[name] for name, queue in queues.items()}
        self._nearest = next(iter(queues.values()), leaf).spec.guaranteed

    def __bool__(self) -> bool:
        """Nothing left is still enough for a member whose quota its PodGroup has set aside."""
        return any(left >= 0 for left in self.left.values())

    def rules_out(self, info: PodInfo, most_free: MostFree) -> bool:
        """True only where `eligibility_of` would deny the pod's job."""
        gang, request, is_covered = job_of(info).gang, info.pod.request.named(), False
        if info.devices or info.reserve[0] is not None:
            return False  # It is charged for more than its own request, or for less.
        is_mixed = gang is not None and len(gang.batches) > 1  # Another member may ask for what is guaranteed.
        count = 1 if gang is None or is_mixed else gang.missing
        for name, left in self.left.items():
            amount = request.get(name, 0)
            if amount * count <= left:
                is_covered = is_covered or is_mixed or amount > 0
            elif name in self._nearest and most_free(name) < amount:
                return True
        return not is_covered


def preemptors_of(job: Job) -> list[PodInfo]:
    """A gang preempts as a whole. Empty if some member does not exist, or if the pod has a placeholder to take."""
    first = job.first
    has_placeholder = job.gang is None and first.gang is not None and first.gang.placeholder_for(first)
    return [] if has_placeholder or len(job.members) != job.missing else job.members


def eligibility_of(
    members: Sequence[PodInfo], queues: QueueConfig | None, now_s: float, most_free: MostFree
) -> Eligibility:
    first = members[0]
    if first.pod.constraints.required_node and len(members) == 1:
        return Eligibility({first.leaf: ByNeed(first.pod.priority)})
    priority = min(info.pod.priority for info in members)
    holder, reserve = first.reserve
    entitlements = {}
    for leaf, request in _requests(members).items():
        unbooked = request.beyond(reserve) if holder and holder.queue is leaf else request
        entitlements[leaf] = Entitlement(leaf, request, priority, unbooked=unbooked)
    if denial := _general_denial(members, queues):
        return Eligibility({}, denial)
    by_priority = None
    if len(entitlements) == 1 and preempts_by_priority(first.leaf):
        by_priority = Eligibility({first.leaf: ByPriority(first.leaf, priority, now_s)})
    if (denial := _denial(members, entitlements, most_free)) and by_priority is None:
        return Eligibility({}, denial)
    due_s = min(info.pod.created_s + info.leaf.spec.properties.preemption_delay_s for info in members)
    if due_s > now_s:
        wait = f"its queue lets a job preempt only after a wait, which ends in {due_s - now_s:.0f} s"
        return Eligibility({}, wait, due_s)
    if denial and by_priority:
        return by_priority
    rights: dict[Queue, Right] = {leaf: ByGuarantee(each, now_s) for leaf, each in entitlements.items()}
    return Eligibility(rights, fallback=by_priority)


def preempts_by_priority(leaf: Queue) -> bool:
    properties = leaf.spec.properties
    return properties.preempts_by_priority and properties.preemption_policy is not PreemptionPolicy.DISABLED


def still_holds(eligibility: Eligibility, members: Sequence[PodInfo]) -> bool:
    """For members that a preemption has booked. Other pods of their queues may have used up a guarantee meanwhile."""
    rights = eligibility.rights
    if not all(info.application and info.leaf in rights for info in members):
        return False
    holder, reserve = members[0].reserve
    return all(
        right.entitlement.still_holds(reserve if holder and holder.queue is leaf else NOTHING)
        for leaf, right in rights.items()
        if isinstance(right, ByGuarantee)
    )


def _requests(members: Sequence[PodInfo]) -> dict[Queue, Resources]:
    """By leaf. A PodGroup that needs victims to fit a maximum asks for all its `minResources`."""
    if (gang := job_of(members[0]).gang) is not None and gang.over_quota(members):
        charges = gang.charges(members)
        leaves = dict.fromkeys(payer.queue for payer in charges)
        return {leaf: sum_of(each for payer, each in charges.items() if payer.queue is leaf) for leaf in leaves}
    by_leaf = defaultdict[Queue, list[PodInfo]](list)
    for info in members:
        by_leaf[info.leaf].append(info)
    return {leaf: total_request(infos) for leaf, infos in by_leaf.items()}


def _general_denial(members: Sequence[PodInfo], queues: QueueConfig | None) -> str:
    if queues is None or not queues.preemption_enabled:
        return "preemption is turned off in this cluster"
    return "" if all(info.pod.may_preempt for info in members) else "its preemptionPolicy is Never"


def _denial(members: Sequence[PodInfo], entitlements: dict[Queue, Entitlement], most_free: MostFree) -> str:
    for leaf, entitlement in entitlements.items():
        if entitlement.denial:
            return entitlement.denial
        for name, why in entitlement.borrowed.items():
            if any(info.leaf is leaf and info.pod.request[name] > most_free(name) for info in members):
                return f"{why}, and no node has that much idle"
    return ""
