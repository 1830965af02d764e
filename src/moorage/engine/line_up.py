"""Why each pod under a limit waits, and its place in line."""

from collections import Counter
from collections.abc import Iterator

from moorage.engine.gangs.gang import Gang
from moorage.engine.record import WAITING, Record
from moorage.model.refusal import Refusal
from moorage.model.resources import Tally
from moorage.queues.allowance import Allowance, OverLimit
from moorage.queues.order import in_order
from moorage.queues.promises import Promises
from moorage.queues.turns import Turns


def line_up(records: dict[str, Record], turns: Turns, capacity: Tally) -> Iterator[tuple[Record, Refusal | None]]:
    """Each waiting pod that is under any limit, with the limit that holds it. It may be resumed after changes.

    A gang takes one place, and quota admits all its members or none.
    """
    promises, held = Promises(), Counter[Allowance]()
    gangs: dict[Gang, Refusal | None] = {}

    def refusal(over: OverLimit | None, asker: str) -> Refusal | None:
        if over is None:
            return None
        held[over.allowance] += over.wanted <= over.limit
        return over.refusal(held[over.allowance], asker)

    for application in in_order((each for each in turns.applications() if each.limits), capacity):
        for *_, uid in sorted(entry for batch in turns.batches_of(application) for entry in batch.pods.values()):
            if (record := records.get(uid)) is None or record.batch is None:
                continue
            gang = record.gang
            if gang is not None and gang not in gangs and gang.is_contending:
                gangs[gang] = refusal(gang.admit(promises, gang.lacking()), "Its gang")
                yield from [(each, gangs[gang]) for each in gang.at[WAITING] if not each.payer.limits]
                if record.batch is None:
                    continue
            if gang is not None and (whole := gangs.get(gang)) is not None:
                yield record, whole
            else:
                yield record, refusal(_limit_on(record, promises, is_counted=gang in gangs), "It")


def _limit_on(record: Record, promises: Promises, *, is_counted: bool) -> OverLimit | None:
    application, gang, bucket = record.payer, record.gang, record.batch and record.batch.bucket
    request = gang.uncovered(record) if gang else record.request
    over = gang.over_limit(record) if gang else application.over_limit(request)
    if over is None and not is_counted and not (bucket and bucket.is_blocked):  # No node would help a blocked pod.
        over = promises.over_limit(application, request)
        if over is None:
            promises.make(application, request)
    return over
