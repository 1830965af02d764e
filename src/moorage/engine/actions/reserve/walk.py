"""What each job gets when its turn comes in one walk down the line: a plan, the lead, or nothing."""

from collections.abc import Hashable, Iterator
from functools import partial

from moorage.engine.actions.reserve.contest import Contest
from moorage.engine.actions.reserve.line import gang_job
from moorage.engine.actions.reserve.parts import Parts
from moorage.engine.actions.reserve.review import Review
from moorage.engine.controllers.gangs.registry import Candidacy, Gangs
from moorage.engine.controllers.handle import Handle
from moorage.engine.core.gang import Gang
from moorage.engine.core.job import Job, plannable_job_of
from moorage.engine.core.pod_info import PodInfo
from moorage.engine.pending.pending import Pending
from moorage.engine.pending.reasons import Held, waits_for
from moorage.engine.placement.future_placement import is_count_exact
from moorage.engine.placement.plan import Plan, Terms
from moorage.engine.placement.planning import Planning, is_larger, keeps_nodes_from
from moorage.engine.placement.precedence import has_priority
from moorage.fit.demand import count_fitting
from moorage.model.resources import NOTHING, sum_of
from moorage.queues.quota import OverLimit

EFFORT_MAX, RESUME_AFTER_S = 10_000, 10  # After so much, the costly searches are left for a later walk.
LEADERS_MAX = 200  # Gangs that do not compete could otherwise have a plan on every node.
AGE_MIN_S = 2  # Of a single pod. Most start sooner.


class Walk:
    def __init__(
        self,
        handle: Handle,
        pending: Pending,
        gangs: Gangs,
        planning: Planning,
        parts: Parts,
        review: Review,
        singles: int,
    ) -> None:
        """`singles` is how many single pods may have a plan, apart from those of DaemonSets."""
        self._pods, self._cluster, self._clock = handle.ledger.pods, handle.ledger.cluster, handle.clock
        self._pending, self._gangs, self._planning, self._plans = pending, gangs, planning, planning.plans
        self._parts, self._review, self._singles_max, self._holds = parts, review, singles, handle.ledger.holds
        self.singles = 0  # How many have had a plan, or have turned out to need none.
        self._largest = NOTHING  # The most of each resource that one of them asks for.
        self._effort_max = planning.effort + EFFORT_MAX
        self.contest = Contest(self._cluster)
        self._denied: set[Hashable] = set()  # The kinds of job that no plan has been found for.

    def consider_pods(self, first: PodInfo, rank: int) -> Iterator[None]:
        """The pods of one batch, for as long as they get plans."""
        batch, is_required = first.batch, bool(first.pod.constraints.required_node)
        if batch is None or not (is_required or self._has_turn(first)) or self._is_left_to_backfill(first):
            return
        if waits_for(batch, Held) or (first.gang and (first.gang.is_contending or first.gang.placeholder_for(first))):
            return
        others = batch.pods.front(max(self._singles_max - self.singles, 0)) if batch.pods.first == first.pod.uid else ()
        for info in dict.fromkeys((first, *map(self._pods.__getitem__, others))):
            job = Job(info, None)
            if info.batch is not batch or self._planning.plans_for(job).of(job) in self.contest.plans:
                continue
            if not (is_required or (self._has_turn(info) and self._is_old_enough(info))):
                return
            over = self.contest.over_limit(job)
            if (over and (is_required or not self._may_save(job, over))) or not (plan := self._plan(job, rank, over)):
                return
            if not plan.is_firm:
                self._planning.firm_up(plan, self.contest.wanted)
            self.contest.admit(job, plan, over)
            if not is_required:
                self._count_single(info)
            yield

    def confirm(self, job: Job) -> None:
        """Let a single pod's plan stand without a review."""
        if (plan := self._plans.of(job)) is not None and job.is_waiting:
            self.contest.admit(job, plan, self.contest.over_limit(job))

    def consider_gang(self, gang: Gang, rank: int) -> Iterator[None]:
        if not (gang.members and gang.is_contending):
            return
        job, contest = gang_job(gang), self.contest
        candidacy = self._gangs.contenders.get(gang) or Candidacy()
        if (not gang.is_committed and self._is_left_to_backfill(job.first)) or self._holds.on(job):
            candidacy.rival = None
            self._stand_back(gang, None)
            return
        rival = candidacy.yields_to if candidacy.yields_to and candidacy.yields_to.leads else contest.rival_of(job)
        over = None if rival else contest.over_limit(job)
        if rival or (over and not self._may_save(job, over)):
            candidacy.rival = rival or (saver.gang if over and (saver := contest.saving.get(over.quota)) else None)
            self._stand_back(gang, candidacy.rival)
            if over:
                yield
            return
        candidacy.rival = None
        if not gang.has_placeholders:
            self._parts.give_up(gang, None)
        plan = self._plan(job, rank, over) if len(job.members) == job.missing else None
        takes_part = gang.has_placeholders and (gang.is_committed or plan is not None or self._has_a_place(job))
        if plan or takes_part:
            contest.admit(job, plan, over)
        self._gangs.set_leads(gang, leads=takes_part or gang.is_committed or plan is not None)
        yield

    def _stand_back(self, gang: Gang, senior: Gang | None) -> None:
        if gang.leads or gang.placed:
            self._gangs.set_leads(gang, leads=False)
            self._parts.give_up(gang, senior)

    def _plan(self, job: Job, rank: int, over: OverLimit | None) -> Plan | None:
        """A job that is over a limit saves up quota alone. Nodes would stand idle for it in vain."""
        planning, review, grounds = self._planning, self._review, self._review.grounds(job, over)
        plan = planning.plans_for(job).of(job)
        if plan is None and job.gang and len(self.contest.leaders) >= LEADERS_MAX:
            return None
        # A job that has saved up its quota goes straight on to a plan for nodes, or those behind would take that quota.
        has_saved_up = plan is not None and not plan.placements and over is None
        if plan is not None and (plan.terms is Terms.STRICT or not (has_saved_up or review.is_sound(plan))):
            return None
        if plan is not None and review.has_stalled(plan):
            planning.stall(plan)
            plan = None
        patience = planning.patience[job.identity]
        is_outdated = plan is not None and not plan.placements and not all(each.node for each in plan.awaited)
        if plan is None or is_outdated or patience.grounds != grounds:
            if patience.retry_s > self._clock.now_s:
                self._review.look_again(patience.retry_s - self._clock.now_s)
                return plan
            if (plan := self._find(job, over)) is None:
                return None
            plan.rank, patience.grounds = rank, grounds
            planning.adopt(plan)
            review.has_stalled(plan)
        return plan

    def _find(self, job: Job, over: OverLimit | None) -> Plan | None:
        planning, first = self._planning, job.first
        patience, signatures = planning.patience[job.identity], frozenset(batch.signature for batch in job.batches)
        is_typical = not (patience.own_stallers or first.payer.limits or (job.gang and job.gang.placed))
        kind = (
            (
                signatures,
                planning.reservations_barring(job),
                job.missing,
                frozenset(job.demands.items()),
                patience.horizon,
            )
            if is_typical
            else job.identity
        )
        if kind in self._denied:
            planning.note_denial(job)
            return None
        if (
            planning.effort > self._effort_max
            and job.identity not in self._plans.owners
            and not is_count_exact(self._cluster, job)
        ):
            self._review.look_again(RESUME_AFTER_S)
            return None
        plan = planning.find(job, () if over or first.pod.constraints.required_node else self._taken_from(job))
        if plan is not None and over:
            plan.place({})
        if plan is None or not plan.distance:  # If it lacks nothing, then room is not what it waits for.
            self._denied.add(kind)
            if plan is not None and job.gang is None:
                self._count_single(first)
            return None
        return plan

    def _taken_from(self, job: Job) -> Iterator[str]:
        yield from self._planning.daemonsets.on_node
        for plan in filter(None, (self._plans.of(each.job) for each in self.contest.plans)):  # A plan may have moved.
            if plan.job.is_waiting and keeps_nodes_from(plan, job):
                yield from plan.needs
        for plan in self._plans.owners.values() if job.gang is None else ():
            owner = plan.job.first
            if (
                plan.job.gang is None
                and plan.job.is_waiting
                and is_larger(owner, job.first)
                and not has_priority(job.first, owner)
            ):
                yield from plan.needs
        waiting = (plan for plan in self._plans.strict.values() if plan.job.is_waiting)
        seniors = [plan for plan in waiting if self._plans.precedes(plan.job.first, job.first)]
        self._planning.note_seniors(job, seniors)
        yield from (node for plan in seniors for node in plan.needs)

    def _may_save(self, job: Job, over: OverLimit) -> bool:
        """No pod's end says when an application's slot comes free, so a job that lacks one keeps nothing."""
        return bool(over.resource) and over.wanted <= over.limit and over.quota not in self.contest.saving

    def _has_a_place(self, job: Job) -> bool:
        """A gang that cannot be whole still takes placeholders, since only then does its timeout run."""
        return any(map(partial(count_fitting, self._cluster, supply=self._cluster.table.free), job.demands))

    def _is_left_to_backfill(self, info: PodInfo) -> bool:
        return bool(self._plans.strict and self._plans.of_leaf(info.leaf) and plannable_job_of(info))

    def _count_single(self, info: PodInfo) -> None:
        self.singles += 1
        self._largest = sum_of((self._largest, info.pod.request.beyond(self._largest)))

    def _has_turn(self, info: PodInfo) -> bool:
        """Small pods ahead must not use up the plans, since it is the large that starve."""
        return self.singles < self._singles_max or bool(self._singles_max and not info.pod.request.fits(self._largest))

    def _is_old_enough(self, info: PodInfo) -> bool:
        # A pod that has never been refused had no room kept before a restart, so the others get their turns first.
        since_s = info.pod.created_s if info.pod.condition else max(info.pod.created_s, info.asked_s)
        if (young_s := since_s + AGE_MIN_S - self._clock.now_s) > 0:
            self._review.look_again(young_s)
        return young_s <= 0
