"""Why each pod under a limit waits, and its place in line.

A pod that fits its limits but no node would run if there were more nodes. Yet if the limit has room for two such pods
and a hundred are waiting, only two would, and an autoscaler must be shown only those. So the pods are gone through in
order, each as if those ahead of it had started.
"""

from collections import Counter
from collections.abc import Iterator

from moorage.engine.record import Record
from moorage.model.refusal import Refusal
from moorage.model.resources import Resources, Tally
from moorage.queues.allowance import Allowance
from moorage.queues.application import Application
from moorage.queues.order import in_order
from moorage.queues.turns import Turns


class _Promises:
    """The allowances as they would be if the pods seen so far had started."""

    def __init__(self) -> None:
        self._copies: dict[Allowance, Allowance] = {}
        self._started: set[Application] = set()
        self._held = Counter[Allowance]()

    def consider(self, application: Application, request: Resources) -> Refusal | None:
        limits = [each for each in application.allowances if each.maximum or each.max_applications]
        slots = [application not in self._started and application.needs_slot_of(each) for each in limits]
        for allowance, needs_slot in zip(limits, slots, strict=True):
            real = allowance.check(request, needs_slot=needs_slot)
            if over := real or self._copies.get(allowance, allowance).check(request, needs_slot=needs_slot):
                self._held[allowance] += over.wanted <= over.limit
                return over.refusal(self._held[allowance], counting_others=real is None)
        self._started.add(application)
        for allowance, needs_slot in zip(limits, slots, strict=True):
            copy = self._copies.get(allowance) or self._copies.setdefault(allowance, allowance.copy())
            copy.allocated.add(request)
            copy.running += needs_slot
        return None


def line_up(records: dict[str, Record], turns: Turns, capacity: Tally) -> Iterator[tuple[Record, Refusal | None]]:
    """Each waiting pod that is under any limit, with the limit that holds it. It may be resumed after changes."""
    promises = _Promises()
    for application in in_order((each for each in turns.applications() if each.is_limited), capacity):
        for *_, uid in sorted(entry for batch in turns.batches_of(application) for entry in batch.pods.values()):
            if (record := records.get(uid)) is not None and record.batch is not None:
                yield record, promises.consider(application, record.pod.request)
