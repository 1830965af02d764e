"""Going down the line for the pods that have a right to others' room."""

from collections.abc import Generator, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from moorage.engine.actions.preempt.eligibility import Standing, askers_with, contending_gang, standing_of
from moorage.engine.actions.preempt.planner import Planner
from moorage.engine.actions.reserve import Reserver
from moorage.engine.cache.victim_costs import VictimCosts
from moorage.engine.context import Context
from moorage.engine.controllers.gangs.registry import Gangs
from moorage.engine.controllers.nominations import Nominations
from moorage.engine.core.action import Action
from moorage.engine.core.clock import back_off
from moorage.engine.core.gang import Gang
from moorage.engine.core.pod_info import WAITING, WAITING_FOR_GANG, PodInfo
from moorage.engine.pending.pending import Pending
from moorage.engine.placement.precedence import has_priority
from moorage.queues.application import Application
from moorage.queues.order import in_order
from moorage.queues.scheduling_queue import Batch

RETRY_FIRST_S, RETRY_LONGEST_S = 1, 15
PODS_PER_BATCH_MAX = 1000  # In one review.


@dataclass(frozen=True, slots=True)
class _Failure:
    why: str
    count: int
    news: int  # There is no use in trying again before something else has happened.
    retry_s: float


class Preempt:
    """Its review is a chore, so nobody is evicted while there is a pod that could simply be placed."""

    def __init__(
        self, context: Context, pending: Pending, gangs: Gangs, nominations: Nominations, reserver: Reserver
    ) -> None:
        self.review = Action(context.clock, self._review, weight=12)
        self.victim_costs = VictimCosts(context.ledger.victim_index, context.evictions)
        self.failures: dict[Hashable, _Failure] = {}
        self._context, self._pods, self._clock = context, context.ledger.pods, context.clock
        self._pending, self._gangs = pending, gangs
        self._new_planner = partial(Planner, context, self.victim_costs, nominations, reserver)
        self._still_wanted: set[Hashable] = set()  # The keys that this review has come across.

    def standing(self, askers: Sequence[PodInfo]) -> Standing:
        return standing_of(askers, self._context.configuration.queues, self._clock.now_s)

    def last_failure(self, info: PodInfo, standing: Standing) -> str:
        failure = self.failures.get(_key(info, standing))
        return failure.why if failure else ""

    def resume(self) -> Iterator[None]:
        """After a restart, give the nominated pods their room back before anyone else is placed."""
        planner = self._new_planner()
        for info in [each for each in self._pods.values() if each.pod.nominated_node and each.batch]:
            yield from self.victim_costs.catch_up()
            if info.phase is WAITING:
                planner.renominate(info)
            yield

    def _review(self) -> Iterator[None]:
        planner, reservations = self._new_planner(), self._context.ledger.cluster.reservations.by_owner
        for info in [self._pods[uid] for uid, (pod, _) in reservations.items() if pod.constraints.required_node]:
            yield from self._consider(info, planner)
        considered = set[Gang]()
        for batch in self._batches():
            for info in self._pods_of(batch):
                gang = contending_gang(info)
                if info.pod.constraints.required_node or gang in considered:
                    break
                if gang is not None:
                    considered.add(gang)
                if not (yield from self._consider(info, planner)):  # The rest are no older.
                    break
        self.failures = {key: failure for key, failure in self.failures.items() if key in self._still_wanted}
        self._still_wanted.clear()

    def _batches(self) -> Iterator[Batch]:
        line, has_holds = self._pending.line, any(gang.at[WAITING_FOR_GANG] for gang in self._gangs.leaders)
        hopeful = (each for each in line.applications() if has_holds or _has_guarantee(each))
        for application in in_order(hopeful, self._context.ledger.cluster.table.capacity):
            yield from sorted(line.batches_of(application), key=lambda batch: batch.pods.first_rank)

    def _pods_of(self, batch: Batch) -> Iterator[PodInfo]:
        """The rest are sorted only if the first has not ended the matter."""
        if batch.pods and not (batch.pool and batch.pool.is_blocked):
            yield self._pods[first := batch.pods.first]
            others = batch.pods.front(PODS_PER_BATCH_MAX)
            yield from (self._pods[uid] for uid in others if uid != first and uid in batch.pods)

    def _consider(self, info: PodInfo, planner: Planner) -> Generator[None, None, bool]:
        """Returns whether it has got its room."""
        if info.phase is not WAITING or not (askers := askers_with(info)):
            return False
        standing, has_plan = self.standing(askers), False
        self._still_wanted.add(key := _key(info, standing))
        if (not standing.denial or self._outranks_a_hold(info)) and not self._is_too_soon(key):
            why_not = yield from planner.preempt(askers, standing)
            self._note(key, why_not)
            has_plan = not why_not
        if standing.due_s:
            self.review.plan(standing.due_s - self._clock.now_s)
            yield from self.victim_costs.catch_up()  # The delay is a good time to get the roster ready.
        yield
        return has_plan

    def _outranks_a_hold(self, info: PodInfo) -> bool:
        return any(
            has_priority(info, next(iter(gang.at[WAITING_FOR_GANG])))
            for gang in self._gangs.leaders
            if gang.at[WAITING_FOR_GANG]
        )

    def _is_too_soon(self, key: Hashable) -> bool:
        if (failure := self.failures.get(key)) is None:
            return False
        if failure.news != self._pending.news and failure.retry_s > self._clock.now_s:
            self.review.plan(failure.retry_s - self._clock.now_s)
        return failure.news == self._pending.news or failure.retry_s > self._clock.now_s

    def _note(self, key: Hashable, why_not: str) -> None:
        count = earlier.count + 1 if (earlier := self.failures.pop(key, None)) else 1
        if why_not:
            retry_s = self._clock.now_s + back_off(count, RETRY_FIRST_S, RETRY_LONGEST_S)
            self.failures[key] = _Failure(why_not, count, self._pending.news, retry_s)


def _has_guarantee(application: Application) -> bool:
    return any(queue.spec.guaranteed for queue in application.queue.lineage)


def _key(info: PodInfo, standing: Standing) -> Hashable:
    """Pods with equal keys would fail alike."""
    assert info.batch is not None
    who = contending_gang(info) or info.batch.signature
    return who, info.leaf, info.payer.personal, info.pod.priority, bool(standing.denial)
