"""The scheduler as a state machine. `handle` takes in what has happened, and `decide` says what to do about it."""

import math
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import NamedTuple, assert_never, cast

from moorage.config.queues.schema import QueueConfig, QueueSpec
from moorage.config.settings import Settings
from moorage.engine.actions.backfill.backfill import Backfill
from moorage.engine.actions.backfill.planner import Planner
from moorage.engine.actions.expire_orders import ExpireOrders
from moorage.engine.actions.flush import Flush, Report
from moorage.engine.actions.forecast.forecast import Forecast
from moorage.engine.actions.leftovers import GiveLeftovers
from moorage.engine.actions.lend import Lend
from moorage.engine.actions.move_preemptors import MovePreemptors
from moorage.engine.actions.preempt.preempt import Preempt
from moorage.engine.actions.preempt.quota import EnforceMaxima
from moorage.engine.actions.reserve.reserve import Reserve
from moorage.engine.actions.shadow import Shadow
from moorage.engine.actions.show_kept_room import ShowKeptRoom
from moorage.engine.cache.ledger import Ledger
from moorage.engine.cache.victim_costs import VictimCosts
from moorage.engine.commands import Bind, Command, Patch, Read, SetCondition
from moorage.engine.controllers.applications.admission import Admissions
from moorage.engine.controllers.applications.lifecycle import Applications
from moorage.engine.controllers.gangs.registry import Gangs
from moorage.engine.controllers.handle import Handle
from moorage.engine.controllers.nominations import Nominations
from moorage.engine.controllers.orders import OrderController
from moorage.engine.controllers.pods import PodController
from moorage.engine.controllers.policy import PolicyController
from moorage.engine.controllers.usage.controller import UsageController
from moorage.engine.core.action import Actions
from moorage.engine.core.clock import Clock
from moorage.engine.core.configuration import Configuration
from moorage.engine.core.outbox import Outbox
from moorage.engine.core.pod_info import PodInfo
from moorage.engine.core.store import Store
from moorage.engine.core.sync_state import SyncState
from moorage.engine.core.topics import EVENT
from moorage.engine.core.work_queue import WorkQueue
from moorage.engine.cycle.cycle import Cycle
from moorage.engine.events import (
    Changed,
    Deleted,
    EndedListed,
    Event,
    GroupsResolved,
    Listed,
    PeerQueues,
    QueuesRead,
    Replied,
    Stopping,
    Unavailable,
    WatchLost,
    WatchResumed,
)
from moorage.engine.facts import NodeChanged, QueueChanged
from moorage.engine.pending.pending import Pending
from moorage.engine.placement.advance_reservations import AdvanceReservations
from moorage.engine.placement.bind_failures import BindFailures
from moorage.engine.placement.finder import NodeFinder
from moorage.engine.placement.kept_room import KeptRooms
from moorage.engine.placement.min_resources import MinResources
from moorage.engine.placement.moves import Moves
from moorage.engine.placement.planning import Planning
from moorage.engine.placement.plans import DaemonSetPlans, Plans
from moorage.engine.usage.budgets import Budgets
from moorage.engine.writers.binding.binder import Binder
from moorage.engine.writers.checkpoints import RecordPlace
from moorage.engine.writers.conditions import Conditions
from moorage.engine.writers.evictions import Evictions
from moorage.fit.cluster import Cluster
from moorage.fit.devices.offers import SLICE_ALLOWANCE
from moorage.model.kinds import CONFIG_MAP, DEVICE_CLAIM, JOB, KINDS, NAMESPACE, POD, Follower, Kind
from moorage.model.pod import Pod
from moorage.model.timing import Step, Timer
from moorage.policy import Policy
from moorage.queues.queue import Queue
from moorage.queues.tree import QueueTree

__all__ = ["Budget", "Engine", "RecordPlace"]


class Budget(NamedTuple):
    """How much one `decide` may start. It keeps the engine close behind the writers. A `Timer` keeps slices short."""

    placements: int = 100
    conditions: int = 100
    selector_cost: float = SLICE_ALLOWANCE  # Of trying device selectors, which a timer could not interrupt.


class Engine:
    """Its attributes are for the queries beside it in this package. Code outside reads through a `View`."""

    def __init__(  # noqa: PLR0915 - It is the one list of the parts.
        self,
        scheduler_names: frozenset[str] = frozenset({"yunikorn"}),
        *,
        policy: Policy = Policy(),  # noqa: B008
        record: RecordPlace = RecordPlace(),  # noqa: B008
        reserves: bool = True,
        shadows: bool = False,
        is_watched: bool = True,
        forecasts: bool = True,
    ) -> None:
        """Unless it `is_watched`, as in a replay, it spares itself advice and reports of progress that nobody reads."""
        # The books.
        self.clock = clock = Clock()
        self.cluster = cluster = Cluster(advises=is_watched)
        self.tree, self.sync_state = QueueTree(), SyncState()
        self.pods: dict[str, PodInfo] = {}  # By UID.
        self._outbox = outbox = Outbox(clock)
        self.journal, self.checkers = outbox.journal, outbox.checkers
        cluster.on_node_change = lambda before, after: self.journal.note(NodeChanged(before, after))
        self.tree.on_change = self._queue_changed
        self.configuration = configuration = Configuration(scheduler_names, clock, outbox)
        self._conditions = conditions = Conditions(self.pods, outbox)
        self.policy = PolicyController(policy, outbox)
        order = self.policy.order(cluster.table.capacity)
        self.pending = pending = Pending(cluster, self.tree.root, order, conditions.tell, self.journal)
        self.ledger = ledger = Ledger(self.pods, cluster, pending, Budgets(self.tree, clock), clock)
        self.policy.attach(ledger, pending)
        victim_costs = VictimCosts(ledger.victim_index, self.policy.victim_costs)

        # Finding nodes.
        self.min_resources, self.plans = MinResources(cluster), Plans(ledger, pending, self.journal)
        pending.keeps_all = self.plans.keeps_all
        daemonsets, moves = DaemonSetPlans(ledger, pending, self.journal), Moves(ledger, outbox)
        advance, failures = AdvanceReservations(ledger, pending), BindFailures(cluster.suspects, clock)
        reservation_kinds = advance, self.min_resources, moves, daemonsets, self.plans
        self.finder = finder = NodeFinder(ledger, failures, moves, advance, reservation_kinds)
        self.planning = planning = Planning(finder, pending, self.plans, daemonsets)
        self.kept = KeptRooms(ledger, planning, self.min_resources, moves)

        # Writers and controllers.
        self.binder = Binder(configuration, finder, conditions, outbox)
        self.evictions = Evictions(ledger, victim_costs, outbox)
        self.applications = Applications(self.tree, pending, clock, outbox)
        handle = Handle(
            configuration,
            ledger,
            self.applications,
            self.min_resources,
            moves,
            self.evictions,
            conditions,
            clock,
            outbox,
        )
        self._work_queue = work_queue = WorkQueue()
        self._nominations = nominations = Nominations(finder, self.binder, work_queue, outbox)
        # To a shadow, the real scheduler's placeholders are pods like any other.
        self.gangs = gangs = Gangs(
            handle, pending, nominations, work_queue, enabled=not shadows, shows_progress=is_watched
        )
        self._orders = orders = OrderController(handle, pending, nominations, planning, advance)
        self.admissions = Admissions(handle, gangs, orders)
        self.usage = usage = UsageController(handle, pending, work_queue, record)
        self._pod_controller = PodController(
            handle, self.admissions, self.binder, nominations, gangs.objects, usage, orders
        )

        # The cycle, and the actions in the order in which they run.
        self.cycle = cycle = Cycle(handle, pending, finder, planning, self.binder, nominations, gangs)
        self.planner = Planner(pending, finder, planning, clock)
        self.backfill = Backfill(handle, pending, self.planner, cycle, self.kept, is_watched=is_watched)
        cycle.gates.append(self.backfill)
        self.preempt = Preempt(handle, pending, gangs, nominations, finder, planning, victim_costs)
        self._reserve = Reserve(handle, pending, gangs, nominations, finder, planning, enabled=reserves)
        report = Report(handle, pending, self.binder.device_cleanup)
        self._flushes = [Flush(handle, pending, finder, cycle, report, recounts=each) for each in (False, True)]
        shown, promises = ShowKeptRoom(handle, self.kept), self.backfill.promises
        self.forecast = forecast = Forecast(handle, pending, advance, only_first=forecasts and not is_watched)
        self.idle_meter = shown.meter
        conditions.remark_on = lambda info: (
            shown.remark_on(info) or promises.remark_on(info) or forecast.remark_on(info)
        )
        actions = (
            MovePreemptors(ledger, pending, nominations, clock),
            self.backfill,
            self.preempt,
            self._reserve,
            Lend(ledger, pending, (self.plans, daemonsets), cycle),
            GiveLeftovers(pending, finder, cycle),
            EnforceMaxima(handle, pending, victim_costs),
            ExpireOrders(handle, orders),
            *([shown] if is_watched else []),
            report,
            *self._flushes,
            *([forecast] if forecasts else []),
        )
        self.shadow = Shadow(handle, pending, finder) if shadows else None
        self._actions = Actions((self.shadow,) if self.shadow else actions, clock)

        self._stores = _stores(
            cluster.followers(),
            ledger.devices.followers(),
            {DEVICE_CLAIM: lambda key, _: ledger.abandoned.review([key])},
            gangs.objects.followers(),
            gangs.followers(),
            victim_costs.followers(),
            {JOB: ledger.follow_job, CONFIG_MAP: configuration.stage},
            {CONFIG_MAP: usage.checkpoints.follow, JOB: lambda *_: advance.follow_time_limits()},
            {NAMESPACE: self.admissions.follow_namespace, JOB: handle.jobs.follow},
        )
        self._queues_in_force: QueueConfig | None = None
        self._recovered = False

    @property
    def settings(self) -> Settings:
        return self.configuration.settings

    @property
    def ready(self) -> bool:
        """Whether it has recovered, and sees the cluster. Otherwise it places nothing."""
        return self._recovered and bool(self.sync_state)

    @property
    def rescued(self) -> int:
        """How many wake-ups only a flush has caught. Each is a bug."""
        return sum(flush.rescued for flush in self._flushes)

    def knows(self, kind: Kind, key: str) -> bool:
        """For any kind but pods."""
        return key in self._stores[kind]

    def keys_of(self, kind: Kind) -> Iterator[str]:
        """Likewise."""
        return iter(self._stores[kind])

    def handle(self, event: Event, now_s: float) -> None:
        self.clock.now_s = now_s
        match event:
            case Changed() if event.kind is POD:
                self._pod_controller.changed(cast("Pod", event.subject))
            case Replied():
                self._replied(event)
            case Deleted() if event.kind is POD:
                self._pod_controller.deleted(event.subject.uid)
            case Listed() if event.kind is POD:
                self._pod_controller.listed(cast("list[Pod]", event.objects), event.started_s)
                self.sync_state.listed(POD)
            case Changed() | Deleted() | Listed() | Unavailable():
                self._others_seen(event)
            case WatchLost(kind) | WatchResumed(kind):
                (self.sync_state.lost if isinstance(event, WatchLost) else self.sync_state.regained)(kind)
            case _:
                self._told(event)
        self._recover()
        self.ledger.generation += 1
        self.cluster.changes.topics[EVENT] = None

    def decide(self, now_s: float, budget: Budget, timer: Timer | None = None) -> list[Command]:
        self.clock.now_s = now_s
        self.clock.run_due()
        self.cluster.devices.offers.advance(budget.selector_cost)
        self.cluster.settle()
        if self._recovered:
            self.usage.advance()
        if self.ready:
            self._take_in_changes()
            if self.shadow is None:
                self.binder.advance()
            if timer:
                timer.begin()
            self._work(budget.placements, timer)
            if timer:
                timer.lap(Step.PLACING)
            self.evictions.advance()
            self._conditions.write(0 if self.shadow else budget.conditions)
        return self._outbox.take()

    def next_decision_s(self, budget: Budget) -> float:
        """When `decide` next has something to do, if no event comes first."""
        return (
            -math.inf
            if (self.ready and self._has_work(budget)) or self._outbox or self.usage.has_work
            else self.clock.next_deadline_s
        )

    def _work(self, steps: int, timer: Timer | None) -> None:
        """Follow-ups come first, then the pod whose turn it is, and actions when no pod is active."""
        changes, pending, work_queue = self.cluster.changes, self.pending, self._work_queue
        pod_timer = timer if timer and timer.times_pods else None
        if steps and not (work_queue or changes.nodes or changes.topics):
            self._actions.step_overdue(timer)
        while steps > 0:
            steps -= 1
            if changes.nodes or changes.topics:
                self._take_in_changes()
            if pod_timer:
                pod_timer.lap(None)
                pending.line.settle(pod_timer)
            if work_queue:
                work_queue.step()
            elif self.shadow is None and (batch := pending.next()) is not None:
                self.cycle.take_turn(batch, pod_timer)
            else:
                self.cycle.leaders_first.clear()
                if not (weight := self._actions.step(timer)):
                    return
                steps -= weight - 1
            if timer and timer.is_up():
                return

    def _take_in_changes(self) -> None:
        self.cluster.settle()
        if self.pending.departed:
            self.planning.take_in_changes()
        self.pending.take_in_changes()
        self.binder.take_in_changes()
        self._nominations.take_in_changes()
        self._actions.take_in(self.cluster.changes)
        self.cluster.changes.clear()

    def _has_work(self, budget: Budget) -> bool:
        if self.cluster.devices.offers.backlog:
            return True
        if self.shadow is not None:
            return bool(self.cluster.changes or (budget.placements and self._actions))
        line = self.pending.line
        return bool(
            self.cluster.changes
            or self.binder
            or self.evictions
            or (budget.placements and (self._work_queue or self._actions or line.hinted or line.next()))
            or (budget.conditions and self._conditions)
        )

    def _recover(self) -> None:
        """Pods are taken in only after every first list and the queues, since those decide where each belongs.

        No quota can be trusted until every running pod is charged to its queue.
        """
        if self._recovered or self.sync_state.unlisted or self.configuration.is_reading:
            return
        self.usage.begin()
        self._pod_controller.open()
        if not self.admissions.unbooked or self.configuration.queues is None:
            self._recovered = True
            # The room that was kept before a restart is taken again before any pod's turn.
            resumed = () if self.shadow else chain(self.preempt.resume(), self._reserve.resume())
            self._work_queue.add_steps(chain(self.usage.recount(), resumed))
            self._outbox.info("core.scheduler", "recovered", pods=len(self.pods), nodes=len(self.cluster.table.hosts))

    def _told(self, event: QueuesRead | GroupsResolved | EndedListed | Stopping | PeerQueues) -> None:
        match event:
            case QueuesRead():
                self.configuration.queues_read(event)
                self._reconfigure()
            case GroupsResolved():
                self.admissions.groups.resolved(event)
            case EndedListed(pods):
                self.usage.charge_ended(pods)
            case Stopping():
                self.usage.checkpoints.stop()
            case PeerQueues(queues):
                assert self.shadow is not None
                self.shadow.compare_queues(queues)
            case _:
                assert_never(event)

    def _queue_changed(self, queue: Queue, before: QueueSpec | None, after: QueueSpec | None) -> None:
        self.journal.note(QueueChanged(queue, before, after))
        self.admissions.queues_changed()
        self.gangs.queue_changed(queue)
        self.usage.queue_changed(queue, is_new=before is None, is_gone=after is None)

    def _reconfigure(self) -> None:
        queues = self.configuration.queues
        self.cluster.configure(self.settings, queues)
        if queues is not None and queues is not self._queues_in_force:
            self._recovered &= self._queues_in_force is not None  # The first good queues are where recovery begins.
            self._queues_in_force = queues
            self.applications.configure(queues)
            if self._recovered:
                self.usage.reconfigure()
        self._orders.apply()
        self.admissions.review_all()

    def _others_seen(self, event: Changed | Deleted | Listed | Unavailable) -> None:
        store = self._stores[event.kind]
        match event:
            case Changed(_, subject):
                store.changed(subject)
            case Deleted(_, subject):
                store.deleted(subject)
            case Listed(kind, subjects, started_s):
                store.listed(subjects, started_s)
                self.cluster.set_available(kind, None)
                self.sync_state.listed(kind)
            case Unavailable(kind, why):
                self.cluster.set_available(kind, why)
                self.sync_state.listed(kind)
        if event.kind.custom and isinstance(event, Listed | Unavailable):
            self.gangs.availability_changed()
        elif event.kind is CONFIG_MAP:
            self.usage.record_changed()
            if not (isinstance(event, Changed | Deleted) and event.subject.name in self.usage.checkpoints.names):
                self.configuration.reload()
                self._reconfigure()

    def _replied(self, reply: Replied) -> None:
        request, now_s = reply.request, self.clock.now_s
        if isinstance(request, (Bind, SetCondition)):
            self._pod_controller.replied(request.pod, reply, now_s)
        elif isinstance(request, Read | Patch) and isinstance(request.subject, Pod):
            self._pod_controller.replied(request.subject, reply, now_s)
        elif isinstance(request, Read | Patch) and request.subject.uid:
            self._stores[request.kind].replied(request.subject, reply, now_s)
        self._outbox.replied(reply)


def _stores(*followers: Mapping[Kind, Follower]) -> dict[Kind, Store]:
    """The followers of a kind are told in the order given."""
    return {
        kind: Store(*(each[kind] for each in followers if kind in each)) for kind in KINDS.values() if kind is not POD
    }
