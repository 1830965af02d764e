"""Going down the line for the pods that have a right to others' room."""

from collections.abc import Generator, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from moorage.engine.chore import Chore
from moorage.engine.clock import back_off
from moorage.engine.context import Context
from moorage.engine.gangs.gang import Gang
from moorage.engine.gangs.registry import Gangs
from moorage.engine.holds import Holds
from moorage.engine.precedence import has_priority
from moorage.engine.preemption.askers import Standing, askers_with, contending_gang, standing_of
from moorage.engine.preemption.losses import Losses
from moorage.engine.preemption.planner import Planner
from moorage.engine.record import HELD, WAITING, Record
from moorage.engine.reserving import Reserver
from moorage.engine.waiting import Waiting
from moorage.queues.application import Application
from moorage.queues.order import in_order
from moorage.queues.turns import Batch

RETRY_FIRST_S, RETRY_LONGEST_S = 1, 15
PODS_PER_BATCH_MAX = 1000  # In one review.


@dataclass(frozen=True, slots=True)
class _Failure:
    why: str
    count: int
    news: int  # There is no use in trying again before something else has happened.
    retry_s: float


class Preemptor:
    """Its review is a chore, so nobody is evicted while there is a pod that could simply be placed."""

    def __init__(self, context: Context, waiting: Waiting, gangs: Gangs, holds: Holds, reserver: Reserver) -> None:
        self.review = Chore(context.clock, self._review, weight=12)
        self.losses = Losses(context.ledger.roster, context.removals)
        self.failures: dict[Hashable, _Failure] = {}
        self._context, self._records, self._clock = context, context.ledger.records, context.clock
        self._waiting, self._gangs = waiting, gangs
        self._new_planner = partial(Planner, context, self.losses, holds, reserver)
        self._still_wanted: set[Hashable] = set()  # The keys that this review has come across.

    def standing(self, askers: Sequence[Record]) -> Standing:
        return standing_of(askers, self._context.configuration.queues, self._clock.now_s)

    def last_failure(self, record: Record, standing: Standing) -> str:
        failure = self.failures.get(_key(record, standing))
        return failure.why if failure else ""

    def resume(self) -> Iterator[None]:
        """After a restart, give the nominated pods their room back before anyone else is placed."""
        planner = self._new_planner()
        for record in [each for each in self._records.values() if each.pod.nominated_node and each.batch]:
            yield from self.losses.catch_up()
            if record.phase is WAITING:
                planner.renominate(record)
            yield

    def _review(self) -> Iterator[None]:
        planner, reservations = self._new_planner(), self._context.ledger.cluster.reservations.by_owner
        for record in [self._records[uid] for uid, (pod, _) in reservations.items() if pod.constraints.required_node]:
            yield from self._consider(record, planner)
        considered = set[Gang]()
        for batch in self._batches():
            for record in self._pods_of(batch):
                gang = contending_gang(record)
                if record.pod.constraints.required_node or gang in considered:
                    break
                if gang is not None:
                    considered.add(gang)
                if not (yield from self._consider(record, planner)):  # The rest are no older.
                    break
        self.failures = {key: failure for key, failure in self.failures.items() if key in self._still_wanted}
        self._still_wanted.clear()

    def _batches(self) -> Iterator[Batch]:
        turns, has_holds = self._waiting.turns, any(gang.at[HELD] for gang in self._gangs.leaders)
        hopeful = (each for each in turns.applications() if has_holds or _has_guarantee(each))
        for application in in_order(hopeful, self._context.ledger.cluster.table.capacity):
            yield from sorted(turns.batches_of(application), key=lambda batch: batch.pods.first_rank)

    def _pods_of(self, batch: Batch) -> Iterator[Record]:
        """The rest are sorted only if the first has not ended the matter."""
        if batch.pods and not (batch.bucket and batch.bucket.is_blocked):
            yield self._records[first := batch.pods.first]
            others = batch.pods.front(PODS_PER_BATCH_MAX)
            yield from (self._records[uid] for uid in others if uid != first and uid in batch.pods)

    def _consider(self, record: Record, planner: Planner) -> Generator[None, None, bool]:
        """Returns whether it has got its room."""
        if record.phase is not WAITING or not (askers := askers_with(record)):
            return False
        standing, has_plan = self.standing(askers), False
        self._still_wanted.add(key := _key(record, standing))
        if (not standing.denial or self._outranks_a_hold(record)) and not self._is_too_soon(key):
            why_not = yield from planner.preempt(askers, standing)
            self._note(key, why_not)
            has_plan = not why_not
        if standing.due_s:
            self.review.plan(standing.due_s - self._clock.now_s)
            yield from self.losses.catch_up()  # The delay is a good time to get the roster ready.
        yield
        return has_plan

    def _outranks_a_hold(self, record: Record) -> bool:
        return any(has_priority(record, next(iter(gang.at[HELD]))) for gang in self._gangs.leaders if gang.at[HELD])

    def _is_too_soon(self, key: Hashable) -> bool:
        if (failure := self.failures.get(key)) is None:
            return False
        if failure.news != self._waiting.news and failure.retry_s > self._clock.now_s:
            self.review.plan(failure.retry_s - self._clock.now_s)
        return failure.news == self._waiting.news or failure.retry_s > self._clock.now_s

    def _note(self, key: Hashable, why_not: str) -> None:
        count = earlier.count + 1 if (earlier := self.failures.pop(key, None)) else 1
        if why_not:
            retry_s = self._clock.now_s + back_off(count, RETRY_FIRST_S, RETRY_LONGEST_S)
            self.failures[key] = _Failure(why_not, count, self._waiting.news, retry_s)


def _has_guarantee(application: Application) -> bool:
    return any(queue.spec.guaranteed for queue in application.queue.lineage)


def _key(record: Record, standing: Standing) -> Hashable:
    """Pods with equal keys would fail alike."""
    assert record.batch is not None
    who = contending_gang(record) or record.batch.shape
    return who, record.leaf, record.payer.personal, record.pod.priority, bool(standing.denial)
