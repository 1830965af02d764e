"""Going down the line for the pods that have a right to others' room."""

from collections.abc import Collection, Generator, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from moorage.engine.actions.preempt.eligibility import Eligibility, eligibility_of, preemptors_of
from moorage.engine.actions.preempt.planner import Planner
from moorage.engine.cache.victim_costs import VictimCosts
from moorage.engine.controllers.gangs.registry import Gangs
from moorage.engine.controllers.handle import Handle
from moorage.engine.controllers.nominations import Nominations
from moorage.engine.core.action import Action
from moorage.engine.core.clock import back_off
from moorage.engine.core.gang import Gang
from moorage.engine.core.job import job_of
from moorage.engine.core.node_reservations import NodeReservations
from moorage.engine.core.pod_info import WAITING, WAITING_FOR_GANG, PodInfo
from moorage.engine.core.topics import DAEMONSET, EVENT, LINE
from moorage.engine.pending.pending import Pending
from moorage.engine.placement.finder import NodeFinder
from moorage.engine.placement.precedence import has_priority
from moorage.fit.rule import Topic
from moorage.model.timing import Step
from moorage.queues.application import Application
from moorage.queues.scheduling_queue import Batch

DELAY_MAX_S = 5  # However long the line is.
RETRY_FIRST_S, RETRY_LONGEST_S = 1, 15
PODS_PER_BATCH_MAX = 1000  # In one run.


@dataclass(frozen=True, slots=True)
class _Failure:
    why: str
    count: int
    generation: int  # There is no use in trying again before something else has happened.
    retry_s: float


class Preempt(Action):
    wakes_on = frozenset((EVENT, LINE, DAEMONSET))
    deadline_s = 0.25
    weight = 12
    timed_as = Step.PREEMPTION

    def __init__(
        self,
        handle: Handle,
        pending: Pending,
        gangs: Gangs,
        nominations: Nominations,
        finder: NodeFinder,
        reservations: NodeReservations,
        victim_costs: VictimCosts,
    ) -> None:
        super().__init__(handle.clock)
        self._handle, self._ledger, self._pods = handle, handle.ledger, handle.ledger.pods
        self._pending, self._gangs, self._reservations, self._victim_costs = pending, gangs, reservations, victim_costs
        self._new_planner = partial(Planner, handle, victim_costs, nominations, finder)
        self._failures: dict[Hashable, _Failure] = {}
        self._still_wanted: set[Hashable] = set()  # The keys that this run has come across.

    def delay_s(self, topics: Collection[Topic]) -> float | None:
        if DAEMONSET in topics:
            return 0
        return min(self._pending.soon_s, DELAY_MAX_S) if self._pending.count or self._failures else None

    def eligibility(self, members: Sequence[PodInfo]) -> Eligibility:
        return eligibility_of(members, self._handle.configuration.queues, self._clock.now_s)

    def last_failure(self, info: PodInfo, eligibility: Eligibility) -> str:
        failure = self._failures.get(_key(info, eligibility))
        return failure.why if failure else ""

    def resume(self) -> Iterator[None]:
        """After a restart, give the nominated pods their room back before anyone else is placed."""
        planner = self._new_planner()
        for info in [each for each in self._pods.values() if each.pod.nominated_node and each.batch]:
            yield from self._victim_costs.catch_up()
            if info.phase is WAITING:
                planner.renominate(info)
            yield

    def run(self) -> Iterator[None]:
        planner = self._new_planner()
        for info in list(self._reservations.daemonsets):
            yield from self._consider(info, planner)
        considered = set[Gang]()
        for batch in self._batches():
            for info in self._pods_of(batch):
                gang = job_of(info).gang
                if info.pod.constraints.required_node or gang in considered:
                    break
                if gang is not None:
                    considered.add(gang)
                if not (yield from self._consider(info, planner)):  # The rest are no older.
                    break
        self._failures = {key: failure for key, failure in self._failures.items() if key in self._still_wanted}
        self._still_wanted.clear()

    def _batches(self) -> Iterator[Batch]:
        line, has_parts = self._pending.line, any(gang.at[WAITING_FOR_GANG] for gang in self._gangs.leaders)
        hopeful = (each for each in line.applications() if has_parts or _has_guarantee(each))
        return line.in_order(hopeful)

    def _pods_of(self, batch: Batch) -> Iterator[PodInfo]:
        """The rest are sorted only if the first has not ended the matter."""
        # While a batch may yet get a turn, nobody is evicted for it.
        if batch.pods and self._pending.line.is_stuck(batch) and not (batch.pool and batch.pool.is_blocked):
            yield self._pods[first := batch.pods.first]
            others = batch.pods.front(PODS_PER_BATCH_MAX)
            yield from (self._pods[uid] for uid in others if uid != first and uid in batch.pods)

    def _consider(self, info: PodInfo, planner: Planner) -> Generator[None, None, bool]:
        """Returns whether it has got its room."""
        if info.phase is not WAITING or not (members := preemptors_of(job_of(info))):
            return False
        eligibility, has_plan = self.eligibility(members), False
        self._still_wanted.add(key := _key(info, eligibility))
        if (not eligibility.denial or self._outranks_a_part(info)) and not self._is_too_soon(key):
            why_not = yield from planner.preempt(members, eligibility)
            self._note(key, why_not)
            has_plan = not why_not
        if eligibility.due_s:
            self.schedule(eligibility.due_s - self._clock.now_s)
            yield from self._victim_costs.catch_up()  # The delay is a good time to get the index ready.
        yield
        return has_plan

    def _outranks_a_part(self, info: PodInfo) -> bool:
        return any(
            has_priority(info, next(iter(gang.at[WAITING_FOR_GANG])))
            for gang in self._gangs.leaders
            if gang.at[WAITING_FOR_GANG]
        )

    def _is_too_soon(self, key: Hashable) -> bool:
        if (failure := self._failures.get(key)) is None:
            return False
        if failure.generation != self._ledger.generation and failure.retry_s > self._clock.now_s:
            self.schedule(failure.retry_s - self._clock.now_s)
        return failure.generation == self._ledger.generation or failure.retry_s > self._clock.now_s

    def _note(self, key: Hashable, why_not: str) -> None:
        count = earlier.count + 1 if (earlier := self._failures.pop(key, None)) else 1
        if why_not:
            retry_s = self._clock.now_s + back_off(count, RETRY_FIRST_S, RETRY_LONGEST_S)
            self._failures[key] = _Failure(why_not, count, self._ledger.generation, retry_s)


def _has_guarantee(application: Application) -> bool:
    return any(queue.spec.guaranteed for queue in application.queue.lineage)


def _key(info: PodInfo, eligibility: Eligibility) -> Hashable:
    """Pods with equal keys would fail alike."""
    assert info.batch is not None
    who = job_of(info).gang or info.batch.signature
    return who, info.leaf, info.payer.personal, info.pod.priority, bool(eligibility.denial)
