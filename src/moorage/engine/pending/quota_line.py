"""Why each pod under a limit waits, and its place in line."""

from collections import Counter
from collections.abc import Iterator

from moorage.engine.core.gang import Gang
from moorage.engine.core.pod_info import WAITING, PodInfo
from moorage.model.refusal import Refusal
from moorage.model.resources import Tally
from moorage.queues.order import in_order
from moorage.queues.quota import OverLimit, Quota
from moorage.queues.quota_view import QuotaView
from moorage.queues.scheduling_queue import SchedulingQueue


def line_up(
    infos: dict[str, PodInfo], line: SchedulingQueue, capacity: Tally
) -> Iterator[tuple[PodInfo, Refusal | None]]:
    """Each waiting pod that is under any limit, with the limit that holds it. It may be resumed after changes.

    A gang takes one place, and quota admits all its members or none.
    """
    quota_view, held = QuotaView(), Counter[Quota]()
    gangs: dict[Gang, Refusal | None] = {}

    def refusal(over: OverLimit | None, asker: str) -> Refusal | None:
        if over is None:
            return None
        held[over.quota] += over.wanted <= over.limit
        return over.refusal(held[over.quota], asker)

    for application in in_order((each for each in line.applications() if each.limits), capacity):
        for *_, uid in sorted(entry for batch in line.batches_of(application) for entry in batch.pods.values()):
            if (info := infos.get(uid)) is None or info.batch is None:
                continue
            gang = info.gang
            if gang is not None and gang not in gangs and gang.is_contending:
                gangs[gang] = refusal(gang.admit(quota_view, gang.lacking()), "Its gang")
                yield from [(each, gangs[gang]) for each in gang.at[WAITING] if not each.payer.limits]
                if info.batch is None:
                    continue
            if gang is not None and (whole := gangs.get(gang)) is not None:
                yield info, whole
            else:
                yield info, refusal(_limit_on(info, quota_view, is_counted=gang in gangs), "It")


def _limit_on(info: PodInfo, quota_view: QuotaView, *, is_counted: bool) -> OverLimit | None:
    application, gang, pool = info.payer, info.gang, info.batch and info.batch.pool
    request = gang.uncovered(info) if gang else info.request
    over = gang.over_limit(info) if gang else application.over_limit(request)
    if over is None and not is_counted and not (pool and pool.is_blocked):  # No node would help a blocked pod.
        over = quota_view.over_limit(application, request)
        if over is None:
            quota_view.make(application, request)
    return over
