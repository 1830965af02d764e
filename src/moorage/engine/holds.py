"""Room that is kept for a pod on one node: until others have left it, or until the rest of its gang have theirs."""

from collections.abc import Collection, Iterable, Iterator
from functools import partial

from moorage.engine.agenda import Agenda
from moorage.engine.binding.binder import Binder
from moorage.engine.chore import Chore
from moorage.engine.clock import Clock
from moorage.engine.decisions import Nominating
from moorage.engine.ledger import Ledger
from moorage.engine.outbox import Outbox
from moorage.engine.record import HELD, PROMISED, RESTING, WAITING, Record
from moorage.engine.reserving import Reserver
from moorage.fit.changes import Subscriptions
from moorage.fit.choice import Choice, choose_on
from moorage.fit.headcount import demand_of
from moorage.fit.rule import Topic
from moorage.fit.search import feasible
from moorage.fit.trial import trying
from moorage.model.kinds import NODE
from moorage.queues.promises import PROMISED_PART, Promises

PAUSE_S = 0.25  # After a hold has proved unsound, so that taking it and losing it cannot become a busy loop.


class Holds:
    """Whatever has happened since a hold was taken, its pod is put to every filter and limit again before it binds."""

    def __init__(
        self, ledger: Ledger, binder: Binder, reserver: Reserver, agenda: Agenda, clock: Clock, outbox: Outbox
    ) -> None:
        self.review = Chore(clock, self._look_elsewhere)
        self._ledger, self._cluster, self._binder, self._reserver = ledger, ledger.cluster, binder, reserver
        self._agenda, self._clock, self._outbox = agenda, clock, outbox
        self._waits = Subscriptions[Record]()
        self._nominees = Subscriptions[Record]()  # By their demand: the preemptors whose victims are still there.

    def promise(self, record: Record, choice: Choice, awaited: Iterable[Record]) -> None:
        """Nothing comes of it before `pursue`, so a plan can still be taken back."""
        awaited = tuple(awaited)
        for check in self._outbox.checkers:
            check(Nominating(record, awaited))
        self._ledger.place(record, choice, PROMISED)
        record.awaited = awaited

    def pursue(self, record: Record) -> None:
        self._watch(record)
        if record.is_nominated:
            self._nominees.subscribe(record, [demand_of(record.pod)])
        if not (record.awaited and all(each.leaving for each in record.awaited)):
            self._agenda[record] = partial(self._look, record)

    def seat(self, record: Record, choice: Choice) -> None:
        """The room is there. The pod binds, unless it has to wait for its gang."""
        if record.gang is None or record.gang.has_placeholders:
            self._start(record, choice)
        else:
            self._ledger.place(record, choice, HELD)
            record.awaited = ()
            self._nominees.cancel(record)
            self._watch(record)

    def start_together(self, records: Collection[Record]) -> None:
        """Bind all these held pods or, if any has lost its place, none. They are judged in the given order."""
        choices, unsound, promises = {}, [], Promises(without=PROMISED_PART)
        with trying(self._cluster) as trial:
            for node in dict.fromkeys(record.node for record in records):
                self._ledger.look_at_present(trial, node)
            for record in records:
                trial.remove(record.pod, record.node, record.grants)
            for record in records:
                if (choice := self._confirm(record, promises)) is None:
                    unsound.append(record)
                else:
                    choices[record] = choice
                    trial.add(record.pod, choice.node, choice.grants)
                    promises.make(record.payer, record.request)
        for record in unsound:
            self._pause(record)
        if not unsound:
            for record in choices:  # One pod's new volume may be another's old one.
                self._ledger.place(record, Choice(record.node), HELD)
            for record, choice in choices.items():
                self._start(record, choice)

    def drop(self, record: Record) -> None:
        self.forget(record)
        self._ledger.move(record, WAITING)

    def forget(self, record: Record) -> None:
        self._waits.cancel(record)
        self._nominees.cancel(record)
        self._agenda.pop(record, None)

    def wake(self) -> None:
        for record in self._waits.touched_by(self._cluster.changes) if self._waits else ():
            self._agenda[record] = partial(self._look, record)
            # At once and for all of them, since whether one still awaits anything decides how the others see it.
            record.awaited = tuple(each for each in record.awaited if each.node)
        if self._nominees and self._cluster.changes.nodes:
            self._agenda |= {demand: partial(self._move_first, demand) for demand in self._nominees.topics}

    def _move_first(self, demand: Topic) -> None:
        """Room that comes free goes to a preemptor before those in line. If it moves, the next is asked in turn."""
        for record in self._nominees.subscribers_of(demand)[:1]:
            self._move(record)

    def _watch(self, record: Record) -> None:
        self._waits.subscribe(record, (*record.awaited, (NODE, record.node)))

    def _start(self, record: Record, choice: Choice) -> None:
        self.forget(record)
        self._binder.start(record, choice)

    def _look(self, record: Record) -> None:
        record.awaited = tuple(each for each in record.awaited if each.node)
        if record.phase is PROMISED and not record.awaited:
            with trying(self._cluster) as trial:
                self._ledger.look_at_present(trial, record.node)
                trial.remove(record.pod, record.node, record.grants)
                choice = self._confirm(record, Promises(without=PROMISED_PART))
            if choice is not None:
                self.seat(record, choice)
                return
            record.awaited = tuple(self._still_in_the_way(record))
            if not record.awaited:
                self._pause(record)
                return
        if all(each.leaving for each in record.awaited) and self.will_fit(record):
            self._watch(record)
        else:
            self.drop(record)

    def _confirm(self, record: Record, promises: Promises) -> Choice | None:
        """A swap passes any limit, as in YuniKorn. To refuse it would leave the placeholder using just as much."""
        is_over = record.payer.has_lost_slot or promises.over_limit(record.payer, record.request)
        if is_over and not record.is_swapped:
            return None
        return choose_on(self._cluster, record.pod, record.node)

    def _still_in_the_way(self, record: Record) -> Iterator[Record]:
        """A plan may have counted on pods that were leaving already."""
        leaving = self._ledger.leaving_from
        if (over := Promises(without=PROMISED_PART).over_limit(record.payer, record.request)) is None:
            return (each for each in leaving[record.node] if each is not record)
        others = (each for records in leaving.values() for each in records if each is not record)
        return (each for each in others if each.application and over.allowance in each.application.allowances)

    def will_fit(self, record: Record) -> bool:
        """Once all who are leaving have gone. A hold that is being taken from its gang does not."""
        if record.leaving:
            return False
        with trying(self._cluster) as trial:
            self._ledger.look_ahead(trial, record.node, record.awaited)
            trial.remove(record.pod, record.node, record.grants)
            return choose_on(self._cluster, record.pod, record.node) is not None

    def _pause(self, record: Record) -> None:
        self.forget(record)
        self._ledger.move(record, RESTING)
        self._clock.after(PAUSE_S, record, lambda: self._ledger.move(record, WAITING))

    def _look_elsewhere(self) -> Iterator[None]:
        for record in [each for demand in self._nominees.topics for each in self._nominees.subscribers_of(demand)]:
            self._move(record)
            yield

    def _move(self, record: Record) -> None:
        """A preemptor need not wait for slow victims if room turns up."""
        cluster, pod, promises = self._cluster, record.pod, Promises()
        if not record.awaited:
            return
        promises.give_back(record.payer, record.request)
        if record.payer.has_lost_slot or promises.over_limit(record.payer, record.request):
            return
        with trying(cluster) as trial:
            trial.remove(pod, record.node, record.grants)
            has_room = feasible(cluster.table, cluster.local_checks(pod)).any()  # Spares the cost of a refusal's words.
            verdict = self._reserver.choose(record) if has_room else None
        if isinstance(verdict, Choice):
            self.seat(record, verdict)
