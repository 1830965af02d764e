"""Room that is booked for a pod on one node: until others have left it, or until the rest of its gang have theirs."""

from collections.abc import Collection, Iterable, Iterator
from functools import partial

from moorage.engine.cache.statement import Moment, Statement
from moorage.engine.core.decisions import Nominating
from moorage.engine.core.outbox import Outbox
from moorage.engine.core.pod_info import BACKOFF, NOMINATED, WAITING, WAITING_FOR_GANG, PodInfo
from moorage.engine.core.work_queue import WorkQueue
from moorage.engine.placement.finder import NodeFinder
from moorage.engine.placement.plans import roomy
from moorage.engine.placement.reservation import Access
from moorage.engine.writers.binding.binder import Binder
from moorage.fit.changes import Subscriptions
from moorage.fit.choice import Choice
from moorage.fit.demand import demand_of
from moorage.fit.devices.extended import DEVICE_FREED
from moorage.fit.rule import Topic
from moorage.model.kinds import NODE

BACKOFF_S = 0.25  # After a nomination has proved unsound, so that taking it and losing it cannot become a busy loop.


class Nominations:
    """Whatever has happened since a pod was nominated, it is put to every filter and limit again before it binds."""

    def __init__(self, finder: NodeFinder, binder: Binder, work_queue: WorkQueue, outbox: Outbox) -> None:
        self._ledger, self._cluster, self._finder = finder.ledger, finder.ledger.cluster, finder
        self._binder, self._work_queue, self._outbox = binder, work_queue, outbox
        self._waits = Subscriptions[PodInfo]()
        self._preemptors = Subscriptions[PodInfo]()  # By their demand: those whose victims are still there.

    @property
    def preemptors(self) -> list[PodInfo]:
        return [each for demand in self._preemptors.topics for each in self._preemptors.subscribers_of(demand)]

    def nominate(self, info: PodInfo, choice: Choice, awaited: Iterable[PodInfo]) -> None:
        """Book the room. Nothing comes of it before `pursue`, so a preemption can still be taken back."""
        awaited = tuple(awaited)
        for check in self._outbox.checkers:
            check(Nominating(info, awaited))
        self._ledger.place(info, choice, NOMINATED)
        info.awaited = awaited

    def pursue(self, info: PodInfo) -> None:
        """Start the nominated pod as soon as those that it awaits have gone."""
        self._watch(info)
        if info.is_preemptor:
            self._preemptors.subscribe(info, [demand_of(info.pod)])
        if not (info.awaited and all(each.leaving for each in info.awaited)):
            self._work_queue[info] = partial(self._review, info)

    def place(self, info: PodInfo, choice: Choice) -> None:
        """The room is there. The pod binds, unless it has to wait for its gang."""
        if info.gang is None or info.gang.has_placeholders:
            self._start(info, choice)
        else:
            self._ledger.place(info, choice, WAITING_FOR_GANG)
            info.awaited = ()
            self._preemptors.cancel(info)
            self._watch(info)

    def start_together(self, infos: Collection[PodInfo]) -> None:
        """Bind all these members or, if any has lost its place, none. They are judged in the given order."""
        choices, unsound = {}, []
        with self._ledger.what_if(Moment.NOW) as statement:
            for info in infos:
                statement.keep_claims_of(info)
                statement.look_at(info.node)
                statement.remove(info)
            for info in infos:
                if (choice := self._confirm(info, statement)) is None:
                    unsound.append(info)
                else:
                    choices[info] = choice
                    statement.add(info, choice)
        for info in unsound:
            self._back_off(info)
        if not unsound:
            # All give up their volumes first, since one pod's new volume may be another's old one.
            for info in choices:
                self._ledger.place(info, Choice(info.node), WAITING_FOR_GANG)
            for info, choice in choices.items():
                self._start(info, choice)

    def move_if_there_is_room(self, info: PodInfo) -> None:
        """A preemptor need not wait for slow victims if room turns up."""
        if not info.awaited or info.payer.has_lost_slot:
            return
        with self._ledger.what_if() as statement:
            statement.keep_claims_of(info)
            statement.remove(info)
            has_room = roomy(self._cluster, info).any()  # The quick test first.
            may_start = has_room and not statement.over_quota(info, info.request)
            verdict = self._finder.find_node(info, diagnoses=False) if may_start else None
        if isinstance(verdict, Choice):
            self.place(info, verdict)

    def keeps_its_place(self, info: PodInfo) -> bool:
        """Whether the pod fits its node once all who are leaving have gone. It may be booked other devices for that."""
        if info.leaving:  # A placeholder that is being discarded.
            return False
        devices = self._cluster.devices
        with self._ledger.what_if(Moment.LATER) as statement:
            statement.keep_claims_of(info)
            statement.look_at(info.node)
            for other in info.awaited:
                statement.remove(other)
            claims = devices.existing_claims_of(info.pod)
            has_its_devices = all(map(devices.is_all_to_be_had, claims))
            statement.remove(info)
            choice = self._finder.try_node(info, info.node, Access.NOMINATED)
        if choice is not None and not has_its_devices:
            self._ledger.place(info, choice, info.phase)
        return choice is not None

    def drop(self, info: PodInfo) -> None:
        self.forget(info)
        self._ledger.move(info, WAITING)

    def forget(self, info: PodInfo) -> None:
        self._waits.cancel(info)
        self._preemptors.cancel(info)
        self._work_queue.pop(info, None)

    def take_in_changes(self) -> None:
        for info in self._waits.touched_by(self._cluster.changes):
            self._work_queue[info] = partial(self._review, info)
            # For all of them at once, since whether a pod still awaits anything decides how the others see its node.
            info.awaited = tuple(each for each in info.awaited if each.node)
        if self._preemptors and self._cluster.changes.nodes:
            self._work_queue |= {demand: partial(self._move_first, demand) for demand in self._preemptors.topics}

    def _move_first(self, demand: Topic) -> None:
        """Room that comes free goes to a preemptor before those in line. If it moves, the next is asked in turn."""
        for info in self._preemptors.subscribers_of(demand)[:1]:
            self.move_if_there_is_room(info)

    def _watch(self, info: PodInfo) -> None:
        self._waits.subscribe(info, (*info.awaited, (NODE, info.node), *[DEVICE_FREED] * self._awaits_devices(info)))

    def _awaits_devices(self, info: PodInfo) -> bool:
        """Its victims have gone, and their claims have yet to be freed."""
        wants_devices = bool(info.pod.constraints.device_claims or info.pod.extended)
        return wants_devices and info.phase is NOMINATED and info.node in self._ledger.abandoned.on_node

    def _start(self, info: PodInfo, choice: Choice) -> None:
        self.forget(info)
        self._binder.start(info, choice)

    def _review(self, info: PodInfo) -> None:
        info.awaited = tuple(each for each in info.awaited if each.node)
        if info.phase is NOMINATED and not info.awaited:
            with self._ledger.what_if(Moment.NOW) as statement:
                statement.keep_claims_of(info)
                statement.look_at(info.node)
                statement.remove(info)
                choice = self._confirm(info, statement)
            if choice is not None:
                self.place(info, choice)
                return
            info.awaited = tuple(self._still_in_the_way(info))
            if not (info.awaited or self._awaits_devices(info)):
                self._back_off(info)
                return
        if all(each.leaving for each in info.awaited) and self.keeps_its_place(info):
            self._watch(info)
        else:
            self.drop(info)

    def _confirm(self, info: PodInfo, statement: Statement) -> Choice | None:
        """A swap passes any limit, as in YuniKorn. To refuse it would leave the placeholder using just as much."""
        is_over = info.payer.has_lost_slot or statement.over_quota(info, info.request)
        if is_over and not info.is_swapped:
            return None
        return self._finder.try_node(info, info.node, Access.NOMINATED)

    def _still_in_the_way(self, info: PodInfo) -> Iterator[PodInfo]:
        """A preemption may have counted on pods that were leaving already."""
        leaving = self._ledger.leaving_from
        if (over := Moment.NOW.quota_view().over_limit(info.payer, info.request)) is None:
            return (each for each in leaving[info.node] if each is not info)
        others = (each for infos in leaving.values() for each in infos if each is not info)
        return (each for each in others if each.application and over.quota in each.application.quotas)

    def _back_off(self, info: PodInfo) -> None:
        self.forget(info)
        self._ledger.move(info, BACKOFF)
        self._outbox.clock.after(BACKOFF_S, info, lambda: self._ledger.move(info, WAITING))
