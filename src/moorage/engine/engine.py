"""The scheduler as a state machine. `handle` takes in what has happened, and `decide` says what to do about it."""

import math
from typing import NamedTuple, assert_never, cast

from moorage.config.settings import Settings
from moorage.engine.applications import Applications
from moorage.engine.binding import Binder
from moorage.engine.clock import Clock
from moorage.engine.commands import Bind, Command, Patch, Read, SetCondition
from moorage.engine.conditions import Conditions
from moorage.engine.configuration import Configuration
from moorage.engine.events import Changed, Deleted, Event, Listed, Replied, Unavailable, WatchLost, WatchResumed
from moorage.engine.intake import Intake
from moorage.engine.ledger import Ledger
from moorage.engine.mirror import Mirror
from moorage.engine.outbox import Outbox
from moorage.engine.placing import Placer
from moorage.engine.record import Record
from moorage.engine.sight import Sight
from moorage.engine.waiting import Waiting
from moorage.fit.cluster import Cluster
from moorage.model.kinds import CONFIG_MAP, POD, Kind
from moorage.model.pod import Pod
from moorage.queues.tree import QueueTree


class Budget(NamedTuple):
    """How much one `decide` may start. It keeps slices short, and the engine close behind the writers."""

    placements: int = 100
    conditions: int = 100


class Engine:
    def __init__(self, scheduler_names: frozenset[str] = frozenset({"yunikorn"})) -> None:
        self.clock = clock = Clock()
        self.cluster = cluster = Cluster()
        self.tree = QueueTree()
        self.sight = Sight()
        self.records: dict[str, Record] = {}  # By UID.

        self._outbox = outbox = Outbox(clock)
        self.configuration = Configuration(scheduler_names, clock, outbox)
        self._conditions = conditions = Conditions(self.records, clock, outbox)
        self.waiting = Waiting(cluster, self.tree, conditions.tell)
        ledger = Ledger(self.records, cluster, self.waiting)
        self.applications = Applications(self.tree, clock, outbox)
        self.binder = Binder(self.configuration, ledger, conditions, clock, outbox)
        self.placer = Placer(ledger, self.waiting, self.binder, clock, outbox)
        self._intake = Intake(self.configuration, ledger, self.applications, self.binder, conditions)

        followers = {CONFIG_MAP: self.configuration.stage, **cluster.followers()}
        self._mirrors = {kind: Mirror(follower) for kind, follower in followers.items()}
        self._early_pods: dict[str, Pod] = {}

    @property
    def settings(self) -> Settings:
        return self.configuration.settings

    @property
    def ready(self) -> bool:
        """Whether it sees the cluster. Until then it places nothing."""
        return bool(self.sight)

    def knows(self, kind: Kind, key: str) -> bool:
        """For any kind but pods."""
        return key in self._mirrors[kind]

    def handle(self, event: Event, now_s: float) -> None:
        self.clock.now_s = now_s
        match event:
            case Replied():
                self._replied(event)
            case Changed() | Deleted() | Listed() if event.kind is POD:
                self._pods_seen(event)
            case Changed() | Deleted() | Listed() | Unavailable():
                self._others_seen(event)
            case WatchLost(kind):
                self.sight.lost(kind)
            case WatchResumed(kind):
                self.sight.regained(kind)
            case _:
                assert_never(event)
        if isinstance(event, Listed | Unavailable):
            self._kind_listed(event.kind)
        self.placer.plan_sweep()

    def decide(self, now_s: float, budget: Budget) -> list[Command]:
        self.clock.now_s = now_s
        self.clock.run_due()
        if self.ready:
            self.placer.take_in_changes()
            self.binder.advance()
            self.placer.place(budget.placements)
            self._conditions.write(budget.conditions)
        return self._outbox.take()

    def next_decision_s(self, budget: Budget) -> float:
        """When `decide` next has something to do, if no event comes first."""
        has_work = self.ready and (
            self.cluster.changes
            or self.binder
            or (budget.placements and self.placer)
            or (budget.conditions and self._conditions)
        )
        return -math.inf if has_work or self._outbox else self.clock.next_deadline_s

    def _others_seen(self, event: Changed | Deleted | Listed | Unavailable) -> None:
        mirror = self._mirrors[event.kind]
        match event:
            case Changed(_, subject):
                mirror.changed(subject)
            case Deleted(_, subject):
                mirror.deleted(subject)
            case Listed(kind, subjects, started_s):
                mirror.listed(subjects, started_s)
                self.cluster.set_available(kind, None)
            case Unavailable(kind, why):
                self.cluster.set_available(kind, why)
        if event.kind is CONFIG_MAP:
            self.configuration.reload()
            self.cluster.configure(self.settings)

    def _pods_seen(self, event: Changed | Deleted | Listed) -> None:
        """Pods are held back until every first list is in, since the settings decide which application each joins."""
        match event:
            case Changed(_, Pod() as pod) if self.sight.unlisted:
                self._early_pods[pod.uid] = pod
            case Changed(_, Pod() as pod):
                self._intake.changed(pod)
            case Deleted(_, pod_gone):
                self._early_pods.pop(pod_gone.uid, None)
                self._intake.deleted(pod_gone.uid)
            case Listed(_, pods) if self.sight.unlisted:
                self._early_pods = {pod.uid: pod for pod in cast("list[Pod]", pods)}
            case Listed(_, pods, started_s):
                self._intake.listed(cast("list[Pod]", pods), started_s)

    def _kind_listed(self, kind: Kind) -> None:
        if self.sight.unlisted == {kind}:
            self._intake.listed(self._early_pods.values(), self.clock.now_s)
            self._early_pods = {}
            self._outbox.info(
                "core.scheduler", "recovered", pods=len(self.records), nodes=len(self.cluster.table.hosts)
            )
        self.sight.listed(kind)

    def _replied(self, reply: Replied) -> None:
        request, now_s = reply.request, self.clock.now_s
        asked = request.pod if isinstance(request, Bind | SetCondition) else request.subject
        if isinstance(asked, Pod):
            self._intake.replied(asked, reply, now_s)
        elif isinstance(request, Read | Patch):
            self._mirrors[request.kind].replied(asked, reply, now_s)
        if isinstance(request, SetCondition) and not request.fence:
            self._conditions.replied(request, reply)
        else:
            self.binder.replied(reply)
