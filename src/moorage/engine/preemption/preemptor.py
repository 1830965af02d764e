"""Going down the line for pods that have a right to others' room, and planning for each."""

from collections.abc import Generator, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from moorage.engine.chore import Chore
from moorage.engine.clock import back_off
from moorage.engine.gangs.arranging import in_seating_order
from moorage.engine.gangs.context import Context
from moorage.engine.gangs.gang import Gang
from moorage.engine.gangs.registry import Gangs
from moorage.engine.holds import Holds
from moorage.engine.precedence import has_priority
from moorage.engine.preemption.askers import Standing, standing_of
from moorage.engine.preemption.losses import Losses
from moorage.engine.preemption.plan import Plan
from moorage.engine.preemption.rights import Right
from moorage.engine.preemption.search import Search
from moorage.engine.preemption.shortlist import shortlist
from moorage.engine.preemption.victims import Clearance, Picker
from moorage.engine.record import HELD, WAITING, Record
from moorage.engine.reserving import Reserver
from moorage.engine.waiting import Waiting
from moorage.fit.cluster import same_footprint
from moorage.queues.allowance import OverLimit
from moorage.queues.application import Application
from moorage.queues.order import in_order
from moorage.queues.turns import Batch

RETRY_FIRST_S, RETRY_LONGEST_S = 1, 15
PODS_PER_BATCH_MAX = 1000  # In one review.
_OVERTAKEN = "the cluster changed while the plan was being made"

_Planning = Generator[None, None, str]  # Its result is why there is no plan, or else empty.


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
        self._context, self._ledger, self._clock = context, context.ledger, context.clock
        self._waiting, self._gangs, self._holds, self._reserver = waiting, gangs, holds, reserver

    def askers(self, record: Record) -> list[Record]:
        """A gang preempts as a whole. Empty if it is not ready to, or if the pod has a placeholder to take."""
        gang = record.gang
        if gang is None or not gang.is_contending:
            return [record] if gang is None or gang.may_reserve(record) else []
        lacking = gang.lacking()
        return lacking if len(lacking) == gang.missing else []

    def standing(self, askers: Sequence[Record], *, booked: bool = False) -> Standing:
        return standing_of(askers, self._context.configuration.queues, self._clock.now_s, booked=booked)

    def last_failure(self, record: Record, standing: Standing) -> str:
        failure = self.failures.get(_key(record, standing))
        return failure.why if failure else ""

    def resume(self) -> Iterator[None]:
        """After a restart, give the nominated pods their room back before anyone else is placed."""
        for record in [each for each in self._ledger.records.values() if each.pod.nominated_node and each.batch]:
            yield from self.losses.catch_up()
            if record.phase is WAITING:
                picker = Picker(self._ledger, self.losses, right := Right(), record, ())
                if (clearance := picker.on(record.pod.nominated_node)) and not picker.over_limit(clearance.victims):
                    plan = self._new_plan()
                    plan.add(record, clearance)
                    plan.carry_out(right.cause)
            yield

    def _review(self) -> Iterator[None]:
        searches: dict[Hashable, Search] = {}
        seen: set[Hashable] = set()
        for record in self._candidates(seen):
            if record.phase is not WAITING or not (askers := self.askers(record)):
                continue
            standing = self.standing(askers)
            if standing.due_s:
                self.review.plan(standing.due_s - self._clock.now_s)
            seen.add(key := _key(record, standing))
            if (standing.denial and not self._outranks_a_hold(record)) or self._is_too_soon(key):
                seen.add((record.batch, record.pod.priority))
            elif why := (yield from self._plan(askers, standing, searches)):
                self._note_failure(key, why)
                seen.add((record.batch, record.pod.priority))
            else:
                self.failures.pop(key, None)
            if standing.due_s:  # The delay is a good time to get the roster ready.
                yield from self.losses.catch_up()
            yield
        self.failures = {key: failure for key, failure in self.failures.items() if key in seen}

    def _candidates(self, seen: set[Hashable]) -> Iterator[Record]:
        """DaemonSets first. A batch is left once one of its pods has failed, and a gang is named once."""
        records, turns, cluster = self._ledger.records, self._waiting.turns, self._ledger.cluster
        yield from [
            records[uid] for uid, (pod, _) in cluster.reservations.by_owner.items() if pod.constraints.required_node
        ]
        has_holds, gangs = any(gang.at[HELD] for gang in self._gangs.leaders), set[Gang]()
        hopeful = (each for each in turns.applications() if has_holds or _has_guarantee(each))
        for application in in_order(hopeful, cluster.table.capacity):
            for batch in sorted(turns.batches_of(application), key=lambda batch: batch.pods.first_rank):
                for record in self._pods_of(batch):
                    gang = record.gang if record.gang and record.gang.is_contending else None
                    if record.pod.constraints.required_node or gang in gangs or (batch, record.pod.priority) in seen:
                        break
                    if gang is not None:
                        gangs.add(gang)
                    yield record

    def _pods_of(self, batch: Batch) -> Iterator[Record]:
        """The rest are sorted only if the first has not ended the matter."""
        if batch.pods and not (batch.bucket and batch.bucket.is_blocked):
            yield self._ledger.records[first := batch.pods.first]
            for uid in batch.pods.front(PODS_PER_BATCH_MAX):
                if uid != first and uid in batch.pods:
                    yield self._ledger.records[uid]

    def _outranks_a_hold(self, record: Record) -> bool:
        return any(has_priority(record, next(iter(gang.at[HELD]))) for gang in self._gangs.leaders if gang.at[HELD])

    def _is_too_soon(self, key: Hashable) -> bool:
        if (failure := self.failures.get(key)) is None:
            return False
        if failure.news != self._waiting.news and failure.retry_s > self._clock.now_s:
            self.review.plan(failure.retry_s - self._clock.now_s)
        return failure.news == self._waiting.news or failure.retry_s > self._clock.now_s

    def _note_failure(self, key: Hashable, why: str) -> None:
        count = self.failures[key].count + 1 if key in self.failures else 1
        retry_s = self._clock.now_s + back_off(count, RETRY_FIRST_S, RETRY_LONGEST_S)
        self.failures[key] = _Failure(why, count, self._waiting.news, retry_s)

    def _new_plan(self) -> Plan:
        context = self._context
        return Plan(self._ledger, self.losses, self._holds, context.removals, context.conditions)

    def _plan(self, askers: list[Record], standing: Standing, searches: dict[Hashable, Search]) -> _Planning:
        plan, gang, queues = self._new_plan(), askers[0].gang, self._context.configuration.queues
        is_gang, why = gang is not None and gang.is_contending, ""
        for place, record in enumerate(in_seating_order(self._ledger.cluster, askers, has_spares=False)):
            if place:
                yield
            yield from self.losses.catch_up()
            if record.phase is not WAITING or (is_gang and gang and not gang.shortfall().wants(record.part.role)):
                continue
            found = yield from self._clear_room(record, standing.rights[record.leaf], searches)
            if isinstance(found, str):
                why = f"{found} for {record.pod.name}, after {place:,} other members" if place else found
                break
            plan.add(record, found)
        else:
            yield from plan.spare_the_needless()
        is_whole = not (is_gang and gang and (gang.missing or not gang.is_open))
        if not why and not (
            plan.is_intact
            and is_whole
            and queues is self._context.configuration.queues
            and all(record.application for record in askers)
            and (standing.denial or not self.standing(askers, booked=True).denial)
        ):
            why = _OVERTAKEN
        if why:
            plan.abandon()
        else:
            plan.carry_out(standing.rights[askers[0].leaf].cause)
        return why

    def _clear_room(
        self, record: Record, right: Right, searches: dict[Hashable, Search]
    ) -> Generator[None, None, Clearance | str]:
        pod, cluster = record.pod, self._ledger.cluster
        is_entitled = right.counts_on_departures
        barrier = cluster.reservations.barrier(pod, lambda _: False) if is_entitled else self._reserver.barrier(record)
        picker = Picker(self._ledger, self.losses, right, record, barrier)
        if node := pod.constraints.required_node:
            clearance = None if picker.over_limit(()) else picker.on(node)
        else:
            if (key := (cluster.shape_of(pod), record.leaf, pod.priority, is_entitled)) not in searches:
                searches.clear()  # An older one would not know what room this one's victims leave to spare.
            search = searches.setdefault(key, Search())
            clearance = yield from search.best(picker, partial(shortlist, self._ledger, right, pod), self._pause)
        if record.phase is not WAITING or not same_footprint(record.pod, pod):
            return _OVERTAKEN
        if clearance is None:
            return "no node would have room even without all the pods that it may remove"
        within_limits = picker.within_limits(clearance)
        if isinstance(within_limits, OverLimit):
            return f"too little could be removed to fit the maximum for {within_limits.allowance.holder}"
        return within_limits

    def _pause(self) -> Iterator[None]:
        yield
        yield from self.losses.catch_up()


def _has_guarantee(application: Application) -> bool:
    return any(queue.spec.guaranteed for queue in application.queue.lineage)


def _key(record: Record, standing: Standing) -> Hashable:
    """Pods with equal keys would fail alike."""
    assert record.batch is not None
    who = record.gang if record.gang and record.gang.is_contending else record.batch.shape
    return who, record.leaf, record.payer.personal, record.pod.priority, bool(standing.denial)
