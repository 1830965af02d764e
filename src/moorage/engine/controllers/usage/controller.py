"""Keeping fair share and budgets up to date with the meter."""

import math
from collections.abc import Iterator
from itertools import chain

from moorage.config.queues.schema import BackfillOrder
from moorage.engine.commands import ListEnded
from moorage.engine.controllers.handle import Handle
from moorage.engine.controllers.usage.budget_review import BudgetReview
from moorage.engine.controllers.usage.ranks import Ranks
from moorage.engine.core.action import in_steps
from moorage.engine.core.pod_info import BOUND, PodInfo
from moorage.engine.core.work_queue import WorkQueue
from moorage.engine.facts import Fact, PodEnded
from moorage.engine.pending.pending import Pending
from moorage.engine.usage.days import DAY_S, RECALLED_DAYS, day_of
from moorage.engine.usage.fair_share import FairShare
from moorage.engine.usage.reading import Reading
from moorage.engine.writers.checkpoints import Checkpoints, RecordPlace
from moorage.model.ended_pod import EndedPod
from moorage.model.pod import Pod
from moorage.queues.queue import Queue

PAUSE_PER_STEP_S = 0.4  # Between updates, on top of a second. That keeps them to 1% of a core.
CLOCK_SKEW_MAX_S = 300  # Between this process and the one that wrote the checkpoint.


class UsageController:
    """Updates are lazy: they come just before a decision that could depend on them, and not on a timer."""

    def __init__(self, handle: Handle, pending: Pending, work_queue: WorkQueue, place: RecordPlace) -> None:
        ledger, tree = handle.ledger, handle.applications.tree
        self.fair_share = FairShare(tree)
        self.checkpoints = Checkpoints(place, ledger, self.fair_share, handle.outbox)
        self._handle, self._clock, self._work_queue, self._place = handle, handle.clock, work_queue, place
        self._meter, self._budgets = ledger.meter, ledger.budgets
        self._ranks, self._review = Ranks(self.fair_share, tree, pending, ledger.cluster), BudgetReview(handle, pending)
        self._steps: Iterator[None] | None = None
        self._due_s, self._starts = math.inf, 0
        self._recounts = 0
        self._seen_ending: set[str] | None = None  # UIDs, until the list of ended pods has come.
        self._has_begun = False

    @property
    def has_work(self) -> bool:
        return self._steps is not None or self.checkpoints.has_work

    def begin(self) -> None:
        """Call this before the first pod is taken in."""
        if self._has_begun:
            return
        self._has_begun, meter, now_s = True, self._meter, int(self._clock.now_s)
        checkpoint = self.checkpoints.restore()
        # A checkpoint that cannot be read may yet be mended, and may reach up to now.
        start_s = checkpoint.as_of_s if checkpoint else day_of(now_s) * DAY_S if self.checkpoints.is_restored else now_s
        meter.floor_s = min(max(start_s, meter.first_open_day * DAY_S), now_s + CLOCK_SKEW_MAX_S)
        if self._place.namespace and checkpoint:
            self._seen_ending = set()
            self._handle.outbox.journal.append(self._hear)
            self._handle.outbox.send(ListEnded(meter.floor_s))

    def record_changed(self) -> None:
        if self._has_begun and self.checkpoints.restore():
            self.reconfigure()

    def charge_ended(self, pods: list[EndedPod]) -> None:
        """Pods that ran on after the last checkpoint, and ended before this process could see them."""
        handle, seen, self._seen_ending = self._handle, self._seen_ending or set(), None
        handle.outbox.journal.remove(self._hear)
        for pod, ended_s in pods:
            known = handle.ledger.pods.get(pod.uid)
            is_ours = pod.node and pod.scheduler in handle.configuration.scheduler_names
            if is_ours and pod.uid not in seen and not (known and known.phase is BOUND):
                self.charge_unbooked(pod, ended_s)

    def charge_unbooked(self, pod: Pod, ended_s: float = math.inf) -> None:
        """A pod has ended before it had a queue, as happens while the queue file is broken."""
        queue, user = self._handle.applications.likely_account(pod, self._handle.configuration)
        account = self._meter.account_of(queue, user, PodInfo(pod, node=pod.node))
        since_s = max(pod.scheduled_s or pod.created_s, self._meter.floor_s)
        self._meter.charge(account, pod.request.named(), since_s, int(min(ended_s, self._clock.now_s)))
        self._meter.ends += 1
        if self._handle.applications.tree.find(queue) is None:  # Nothing else would ever remove its counters.
            self._meter.by_queue.pop(queue, None)
        if self._seen_ending is not None:
            self._seen_ending.add(pod.uid)

    def queue_changed(self, queue: Queue, *, is_new: bool, is_gone: bool) -> None:
        if is_gone:
            self._meter.by_queue.pop(queue.path, None)
        elif is_new and queue.is_dynamic and self.fair_share.queues:  # A reload ranks all when it is done.
            self._ranks.introduce(queue)

    def reconfigure(self) -> None:
        """No pod has a turn until this is done."""
        self._work_queue.add_steps(self.recount())

    def recount(self) -> Iterator[None]:
        """Work the budgets out afresh from the days, and the decayed usage of queues that have just got a half-life."""
        ledger, root = self._handle.ledger, self._handle.applications.tree.root.spec
        is_learned = any(each.backfill is BackfillOrder.LEARNED for _, each in root.all_properties())
        ledger.predicted.keep(ledger.pods.values(), is_kept=is_learned)
        counted = self.fair_share.configure(root)
        self._budgets.start_over(root)
        self._ranks.start_over()
        fair_share, budgets = self.fair_share, self._budgets
        self._meter.listeners = [
            *([fair_share.charge] if fair_share.queues else ()),
            *([budgets.charge] if budgets.exist else ()),
        ]
        self._steps, self._due_s, self._recounts = None, math.inf, self._recounts + 1
        self._clock.cancel(self)
        self._clock.cancel(budgets)
        if self._meter.listeners:
            yield from self._recall(self._meter.reading(self._clock.now_s), counted)

    def advance(self) -> None:
        now_s = self._clock.now_s
        if self._steps is None and self._due_s <= now_s:
            self._steps = self._update()
        elif self._budgets.exist and self._starts != self._meter.starts and self._steps is None:
            self._starts = self._meter.starts  # A budget may now run out sooner than its timer says.
            self._clock.after(min(self._due_s - now_s, DAY_S), self, lambda: None)
        if self._steps is not None and next(self._steps, self) is self:
            self._steps = None
        # Without queues, the running pods have yet to be charged.
        self.checkpoints.is_open = self._seen_ending is None and self._handle.configuration.queues is not None
        self.checkpoints.advance()

    def _recall(self, reading: Reading, counted: frozenset[str]) -> Iterator[None]:
        today, number, budgets = day_of(reading.now_s), self._recounts, self._budgets
        is_new = not self.fair_share.queues <= counted

        def charge_again() -> Iterator[None]:
            first = today - (RECALLED_DAYS if is_new else 31 if budgets.exist else -1)
            for day, account, used in reading.settled_rows(range(first, today + 1)):
                from_s, to_s = day * DAY_S, min((day + 1) * DAY_S, reading.now_s)
                if is_new:
                    self.fair_share.charge(account, used, from_s, to_s, counted)
                if budgets.exist and number == self._recounts:
                    budgets.charge(account, used, from_s, to_s)
                yield
            for info in list(self._handle.ledger.pods.values()) if budgets.exist else ():
                if info.charged_to is not None:
                    budgets.note_running(info)
                    yield

        yield from in_steps(charge_again())
        if number == self._recounts:
            yield from self._update()
            self._review.release_all()
            if budgets.exist:  # Any period ends at a midnight.
                self._clock.after(max((today + 1) * DAY_S - self._clock.now_s, 0), budgets, self.reconfigure)

    def _update(self) -> Iterator[None]:
        self._starts, settled, steps = self._meter.starts, self._meter.settle_all(), 0
        work = self._review.review(settled) if self._budgets.exist else settled
        for _ in in_steps(chain(work, self._ranks.update() if self.fair_share.queues else ())):
            steps += 1
            yield
        now_s = self._clock.now_s
        self._due_s = int(now_s) + 1 + PAUSE_PER_STEP_S * steps
        if self._budgets.exist and (mark_in_s := self._review.next_mark_in_s) < math.inf:
            self._clock.after(max(math.ceil(int(now_s) + mark_in_s), self._due_s) - now_s, self, lambda: None)

    def _hear(self, fact: Fact) -> None:
        if type(fact) is PodEnded and self._seen_ending is not None:
            self._seen_ending.add(fact.pod.uid)
