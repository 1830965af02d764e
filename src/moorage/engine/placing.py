"""The scheduling decision: take the pod whose turn it is, and give it a node or a reason."""

from functools import partial
from itertools import chain

from moorage.engine.agenda import Agenda
from moorage.engine.backfill.filling import Backfill
from moorage.engine.backfill.planner import Planner
from moorage.engine.binding.binder import Binder
from moorage.engine.binding.volume_steps import unpin
from moorage.engine.context import Context
from moorage.engine.gangs.assembling import Assembler
from moorage.engine.gangs.cutting_in import CuttingIn
from moorage.engine.gangs.election import Election
from moorage.engine.gangs.registry import Gangs
from moorage.engine.gangs.swapping import Swapper
from moorage.engine.gangs.task_groups import TaskGroupGang
from moorage.engine.holds import Holds
from moorage.engine.preemption.preemptor import Preemptor
from moorage.engine.preemption.quota import QuotaKeeper
from moorage.engine.record import Record
from moorage.engine.reserving import Reserver
from moorage.engine.sweep import SWEEP_S, Sweeper
from moorage.engine.waiting import Waiting
from moorage.fit.changes import NODES
from moorage.fit.search import NoChoice
from moorage.queues.turns import Batch

REVIEW_LATEST_S = 5  # However long the line, gangs and guarantees wait no longer for a review.


class Placer:
    def __init__(self, context: Context, waiting: Waiting, binder: Binder, agenda: Agenda) -> None:
        ledger, clock = context.ledger, context.clock
        self.planner = planner = Planner(ledger, waiting, clock)
        self.backfill = Backfill(context, waiting, planner, partial(self._serve, goes_around=True))
        self.reserver = reserver = Reserver(ledger, waiting, binder.setbacks, planner, clock)
        self.holds = holds = Holds(ledger, binder, reserver, agenda, clock, context.outbox)
        self.gangs = gangs = Gangs(context, waiting, holds)
        self.swapper = Swapper(ledger, waiting, holds, binder, reserver.choose)
        self.preemptor = Preemptor(context, waiting, gangs, holds, reserver)
        self._assembler = Assembler(ledger, waiting, holds, binder, reserver.choose, clock)
        self._election = Election(context, gangs, holds, reserver.choose, planner)
        self._quota_keeper = QuotaKeeper(context, self.preemptor.losses)
        self._ledger, self._records, self._cluster = ledger, ledger.records, ledger.cluster
        self._waiting, self._binder, self._agenda = waiting, binder, agenda
        self._outbox = context.outbox
        self._cutting_in = CuttingIn(ledger.records, waiting, gangs)
        self.sweeper = sweeper = Sweeper(context, waiting, binder.device_cleanup, self._refuse)
        reviewers = holds, self.backfill, self.preemptor, self._election, reserver, self._quota_keeper
        self._chores = (*(each.review for each in reviewers), sweeper.line_up, sweeper.sweep, sweeper.recount)

    def __bool__(self) -> bool:
        waiting, turns = self._waiting, self._waiting.turns
        return bool(waiting.has_news or self._agenda or any(self._chores) or turns.ajar or turns.next())

    def resume(self) -> None:
        """What was held before a restart is taken again before any pod has its turn."""

        def step() -> None:
            if next(steps, self) is not self:
                self._agenda[self] = step

        steps = chain(self.preemptor.resume(), self._election.hold())
        self._agenda[self] = step

    def take_in_changes(self) -> None:
        if NODES in self._cluster.changes.topics and self._waiting.buckets:
            self.sweeper.sweep.plan(self._soon_s)  # Reasons change, even where nothing comes to fit.
        self._waiting.wake()
        self._binder.wake()
        self.holds.wake()
        self._cluster.changes.clear()

    def place(self, attempts: int) -> None:
        """Chores get a turn only when no pod is awake, and in the order of `_chores`."""
        changes, waiting, agenda = self._cluster.changes, self._waiting, self._agenda
        while attempts > 0:
            attempts -= 1
            if changes.nodes or changes.topics:
                self.take_in_changes()
            if agenda:
                agenda.step()
            elif (batch := waiting.next()) is not None:
                self._serve(self._cutting_in.leader_or(batch) if self.gangs.leaders else batch)
                if waiting.turns.whole_lines:
                    self.backfill.move_up(batch.application.queue)
            elif waiting.has_news:
                self._plan_chores()
            elif chore := next(filter(None, self._chores), None):
                chore.step()
                attempts -= chore.weight - 1
            else:
                self._cutting_in.clear()
                return

    def _plan_chores(self) -> None:
        """Something has happened, and that may matter to pods that it did not wake."""
        self._waiting.has_news, soon_s = False, self._soon_s
        self._cutting_in.clear()
        self.backfill.plan_review()
        if self._waiting.count:
            self.reserver.review.plan(soon_s)
            self.sweeper.plan(soon_s)
        if self._waiting.count or self.preemptor.failures:
            self.preemptor.review.plan(min(soon_s, REVIEW_LATEST_S))
        if self.gangs.contenders:
            self._election.review.plan(min(soon_s, REVIEW_LATEST_S))
        if self._ledger.promised_on:
            self.holds.review.plan(soon_s)
        if self._quota_keeper.is_needed:
            self._quota_keeper.review.plan(soon_s)

    @property
    def _soon_s(self) -> float:
        """A chore's cost grows with the waiting pods, so its pause does too. It then takes a few percent of a core."""
        return min(0.25 + self._waiting.count / 1000, SWEEP_S)

    def _serve(self, batch: Batch, *, goes_around: bool = False) -> None:
        waiting, record = self._waiting, self._records[batch.pods.first]
        pod, gang = record.pod, record.gang
        if over := (batch.application.over_limit(record.request) if gang is None else gang.over_limit(record)):
            waiting.hold(batch, record.request if gang is None else gang.uncovered(record), over)
        elif gang is not None and (placeholder := gang.placeholder_for(record)):
            assert isinstance(gang, TaskGroupGang)
            self.swapper.serve(gang, batch, record, placeholder)
        elif goes_around or not ((waiting.buckets or waiting.held) and self._sleeps_untried(batch, record)):
            verdict = self.reserver.choose(record)
            if isinstance(verdict, NoChoice):
                self._refuse(batch, record, verdict)
                if pod.constraints.required_node and self.reserver.reserve(pod):
                    self.preemptor.review.plan(0)
            elif gang is None:
                self._binder.start(record, verdict)
            else:
                self._assembler.serve(gang, batch, record, verdict)

    def _sleeps_untried(self, batch: Batch, record: Record) -> bool:
        if record.leaf.spec.properties.backfill and self.backfill.defer(batch, record):
            return True
        gang = record.gang
        return self._waiting.sleep_if_refused(batch, record.pod, is_favoured=gang is not None and gang.is_favoured)

    def _refuse(self, batch: Batch, record: Record, verdict: NoChoice, *, recount: bool = False) -> None:
        pod = record.pod
        if self._cluster.shape_of(pod) != batch.shape:
            self._waiting.refile(record, batch.application)
            return
        self._waiting.refuse(batch, pod, verdict, recount=recount)
        for claim in verdict.stale_pins:  # While a claim is pinned, autoscalers see no use in adding a node.
            self._outbox.send(unpin(claim))
        self._binder.device_cleanup.review(use.key for use in pod.constraints.device_claims)
        self._binder.device_cleanup.deallocate(verdict.stale_allocations)
