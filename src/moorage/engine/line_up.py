"""Why each pod under a limit waits, and its place in line."""

from collections import Counter
from collections.abc import Iterator

from moorage.engine.record import Record
from moorage.model.refusal import Refusal
from moorage.model.resources import Tally
from moorage.queues.allowance import Allowance
from moorage.queues.order import in_order
from moorage.queues.promises import Promises
from moorage.queues.turns import Turns


def line_up(records: dict[str, Record], turns: Turns, capacity: Tally) -> Iterator[tuple[Record, Refusal | None]]:
    """Each waiting pod that is under any limit, with the limit that holds it. It may be resumed after changes."""
    promises, held = Promises(), Counter[Allowance]()
    for application in in_order((each for each in turns.applications() if each.limits), capacity):
        for *_, uid in sorted(entry for batch in turns.batches_of(application) for entry in batch.pods.values()):
            if (record := records.get(uid)) is None or record.batch is None:
                continue
            request, bucket = record.pod.request, record.batch.bucket
            over = application.over_limit(request)
            if over is None and not (bucket and bucket.is_blocked):  # No node would help a blocked pod.
                over = promises.over_limit(application, request)
                if over is None:
                    promises.make(application, request)
            if over is not None:
                held[over.allowance] += over.wanted <= over.limit
            yield record, over.refusal(held[over.allowance]) if over else None
