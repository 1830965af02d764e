"""Room that is kept for a pod on one node: until others have left it, or until the rest of its gang have theirs."""

from collections.abc import Collection, Iterable, Iterator
from functools import partial

from moorage.engine.actions.reserve import Reserver
from moorage.engine.cache.ledger import Ledger
from moorage.engine.core.action import Action
from moorage.engine.core.clock import Clock
from moorage.engine.core.decisions import Nominating
from moorage.engine.core.outbox import Outbox
from moorage.engine.core.pod_info import BACKOFF, NOMINATED, WAITING, WAITING_FOR_GANG, PodInfo
from moorage.engine.core.work_queue import WorkQueue
from moorage.engine.writers.binding.binder import Binder
from moorage.fit.changes import Subscriptions
from moorage.fit.choice import Choice, choose_on
from moorage.fit.demand import demand_of
from moorage.fit.rule import Topic
from moorage.fit.search import feasible
from moorage.fit.trial import trying
from moorage.model.kinds import NODE
from moorage.queues.quota_view import NOMINATED_PART, QuotaView

PAUSE_S = 0.25  # After a hold has proved unsound, so that taking it and losing it cannot become a busy loop.


class Nominations:
    """Whatever has happened since a hold was taken, its pod is put to every filter and limit again before it binds."""

    def __init__(
        self, ledger: Ledger, binder: Binder, reserver: Reserver, work_queue: WorkQueue, clock: Clock, outbox: Outbox
    ) -> None:
        self.review = Action(clock, self._look_elsewhere)
        self._ledger, self._cluster, self._binder, self._reserver = ledger, ledger.cluster, binder, reserver
        self._work_queue, self._clock, self._outbox = work_queue, clock, outbox
        self._waits = Subscriptions[PodInfo]()
        self._nominees = Subscriptions[PodInfo]()  # By their demand: the preemptors whose victims are still there.

    def promise(self, info: PodInfo, choice: Choice, awaited: Iterable[PodInfo]) -> None:
        """Nothing comes of it before `pursue`, so a plan can still be taken back."""
        awaited = tuple(awaited)
        for check in self._outbox.checkers:
            check(Nominating(info, awaited))
        self._ledger.place(info, choice, NOMINATED)
        info.awaited = awaited

    def pursue(self, info: PodInfo) -> None:
        self._watch(info)
        if info.is_preemptor:
            self._nominees.subscribe(info, [demand_of(info.pod)])
        if not (info.awaited and all(each.leaving for each in info.awaited)):
            self._work_queue[info] = partial(self._look, info)

    def seat(self, info: PodInfo, choice: Choice) -> None:
        """The room is there. The pod binds, unless it has to wait for its gang."""
        if info.gang is None or info.gang.has_placeholders:
            self._start(info, choice)
        else:
            self._ledger.place(info, choice, WAITING_FOR_GANG)
            info.awaited = ()
            self._nominees.cancel(info)
            self._watch(info)

    def start_together(self, infos: Collection[PodInfo]) -> None:
        """Bind all these held pods or, if any has lost its place, none. They are judged in the given order."""
        choices, unsound, quota_view = {}, [], QuotaView(without=NOMINATED_PART)
        with trying(self._cluster) as trial:
            for node in dict.fromkeys(info.node for info in infos):
                self._ledger.look_at_present(trial, node)
            for info in infos:
                trial.remove(info.pod, info.node, info.grants)
            for info in infos:
                if (choice := self._confirm(info, quota_view)) is None:
                    unsound.append(info)
                else:
                    choices[info] = choice
                    trial.add(info.pod, choice.node, choice.grants)
                    quota_view.make(info.payer, info.request)
        for info in unsound:
            self._pause(info)
        if not unsound:
            for info in choices:  # One pod's new volume may be another's old one.
                self._ledger.place(info, Choice(info.node), WAITING_FOR_GANG)
            for info, choice in choices.items():
                self._start(info, choice)

    def drop(self, info: PodInfo) -> None:
        self.forget(info)
        self._ledger.move(info, WAITING)

    def forget(self, info: PodInfo) -> None:
        self._waits.cancel(info)
        self._nominees.cancel(info)
        self._work_queue.pop(info, None)

    def wake(self) -> None:
        for info in self._waits.touched_by(self._cluster.changes) if self._waits else ():
            self._work_queue[info] = partial(self._look, info)
            # At once and for all of them, since whether one still awaits anything decides how the others see it.
            info.awaited = tuple(each for each in info.awaited if each.node)
        if self._nominees and self._cluster.changes.nodes:
            self._work_queue |= {demand: partial(self._move_first, demand) for demand in self._nominees.topics}

    def _move_first(self, demand: Topic) -> None:
        """Room that comes free goes to a preemptor before those in line. If it moves, the next is asked in turn."""
        for info in self._nominees.subscribers_of(demand)[:1]:
            self._move(info)

    def _watch(self, info: PodInfo) -> None:
        self._waits.subscribe(info, (*info.awaited, (NODE, info.node)))

    def _start(self, info: PodInfo, choice: Choice) -> None:
        self.forget(info)
        self._binder.start(info, choice)

    def _look(self, info: PodInfo) -> None:
        info.awaited = tuple(each for each in info.awaited if each.node)
        if info.phase is NOMINATED and not info.awaited:
            with trying(self._cluster) as trial:
                self._ledger.look_at_present(trial, info.node)
                trial.remove(info.pod, info.node, info.grants)
                choice = self._confirm(info, QuotaView(without=NOMINATED_PART))
            if choice is not None:
                self.seat(info, choice)
                return
            info.awaited = tuple(self._still_in_the_way(info))
            if not info.awaited:
                self._pause(info)
                return
        if all(each.leaving for each in info.awaited) and self.will_fit(info):
            self._watch(info)
        else:
            self.drop(info)

    def _confirm(self, info: PodInfo, quota_view: QuotaView) -> Choice | None:
        """A swap passes any limit, as in YuniKorn. To refuse it would leave the placeholder using just as much."""
        is_over = info.payer.has_lost_slot or quota_view.over_limit(info.payer, info.request)
        if is_over and not info.is_swapped:
            return None
        return choose_on(self._cluster, info.pod, info.node)

    def _still_in_the_way(self, info: PodInfo) -> Iterator[PodInfo]:
        """A plan may have counted on pods that were leaving already."""
        leaving = self._ledger.leaving_from
        if (over := QuotaView(without=NOMINATED_PART).over_limit(info.payer, info.request)) is None:
            return (each for each in leaving[info.node] if each is not info)
        others = (each for infos in leaving.values() for each in infos if each is not info)
        return (each for each in others if each.application and over.quota in each.application.quotas)

    def will_fit(self, info: PodInfo) -> bool:
        """Once all who are leaving have gone. A hold that is being taken from its gang does not."""
        if info.leaving:
            return False
        with trying(self._cluster) as trial:
            self._ledger.look_ahead(trial, info.node, info.awaited)
            trial.remove(info.pod, info.node, info.grants)
            return choose_on(self._cluster, info.pod, info.node) is not None

    def _pause(self, info: PodInfo) -> None:
        self.forget(info)
        self._ledger.move(info, BACKOFF)
        self._clock.after(PAUSE_S, info, lambda: self._ledger.move(info, WAITING))

    def _look_elsewhere(self) -> Iterator[None]:
        for info in [each for demand in self._nominees.topics for each in self._nominees.subscribers_of(demand)]:
            self._move(info)
            yield

    def _move(self, info: PodInfo) -> None:
        """A preemptor need not wait for slow victims if room turns up."""
        cluster, pod, quota_view = self._cluster, info.pod, QuotaView()
        if not info.awaited:
            return
        quota_view.refund(info.payer, info.request)
        if info.payer.has_lost_slot or quota_view.over_limit(info.payer, info.request):
            return
        with trying(cluster) as trial:
            trial.remove(pod, info.node, info.grants)
            has_room = feasible(
                cluster.table, cluster.local_filters(pod)
            ).any()  # Spares the cost of a refusal's words.
            verdict = self._reserver.choose(info) if has_room else None
        if isinstance(verdict, Choice):
            self.seat(info, verdict)
