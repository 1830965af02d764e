"""The scheduler as a state machine. `handle` takes in what has happened, and `decide` says what to do about it."""

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple, assert_never, cast

from moorage.config.queues.schema import QueueConfig, QueueSpec
from moorage.config.settings import Settings
from moorage.engine.actions.shadow import Shadow
from moorage.engine.cache.ledger import Ledger
from moorage.engine.commands import Bind, Command, Patch, Read, SetCondition
from moorage.engine.context import Context
from moorage.engine.controllers.applications.admission import Admissions
from moorage.engine.controllers.applications.lifecycle import Applications
from moorage.engine.controllers.pods import PodController
from moorage.engine.core.clock import Clock
from moorage.engine.core.configuration import Configuration
from moorage.engine.core.gang import Gang
from moorage.engine.core.outbox import Outbox
from moorage.engine.core.pod_info import PodInfo
from moorage.engine.core.store import Store
from moorage.engine.core.sync_state import SyncState
from moorage.engine.core.work_queue import WorkQueue
from moorage.engine.cycle.cycle import Placer
from moorage.engine.events import (
    Changed,
    Deleted,
    Event,
    GroupsResolved,
    Listed,
    PeerQueues,
    QueuesRead,
    Replied,
    Unavailable,
    WatchLost,
    WatchResumed,
)
from moorage.engine.facts import NodeChanged, NodeReserved, QueueChanged
from moorage.engine.pending.pending import Pending
from moorage.engine.writers.binding.binder import Binder
from moorage.engine.writers.conditions import Conditions
from moorage.engine.writers.evictions import Evictions
from moorage.fit.cluster import Cluster
from moorage.model.kinds import CONFIG_MAP, JOB, NAMESPACE, POD, Kind
from moorage.model.pod import Pod
from moorage.queues.queue import Queue
from moorage.queues.tree import QueueTree


class Budget(NamedTuple):
    """How much one `decide` may start. It keeps slices short, and the engine close behind the writers."""

    placements: int = 100
    conditions: int = 100


class Engine:
    def __init__(
        self,
        scheduler_names: frozenset[str] = frozenset({"yunikorn"}),
        *,
        reserves: bool = True,
        shadows: bool = False,
        shows_progress: bool = True,
    ) -> None:
        self.clock = clock = Clock()
        self.cluster = cluster = Cluster()
        self.tree = QueueTree()
        self.sync_state = SyncState()
        self.pods: dict[str, PodInfo] = {}  # By UID.

        self._outbox = outbox = Outbox(clock)
        self.journal = journal = outbox.journal
        self.checkers = outbox.checkers
        cluster.on_node_change = lambda before, after: journal.note(NodeChanged(before, after))
        cluster.reservations.on_change = lambda pod, node, sign: journal.note(NodeReserved(pod, node, sign))
        self.tree.on_change = self._queue_changed
        self.configuration = configuration = Configuration(scheduler_names, clock, outbox)
        self._conditions = conditions = Conditions(self.pods, clock, outbox)
        self.pending = Pending(cluster, self.tree, conditions.tell, journal)
        self.ledger = ledger = Ledger(self.pods, cluster, self.pending, clock)
        self.applications = Applications(self.tree, self.pending, clock, outbox)
        self.binder = Binder(configuration, ledger, conditions, clock, outbox)
        self.evictions = Evictions(ledger, clock, outbox)
        self._work_queue = WorkQueue()
        context = Context(
            configuration, ledger, self.applications, self.evictions, conditions, clock, outbox, self._gang_changed
        )
        self.placer = placer = Placer(context, self.pending, self.binder, self._work_queue)
        placer.reserver.enabled = reserves
        placer.gangs.enabled = not shadows  # The real scheduler's placeholders are pods like any other to a shadow.
        placer.gangs.shows_progress = shows_progress
        self.shadow = Shadow(context, self.pending) if shadows else None
        self.admissions = Admissions(context, placer.gangs)
        self._pod_controller = PodController(context, self.admissions, self.binder, placer.nominations)

        followers = cluster.followers() | placer.gangs.followers() | placer.preemptor.victim_costs.followers()
        self._stores = {kind: Store(follower) for kind, follower in followers.items()}
        for kind, follower in ledger.devices.followers().items():
            self._stores[kind] = Store(followers[kind], follower)
        self._stores[JOB] = Store(ledger.run_times.follow_job)
        self._stores[CONFIG_MAP] = Store(configuration.stage)
        self._stores[NAMESPACE] = Store(cluster.followers()[NAMESPACE], self.admissions.follow_namespace)
        self._queues_in_force: QueueConfig | None = None
        self._recovered = False

    @property
    def settings(self) -> Settings:
        return self.configuration.settings

    @property
    def ready(self) -> bool:
        """Whether it has recovered, and sees the cluster. Otherwise it places nothing."""
        return self._recovered and bool(self.sync_state)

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
            case QueuesRead():
                self.configuration.queues_read(event)
                self._reconfigure()
            case GroupsResolved():
                self.admissions.groups.resolved(event)
            case PeerQueues(queues):
                assert self.shadow is not None
                self.shadow.compare_queues(queues)
            case _:
                assert_never(event)
        self._recover()
        self.pending.has_news = True
        self.pending.news += 1

    def decide(self, now_s: float, budget: Budget) -> list[Command]:
        self.clock.now_s = now_s
        self.clock.run_due()
        if self.ready and self.shadow is not None:
            self.shadow.advance(budget.placements)
        elif self.ready:
            self.placer.take_in_changes()
            self.binder.advance()
            self.placer.place(budget.placements)
            self.evictions.advance()
            self._conditions.write(budget.conditions)
        return self._outbox.take()

    def next_decision_s(self, budget: Budget) -> float:
        """When `decide` next has something to do, if no event comes first."""
        return -math.inf if (self.ready and self._has_work(budget)) or self._outbox else self.clock.next_deadline_s

    def _has_work(self, budget: Budget) -> bool:
        if self.shadow is not None:
            return bool(budget.placements and self.shadow)
        return bool(
            self.cluster.changes
            or self.binder
            or self.evictions
            or (budget.placements and self.placer)
            or (budget.conditions and self._conditions)
        )

    def _recover(self) -> None:
        """Pods are taken in only after every first list and the queues, since those decide where each belongs.

        No quota can be trusted until every running pod is charged to its queue.
        """
        if self._recovered or self.sync_state.unlisted or self.configuration.is_reading:
            return
        self._pod_controller.open()
        if not self.admissions.unbooked or self.configuration.queues is None:
            self._recovered = True
            if self.shadow is None:
                self.placer.resume()
            self._outbox.info("core.scheduler", "recovered", pods=len(self.pods), nodes=len(self.cluster.table.hosts))

    def _gang_changed(self, gang: Gang) -> None:
        if gang not in self._work_queue:
            self._work_queue[gang] = partial(self.placer.gangs.reconcile, gang)

    def _queue_changed(self, queue: Queue, before: QueueSpec | None, after: QueueSpec | None) -> None:
        self.journal.note(QueueChanged(queue, before, after))
        self.admissions.queues_changed()
        self.placer.gangs.queue_changed(queue)

    def _reconfigure(self) -> None:
        queues = self.configuration.queues
        self.cluster.configure(self.settings, queues)
        if queues is not None and queues is not self._queues_in_force:
            self._recovered &= self._queues_in_force is not None  # The first good queues are where recovery begins.
            self._queues_in_force = queues
            self.applications.configure(queues)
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
            self.placer.gangs.availability_changed()
        elif event.kind is CONFIG_MAP:
            self.configuration.reload()
            self._reconfigure()

    def _replied(self, reply: Replied) -> None:
        request, now_s = reply.request, self.clock.now_s
        if isinstance(request, (Bind, SetCondition)):
            self._pod_controller.replied(request.pod, reply, now_s)
        elif isinstance(request, Read) and isinstance(request.subject, Pod):
            self._pod_controller.replied(request.subject, reply, now_s)
        elif isinstance(request, Read | Patch) and request.subject.uid:
            self._stores[request.kind].replied(request.subject, reply, now_s)
        if self._outbox.askers and (on_reply := self._outbox.askers.pop(id(request), None)):
            on_reply(reply)
        elif isinstance(request, SetCondition) and not request.fence:
            self._conditions.replied(request, reply)
        else:
            self.binder.replied(reply)
