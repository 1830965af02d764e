"""One preemption, from the first promise to the evictions."""

from collections.abc import Iterator

from moorage.engine.conditions import Conditions
from moorage.engine.holds import Holds
from moorage.engine.ledger import Ledger
from moorage.engine.preemption.losses import Losses
from moorage.engine.preemption.victims import Clearance
from moorage.engine.record import BOUND, HELD, PROMISED, Record
from moorage.engine.removals import Removals
from moorage.model.refusal import Reason, Refusal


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

    def add(self, record: Record, clearance: Clearance) -> None:
        fresh = [victim for victim in clearance.victims if not victim.leaving]
        for victim in fresh:
            self._victims[victim] = record
            if victim.phase is BOUND:
                self._losses.spend(victim)
            self._ledger.set_leaving(victim, leaving=True)
        self._holds.promise(record, clearance.choice, fresh or clearance.victims)
        self._promised[record] = None

    @property
    def is_intact(self) -> bool:
        return all(record.phase is PROMISED for record in self._promised) and all(
            victim.leaving or not victim.node for victim in self._victims
        )

    def carry_out(self, cause: str) -> None:
        for victim, record in self._running_victims():
            application = record.payer
            whom = f"pod {record.pod.key} of application {application.id} in queue {application.queue.path}"
            self._removals.evict(victim, f"Preempted for {whom}, because {cause}.", record)
        for victim in self._victims:
            if victim.phase is HELD:
                self._holds.drop(victim)
        for record in self._promised:
            record.awaited = tuple(each for each in record.awaited if each.node)
            self._holds.pursue(record)
            record.is_nominated = True
            if record.awaited:
                why = f"Waiting for other pods to leave node {record.node}, which is kept for it"
                self._conditions.tell([record.pod.uid], Refusal(Reason.UNSCHEDULABLE, why))

    def abandon(self) -> None:
        for record in self._promised:
            if record.phase is PROMISED:
                self._holds.drop(record)
        for victim in self._victims:
            if not (victim.pod.deleting or victim.is_doomed):
                self._losses.refund(victim)
                self._ledger.set_leaving(victim, leaving=False)

    def _running_victims(self) -> Iterator[tuple[Record, Record]]:
        """Some may have begun to leave of their own accord."""
        for victim, record in self._victims.items():
            if victim.phase is BOUND and not (victim.pod.deleting or victim.is_doomed):
                yield victim, record
