"""One preemption, from the first promise to the evictions."""

from collections.abc import Iterator

from moorage.engine.conditions import Conditions
from moorage.engine.gangs.gang import Gang
from moorage.engine.holds import Holds
from moorage.engine.ledger import Ledger
from moorage.engine.preemption.losses import Losses
from moorage.engine.preemption.victims import Clearance
from moorage.engine.record import BOUND, HELD, PROMISED, Record
from moorage.engine.removals import Removals
from moorage.model.refusal import Reason, Refusal
from moorage.model.resources import sum_of
from moorage.queues.promises import LEAVING_PART, Promises


class Plan:
    """A large gang takes many steps to plan for. Each step is booked, as promises and as victims marked as leaving, so
    that the next can build on it whatever happens in between. The cluster hears of none of it before `carry_out`.
    """

    def __init__(
        self, ledger: Ledger, losses: Losses, holds: Holds, removals: Removals, conditions: Conditions
    ) -> None:
        self._ledger, self._losses, self._holds = ledger, losses, holds
        self._removals, self._conditions = removals, conditions
        self._promised: dict[Record, None] = {}
        self._victims: dict[Record, Record] = {}  # Each with the pod that it makes way for.
        self._gangs: dict[Gang, None] = {}  # Those of the running victims.

    def add(self, record: Record, clearance: Clearance) -> None:
        for victim in clearance.victims:
            self._victims[victim] = record
            if victim.phase is BOUND:
                self._losses.spend(victim)
                if victim.gang is not None:
                    self._gangs[victim.gang], victim.gang.is_in_doubt = None, True
            self._ledger.set_leaving(victim, leaving=True)
        self._holds.promise(record, clearance.choice, clearance.victims)
        self._promised[record] = None

    def spare_the_needless(self) -> Iterator[None]:
        """A later member's victim may have left room that makes an earlier one's unnecessary."""
        for victim, record in reversed(list(self._victims.items())) if len(self._promised) > 1 else ():
            if victim.phase is BOUND and victim.leaving and self._leaves_room_for(victim, record):
                self._ledger.set_leaving(victim, leaving=False)
                awaited, record.awaited = record.awaited, tuple(each for each in record.awaited if each is not victim)
                if self._stands_without(victim):
                    self._losses.refund(victim)
                    del self._victims[victim]
                else:
                    self._ledger.set_leaving(victim, leaving=True)
                    record.awaited = awaited
                yield

    def _leaves_room_for(self, victim: Record, record: Record) -> bool:
        if victim.pod.deleting or victim.is_doomed or record.phase is not PROMISED:
            return False
        host, others = self._ledger.cluster.table.hosts[victim.node], self._ledger.leaving_from[victim.node]
        freed = sum_of(each.pod.request for each in others if each is not victim)
        return all(host.used[name] - freed[name] <= host.allocatable[name] for name in record.pod.request.named())

    def _stands_without(self, victim: Record) -> bool:
        for record in {each.payer: each for each in self._promised if each.is_promised}.values():
            promises = Promises(without=LEAVING_PART)
            promises.give_back(record.payer, record.request)
            if promises.over_limit(record.payer, record.request):
                return False
        staying = [each for each in self._ledger.promised_on[victim.node] if not each.leaving]
        return all(map(self._holds.will_fit, staying))

    @property
    def is_intact(self) -> bool:
        return all(record.phase is PROMISED for record in self._promised) and all(
            victim.leaving or not victim.node for victim in self._victims
        )

    def carry_out(self, cause: str) -> None:
        self._end_doubts()
        for victim, record in self._running_victims():
            application = record.payer
            whom = f"pod {record.pod.key} of application {application.id} in queue {application.queue.path}"
            self._removals.evict(victim, f"Preempted for {whom}, because {cause}.", record)
        for victim in self._victims:
            if victim.phase is HELD:
                self._holds.drop(victim)
        for record in self._promised:
            record.awaited = tuple(each for each in record.awaited if each.node)
            record.is_nominated = True
            self._holds.pursue(record)
            reason = Reason.SKIPPED if record.pod.constraints.required_node else Reason.UNSCHEDULABLE
            why = f"Waiting for other pods to leave node {record.node}, which is kept for it"
            self._conditions.tell([record.pod.uid], Refusal(reason, why))

    def abandon(self) -> None:
        self._end_doubts()
        for record in self._promised:
            if record.phase is PROMISED:
                self._holds.drop(record)
        for victim in self._victims:
            if not (victim.pod.deleting or victim.is_doomed):
                self._losses.refund(victim)
                self._ledger.set_leaving(victim, leaving=False)

    def _end_doubts(self) -> None:
        for gang in self._gangs:
            if gang.members:
                gang.changed()
            gang.is_in_doubt = False

    def _running_victims(self) -> Iterator[tuple[Record, Record]]:
        """Some may have begun to leave of their own accord."""
        for victim, record in self._victims.items():
            if victim.phase is BOUND and not (victim.pod.deleting or victim.is_doomed):
                yield victim, record
