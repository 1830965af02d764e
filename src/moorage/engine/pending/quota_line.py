"""Which limit holds each waiting pod, and its place in line for that limit.

If a limit leaves space for two more pods and a hundred lack a node, only two would run. So the pods are charged to a
view of the quotas in their order, and only those that it admits are shown to autoscalers.
"""

from collections import Counter
from collections.abc import Iterator, Mapping

from moorage.engine.core.gang import Gang
from moorage.engine.core.pod_info import WAITING, PodInfo
from moorage.engine.pending.pending import Pending
from moorage.model.refusal import Refusal
from moorage.queues.quota import OverLimit, Quota
from moorage.queues.quota_view import QuotaView


def quota_line(pods: Mapping[str, PodInfo], pending: Pending) -> Iterator[tuple[PodInfo, Refusal | None]]:
    """Each waiting pod that is under any limit, with the limit that holds it. It may be resumed after changes.

    A gang takes one place, and quota admits all its members or none.
    """
    line, quota_view, held = pending.line, QuotaView(), Counter[Quota]()
    gangs: dict[Gang, Refusal | None] = {}

    def refusal(over: OverLimit | None, subject: str) -> Refusal | None:
        if over is None:
            return None
        held[over.quota] += over.wanted <= over.limit
        return over.refusal(held[over.quota], subject)

    for application in pending.order.sort(each for each in line.applications() if each.limits):
        for *_, uid in sorted(entry for batch in line.batches_of(application) for entry in batch.pods.values()):
            if (info := pods.get(uid)) is None or info.batch is None:
                continue
            gang = info.gang
            if gang is not None and gang not in gangs and gang.is_contending:
                gangs[gang] = refusal(gang.over_quota(gang.lacking(), quota_view), "Its gang")
                yield from [(each, gangs[gang]) for each in gang.at[WAITING] if not each.payer.limits]
                if info.batch is None:
                    continue
            if gang is not None and (whole := gangs.get(gang)) is not None:
                yield info, whole
            else:
                yield info, refusal(_limit_on(info, quota_view, is_counted=gang in gangs), "It")


def _limit_on(info: PodInfo, quota_view: QuotaView, *, is_counted: bool) -> OverLimit | None:
    pool, over = info.batch and info.batch.pool, info.over_limit()
    if over is None and not is_counted and not (pool and pool.is_blocked):  # No node would help a blocked pod.
        over = quota_view.over_limit(info.payer, info.uncovered)
        if over is None:
            quota_view.charge(info.payer, info.uncovered)
    return over
