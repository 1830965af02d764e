"""Going down each leaf's line for the pods that have a right to others' room.

The leaves take short turns, so one tenant's hopeless searches do not keep another's preemptor waiting. A line is gone
through again only when that could turn out differently.
"""

import math
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache

from moorage.engine.actions.preempt import effort
from moorage.engine.actions.preempt.defragment import Defragmenter
from moorage.engine.actions.preempt.effort import Steps
from moorage.engine.actions.preempt.eligibility import (
    Eligibility,
    Headroom,
    eligibility_of,
    preemptors_of,
    preempts_by_priority,
)
from moorage.engine.actions.preempt.evaluator import Evaluator
from moorage.engine.actions.preempt.remnants import evict_remnants
from moorage.engine.cache.victim_costs import VictimCosts
from moorage.engine.controllers.gangs.registry import Gangs
from moorage.engine.controllers.handle import Handle
from moorage.engine.controllers.nominations import Nominations
from moorage.engine.core.action import Action
from moorage.engine.core.clock import back_off
from moorage.engine.core.gang import Gang
from moorage.engine.core.job import job_of
from moorage.engine.core.pod_info import WAITING, PodInfo
from moorage.engine.core.topics import DAEMONSET, EVENT, LINE
from moorage.engine.pending.pending import Pending
from moorage.engine.placement.finder import NodeFinder
from moorage.engine.placement.planning import Planning
from moorage.fit.rule import Topic
from moorage.model.timing import Step
from moorage.queues.queue import Queue
from moorage.queues.scheduling_queue import Batch

DELAY_MAX_S = 1  # From a change to the next run, however many pods wait.
RETRY_FIRST_S, RETRY_LONGEST_S = 1, 15
PODS_PER_BATCH_MAX = 1000  # In one pass through a line.
TURN_EFFORT, RUN_EFFORT = 50, 500  # In placements. Runs are short, because only a new run takes in news.


@dataclass(frozen=True, slots=True)
class _Failure:
    why: str
    count: int
    generation: int  # There is no use in trying again before something else has happened.
    retry_s: float
    of_age_s: float  # Or before the next pod has had its minimum run time.


@dataclass(slots=True)
class _Pass:
    """The latest pass through one line."""

    began_s: float = -math.inf
    standing: object = None  # What the leaf then asked for, and what was left of its guarantees.
    due_s: float = math.inf  # When the first job that it had to leave could next be tried.
    has_failed: bool = False  # Some search has.
    failures: dict[Hashable, _Failure] = field(default_factory=dict)

    def keep_failures_of(self, infos: Iterable[PodInfo]) -> None:
        self.failures = {key: self.failures[key] for key in map(_key, infos) if key in self.failures}

    def retry_s(self, info: PodInfo) -> float:
        failure = self.failures.get(_key(info))
        return failure.retry_s if failure else -math.inf


class Preempt(Action):
    wakes_on = frozenset((EVENT, LINE, DAEMONSET))
    deadline_s = 0.25
    weight = 16
    timed_as = Step.PREEMPTION

    def __init__(
        self,
        handle: Handle,
        pending: Pending,
        gangs: Gangs,
        nominations: Nominations,
        finder: NodeFinder,
        planning: Planning,
        victim_costs: VictimCosts,
    ) -> None:
        super().__init__(handle.clock)
        self._handle, self._ledger, self._pods = handle, handle.ledger, handle.ledger.pods
        self._pending, self._gangs, self._daemonsets, self._victim_costs = (
            pending,
            gangs,
            planning.daemonsets.waiting,
            victim_costs,
        )
        self._evaluator = Evaluator(handle, victim_costs, nominations, finder)
        self._defragmenter = Defragmenter(handle, pending, finder, planning, self._evaluator)
        # Both are by leaf. The pods of DaemonSets have a line of their own, under None.
        self._passes: dict[Queue | None, _Pass] = {}
        self._under_way: dict[Queue | Defragmenter | None, Steps[None]] = {}  # The one whose turn it is comes first.
        self._woken_s = -math.inf

    def delay_s(self, topics: Collection[Topic]) -> float | None:
        self._woken_s = self._clock.now_s
        if DAEMONSET in topics:
            return 0
        return min(self._pending.soon_s, DELAY_MAX_S) if self._pending.count or self._passes else None

    def eligibility(self, members: Sequence[PodInfo]) -> Eligibility:
        return eligibility_of(members, self._handle.configuration.queues, self._clock.now_s, self._most_free)

    def last_failure(self, info: PodInfo) -> str:
        latest = self._passes.get(None if info.pod.constraints.required_node else info.leaf)
        failure = latest.failures.get(_key(info)) if latest else None
        return failure.why if failure else ""

    def resume(self) -> Iterator[None]:
        """After a restart, finish the evictions and give the nominated pods their room, before any pod is placed."""
        evict_remnants(self._gangs, self._handle.evictions)
        for info in [each for each in self._pods.values() if each.pod.nominated_node and each.batch]:
            yield from self._victim_costs.catch_up()
            if info.phase is WAITING and not self._ledger.holds.ordered_on(info):
                self._evaluator.renominate(info)
            yield

    def run(self) -> Iterator[None]:
        has_unfinished = bool(self._under_way)  # Those lines may have had news since they were begun.
        self._begin_passes()
        spent = steps = 0
        while self._under_way and spent < RUN_EFFORT:
            leaf, turn_ends = next(iter(self._under_way)), spent + TURN_EFFORT
            work = self._under_way.pop(leaf)
            for amount in work:
                spent += amount
                while steps < spent // self.weight:
                    steps += 1
                    yield
                if spent >= turn_ends and not self._evaluator.is_booking:
                    self._under_way[leaf] = work
                    break
        self._evaluator.forget_search()
        if has_unfinished or self._under_way:
            self.schedule(0)
        elif (due_s := self._next_due_s()) < math.inf:
            self.schedule(max(due_s - self._clock.now_s, 0))

    # Which lines to go through.

    def _begin_passes(self) -> None:
        now_s, pause_s, passes = self._clock.now_s, self._pause_s, self._passes
        self._passes = {leaf: each for leaf, each in passes.items() if leaf in self._under_way}
        if any(info.phase is WAITING for info in self._daemonsets) and None not in self._under_way:
            latest = self._passes[None] = _Pass(math.inf, failures=passes.get(None, _Pass()).failures)
            self._under_way = {None: self._go_through_daemonsets(latest)} | self._under_way
        due = {}
        for leaf in [each for each in self._handle.applications.tree.root.walk() if each.demand and each.applications]:
            if leaf not in self._under_way and ((headroom := Headroom(leaf)) or preempts_by_priority(leaf)):
                latest = self._passes[leaf] = passes.get(leaf) or _Pass()
                standing = leaf.demand, headroom.left
                if standing != latest.standing or now_s >= self._due_s_of(latest, pause_s):
                    latest = self._passes[leaf] = _Pass(now_s, standing, failures=latest.failures)
                    due[leaf] = self._go_through(leaf, latest, headroom)
        self._under_way |= {leaf: due[leaf] for leaf in sorted(due, key=self._pending.order.of_queue)}
        if self._defragmenter not in self._under_way and self._defragmenter.due_s <= now_s:
            self._under_way[self._defragmenter] = self._defragmenter.go_through()

    @property
    def _pause_s(self) -> float:
        """Between two passes through a line whose standing is the same, for the sake of all other changes."""
        return min(self._pending.soon_s, RETRY_LONGEST_S)

    def _due_s_of(self, latest: _Pass, pause_s: float) -> float:
        return min(latest.due_s, latest.began_s + pause_s if latest.began_s <= self._woken_s else math.inf)

    def _next_due_s(self) -> float:
        pause_s = self._pause_s
        return min(
            self._defragmenter.due_s, *(self._due_s_of(each, pause_s) for each in self._passes.values()), math.inf
        )

    # One pass.

    def _go_through_daemonsets(self, latest: _Pass) -> Steps[None]:
        latest.keep_failures_of(infos := [each for each in self._daemonsets if each.phase is WAITING])
        for info in infos:
            yield from self._consider(info, latest)

    def _go_through(self, leaf: Queue, latest: _Pass, headroom: Headroom) -> Steps[None]:
        line, most_free, lowest = self._pending.line, cache(self._most_free), math.inf
        if preempts_by_priority(leaf):
            yield from effort.catch_up(self._victim_costs)
            lowest = self._ledger.victim_index.lowest_priority(leaf)
        waiting = line.applications()
        batches = [batch for each in leaf.applications if each in waiting for batch in line.batches_of(each)]
        firsts = {batch: self._pods[batch.pods.first] for batch in batches}
        hopeful = {
            each
            for each, info in firsts.items()
            if info.pod.priority > lowest or not headroom.rules_out(info, most_free)
        }
        applications = dict.fromkeys(each.application for each in batches if each in hopeful)
        in_order = [each for each in line.in_order(applications) if each in hopeful]
        latest.keep_failures_of(firsts[each] for each in in_order)
        in_order.sort(key=lambda each: latest.retry_s(firsts[each]))  # Retries wait for first tries.
        yield 1 + len(batches) // effort.BATCHES_PER_PLACEMENT
        considered = set[Gang]()
        for batch in in_order:
            for info in self._pods_of(batch, latest):
                gang = job_of(info).gang
                if info.pod.constraints.required_node or gang in considered:
                    break
                if gang is not None:
                    considered.add(gang)
                if not (yield from self._consider(info, latest)):  # The rest are no older.
                    break
            if latest.has_failed and self._clock.now_s > latest.began_s + DELAY_MAX_S:
                latest.due_s = self._clock.now_s  # Begin again, for the sake of any job that has become due meanwhile.
                return

    def _pods_of(self, batch: Batch, latest: _Pass) -> Iterable[PodInfo]:
        """The rest are sorted only if the first has not ended the matter."""
        if not batch.pods or (batch.pool and batch.pool.is_blocked):
            return
        if not self._pending.line.is_stuck(batch):  # While it may yet get a turn, nobody is evicted for it.
            latest.due_s = min(latest.due_s, self._clock.now_s + min(self._pending.soon_s, DELAY_MAX_S))
            return
        yield self._pods[first := batch.pods.first]
        others = batch.pods.front(PODS_PER_BATCH_MAX)
        yield from (self._pods[uid] for uid in others if uid != first and uid in batch.pods)

    def _consider(self, info: PodInfo, latest: _Pass) -> Steps[bool]:
        """Returns whether it has got its room."""
        if info.phase is not WAITING or not (members := preemptors_of(job_of(info))):
            return False
        failure = latest.failures.get(_key(info))
        if failure and failure.retry_s > self._clock.now_s:
            latest.due_s = min(latest.due_s, failure.retry_s)
            return False
        if failure and failure.generation == self._ledger.generation and self._clock.now_s < failure.of_age_s:
            latest.due_s = min(latest.due_s, failure.of_age_s)
            return False
        eligibility = self.eligibility(members)
        has_room = not eligibility.denial and (yield from self._try(info, members, eligibility, latest))
        if eligibility.due_s:
            latest.due_s = min(latest.due_s, eligibility.due_s)
            yield from effort.catch_up(self._victim_costs)  # The delay is a good time to get the index ready.
        yield effort.ELIGIBILITY
        return has_room

    def _try(self, info: PodInfo, members: Sequence[PodInfo], eligibility: Eligibility, latest: _Pass) -> Steps[bool]:
        key, generation = _key(info), self._ledger.generation
        began_s = self._clock.now_s
        why_not = yield from self._evaluator.preempt(members, eligibility)
        if why_not and eligibility.fallback and all(each.phase is WAITING for each in members):
            why_not = yield from self._evaluator.preempt(members, eligibility.fallback)
        count = earlier.count + 1 if (earlier := latest.failures.pop(key, None)) else 1
        if why_not:
            of_age_s = self._ledger.victim_index.next_of_age_s(began_s)
            retry_s = self._clock.now_s + back_off(count, RETRY_FIRST_S, RETRY_LONGEST_S)
            if count == 1 or (earlier and began_s < earlier.of_age_s):  # Pods may come of age in every second.
                retry_s = min(retry_s, of_age_s)
            if of_age_s < math.inf:
                why_not += ", while some pods have yet to have their queue's minimum run time"
            latest.failures[key] = _Failure(why_not, count, generation, retry_s, of_age_s)
            latest.due_s, latest.has_failed = min(latest.due_s, retry_s), True
        return not why_not

    def _most_free(self, resource: str) -> int:
        table = self._ledger.cluster.table
        table.refresh()
        return int(table.free(resource).max(initial=0))


def _key(info: PodInfo) -> Hashable:
    """Pods with equal keys would fail alike."""
    assert info.batch is not None
    return (
        job_of(info).gang or info.batch.signature,
        info.leaf,
        info.payer.personal,
        info.pod.priority,
        info.pod.time_limit,
    )
