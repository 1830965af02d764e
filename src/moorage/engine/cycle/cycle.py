"""The scheduling decision: take the pod whose turn it is, and give it a node or a reason."""

from functools import partial
from itertools import chain

from moorage.engine.actions.backfill.backfill import Backfill
from moorage.engine.actions.backfill.planner import Planner
from moorage.engine.actions.flush import SWEEP_S, Sweeper
from moorage.engine.actions.gang_order.election import Election
from moorage.engine.actions.preempt.preempt import Preempt
from moorage.engine.actions.preempt.quota import EnforceMaxima
from moorage.engine.actions.reserve import Reserver
from moorage.engine.context import Context
from moorage.engine.controllers.gangs.registry import Gangs
from moorage.engine.controllers.gangs.task_groups import TaskGroupGang
from moorage.engine.controllers.nominations import Nominations
from moorage.engine.core.pod_info import PodInfo
from moorage.engine.core.work_queue import WorkQueue
from moorage.engine.cycle.gang_turn import GangTurn
from moorage.engine.cycle.leaders_first import LeadersFirst
from moorage.engine.cycle.swap import Swap
from moorage.engine.pending.pending import Pending
from moorage.engine.writers.binding.binder import Binder
from moorage.engine.writers.binding.volume_steps import unpin
from moorage.fit.changes import NODES
from moorage.fit.search import NoChoice
from moorage.queues.scheduling_queue import Batch

REVIEW_LATEST_S = 5  # However long the line, gangs and guarantees wait no longer for a review.


class Placer:
    def __init__(self, context: Context, pending: Pending, binder: Binder, work_queue: WorkQueue) -> None:
        ledger, clock = context.ledger, context.clock
        self.planner = planner = Planner(ledger, pending, clock)
        self.backfill = Backfill(context, pending, planner, partial(self._serve, goes_around=True))
        self.reserver = reserver = Reserver(ledger, pending, binder.bind_failures, planner, clock)
        self.nominations = nominations = Nominations(ledger, binder, reserver, work_queue, clock, context.outbox)
        self.gangs = gangs = Gangs(context, pending, nominations)
        self.swapper = Swap(ledger, pending, nominations, binder, reserver.choose)
        self.preemptor = Preempt(context, pending, gangs, nominations, reserver)
        self._assembler = GangTurn(ledger, pending, nominations, binder, reserver.choose, clock)
        self._election = Election(context, gangs, nominations, reserver.choose, planner)
        self._quota_keeper = EnforceMaxima(context, self.preemptor.victim_costs)
        self._ledger, self._pods, self._cluster = ledger, ledger.pods, ledger.cluster
        self._pending, self._binder, self._work_queue = pending, binder, work_queue
        self._outbox = context.outbox
        self._cutting_in = LeadersFirst(ledger.pods, pending, gangs)
        self.sweeper = sweeper = Sweeper(context, pending, binder.device_cleanup, self._refuse)
        reviewers = nominations, self.backfill, self.preemptor, self._election, reserver, self._quota_keeper
        self._chores = (*(each.review for each in reviewers), sweeper.line_up, sweeper.sweep, sweeper.recount)

    def __bool__(self) -> bool:
        pending, line = self._pending, self._pending.line
        return bool(pending.has_news or self._work_queue or any(self._chores) or line.hinted or line.next())

    def resume(self) -> None:
        """What was held before a restart is taken again before any pod has its turn."""

        def step() -> None:
            if next(steps, self) is not self:
                self._work_queue[self] = step

        steps = chain(self.preemptor.resume(), self._election.hold())
        self._work_queue[self] = step

    def take_in_changes(self) -> None:
        if NODES in self._cluster.changes.topics and self._pending.pools:
            self.sweeper.sweep.plan(self._soon_s)  # Reasons change, even where nothing comes to fit.
        self._pending.wake()
        self._binder.wake()
        self.nominations.wake()
        self._cluster.changes.clear()

    def place(self, attempts: int) -> None:
        """Chores get a turn only when no pod is awake, and in the order of `_chores`."""
        changes, pending, work_queue = self._cluster.changes, self._pending, self._work_queue
        while attempts > 0:
            attempts -= 1
            if changes.nodes or changes.topics:
                self.take_in_changes()
            if work_queue:
                work_queue.step()
            elif (batch := pending.next()) is not None:
                self._serve(self._cutting_in.leader_or(batch) if self.gangs.leaders else batch)
                if pending.line.backfill_lines:
                    self.backfill.move_up(batch.application.queue)
            elif pending.has_news:
                self._plan_chores()
            elif chore := next(filter(None, self._chores), None):
                chore.step()
                attempts -= chore.weight - 1
            else:
                self._cutting_in.clear()
                return

    def _plan_chores(self) -> None:
        """Something has happened, and that may matter to pods that it did not wake."""
        self._pending.has_news, soon_s = False, self._soon_s
        self._cutting_in.clear()
        self.backfill.plan_review()
        if self._pending.count:
            self.reserver.review.plan(soon_s)
            self.sweeper.plan(soon_s)
        if self._pending.count or self.preemptor.failures:
            self.preemptor.review.plan(min(soon_s, REVIEW_LATEST_S))
        if self.gangs.contenders:
            self._election.review.plan(min(soon_s, REVIEW_LATEST_S))
        if self._ledger.nominated_on:
            self.nominations.review.plan(soon_s)
        if self._quota_keeper.is_needed:
            self._quota_keeper.review.plan(soon_s)

    @property
    def _soon_s(self) -> float:
        """A chore's cost grows with the waiting pods, so its pause does too. It then takes a few percent of a core."""
        return min(0.25 + self._pending.count / 1000, SWEEP_S)

    def _serve(self, batch: Batch, *, goes_around: bool = False) -> None:
        pending, info = self._pending, self._pods[batch.pods.first]
        pod, gang = info.pod, info.gang
        if over := (batch.application.over_limit(info.request) if gang is None else gang.over_limit(info)):
            pending.hold(batch, info.request if gang is None else gang.uncovered(info), over)
        elif gang is not None and (placeholder := gang.placeholder_for(info)):
            assert isinstance(gang, TaskGroupGang)
            self.swapper.serve(gang, batch, info, placeholder)
        elif goes_around or not ((pending.pools or pending.held) and self._sleeps_untried(batch, info)):
            verdict = self.reserver.choose(info)
            if isinstance(verdict, NoChoice):
                self._refuse(batch, info, verdict)
                if pod.constraints.required_node and self.reserver.reserve(pod):
                    self.preemptor.review.plan(0)
            elif gang is None:
                self._binder.start(info, verdict)
            else:
                self._assembler.serve(gang, batch, info, verdict)

    def _sleeps_untried(self, batch: Batch, info: PodInfo) -> bool:
        if info.leaf.spec.properties.backfill and self.backfill.defer(batch, info):
            return True
        gang = info.gang
        return self._pending.sleep_if_refused(batch, info.pod, is_favoured=gang is not None and gang.is_favoured)

    def _refuse(self, batch: Batch, info: PodInfo, verdict: NoChoice, *, recount: bool = False) -> None:
        pod = info.pod
        if self._cluster.signature_of(pod) != batch.signature:
            self._pending.refile(info, batch.application)
            return
        self._pending.refuse(batch, pod, verdict, recount=recount)
        for claim in verdict.stale_pins:  # While a claim is pinned, autoscalers see no use in adding a node.
            self._outbox.send(unpin(claim))
        self._binder.device_cleanup.review(use.key for use in pod.constraints.device_claims)
        self._binder.device_cleanup.deallocate(verdict.stale_allocations)
