"""Pods on their way out: deleting victims and placeholders, and how long anyone may count on a pod's going."""

from dataclasses import dataclass
from functools import partial

from moorage.engine.clock import Clock, back_off
from moorage.engine.commands import Delete, MarkPreempted
from moorage.engine.decisions import Evicting
from moorage.engine.events import Outcome, Replied
from moorage.engine.facts import PodPreempted
from moorage.engine.ledger import Ledger
from moorage.engine.outbox import Outbox
from moorage.engine.record import Record

OVERDUE_S = 60  # Past its grace period, or past the decision to evict it.
SHUNNED_S = 300  # A pod that could not be deleted is not chosen again for so long.
IN_FLIGHT_MAX = 32  # Bindings share the lane, and must not queue behind a thousand victims.
RETRY_FIRST_S, RETRY_LONGEST_S = 0.2, 15
_MARK_TRIES_MAX = 3


@dataclass(slots=True, eq=False)
class Removal:
    record: Record
    why: str = ""  # Empty for a placeholder that has merely served its purpose.
    beneficiary: Record | None = None
    is_marked: bool = False
    is_sent: bool = False
    is_announced: bool = False
    failures: int = 0
    failing_since_s: float | None = None


class Removals:
    """A deletion is sent again and again until the watch shows it, since it names a UID and can do no harm twice."""

    def __init__(self, ledger: Ledger, clock: Clock, outbox: Outbox) -> None:
        self.under_way: dict[str, Removal] = {}  # By UID.
        self.victims: dict[Record, None] = {}  # From the decision until they are gone.
        self.shunned: set[Record] = set()
        self._ledger, self._clock, self._outbox = ledger, clock, outbox
        self._due: dict[Removal, None] = {}
        self._in_flight = 0

    def __bool__(self) -> bool:
        return bool(self._due) and self._in_flight < IN_FLIGHT_MAX

    def evict(self, record: Record, why: str, beneficiary: Record | None) -> None:
        """It is called off if the beneficiary stops waiting for it before the deletion is sent."""
        for check in self._outbox.checkers:
            check(Evicting(record, beneficiary))
        self.victims[record] = None
        self._begin(Removal(record, why, beneficiary))

    def discard(self, placeholder: Record) -> None:
        placeholder.is_doomed = True
        self._begin(Removal(placeholder, is_marked=True, is_announced=True))

    def follow(self, record: Record) -> None:
        """Take in news of a pod that has ended or is being deleted, by us or by anyone."""
        pod = record.pod
        if (removal := self.under_way.get(pod.uid)) is not None and removal.is_sent:  # The watch can beat the reply.
            self._announce(removal)
        self._close(record)
        if not record.node:
            self.victims.pop(record, None)
            self.shunned.discard(record)
            return
        if pod.was_preempted and record.application:
            self.victims[record] = None
        left_s = pod.deadline_s + OVERDUE_S - self._clock.now_s
        self._ledger.set_leaving(record, leaving=left_s > 0)
        if left_s > 0:
            self._clock.after(left_s, (Removals, record), lambda: self._ledger.set_leaving(record, leaving=False))

    def advance(self) -> None:
        while self:
            del self._due[removal := next(iter(self._due))]
            record, beneficiary = removal.record, removal.beneficiary
            if beneficiary is not None and record not in beneficiary.awaited:
                self._call_off(record)
                continue
            pod = record.pod
            request = Delete(pod) if removal.is_marked else MarkPreempted(pod, removal.why, self._clock.now_s)
            self._in_flight += 1
            removal.is_sent = removal.is_marked
            self._outbox.ask(request, partial(self._replied, removal))

    def _replied(self, removal: Removal, reply: Replied) -> None:
        self._in_flight -= 1
        record, is_done = removal.record, reply.outcome is Outcome.DONE
        if is_done and isinstance(reply.request, Delete):
            self._announce(removal)
        if self.under_way.get(record.pod.uid) is not removal:
            return
        if isinstance(reply.request, MarkPreempted):
            may_pass = reply.outcome in (Outcome.DEFERRED, Outcome.UNKNOWN) and removal.failures < _MARK_TRIES_MAX
            if not may_pass:  # The mark is a courtesy, and no reason to keep the preemptor waiting.
                removal.is_marked, self._due[removal] = True, None
                return
        if not is_done and self._is_hopeless(removal):
            self._shun(record, reply.detail)
            return
        removal.failures += 1
        delay_s = RETRY_LONGEST_S if is_done else back_off(removal.failures, RETRY_FIRST_S, RETRY_LONGEST_S)
        self._clock.after(max(delay_s, reply.retry_after_s), (Removals, record), lambda: self._due.setdefault(removal))

    def _begin(self, removal: Removal) -> None:
        record = removal.record
        if not record.pod.deleting:
            self._close(record)
            self.under_way[record.pod.uid], self._due[removal] = removal, None
        self._ledger.set_leaving(record, leaving=record.leaving or not record.pod.deleting)

    def _announce(self, removal: Removal) -> None:
        if not removal.is_announced:
            removal.is_announced, pod = True, removal.record.pod
            self._outbox.announce(pod, "Normal", "Preempted", removal.why)
            if removal.record.application is not None:
                self._outbox.journal.note(PodPreempted(removal.record.application, pod, removal.why))
            self._outbox.info("core.scheduler.preemption", "pod preempted", pod=pod.key, why=removal.why)

    def _is_hopeless(self, removal: Removal) -> bool:
        """Nothing else would ever remove a placeholder, so those are tried for ever."""
        removal.failing_since_s = removal.failing_since_s or self._clock.now_s
        return not removal.record.is_doomed and self._clock.now_s - removal.failing_since_s >= OVERDUE_S

    def _shun(self, record: Record, why: str) -> None:
        self._outbox.warn("core.scheduler.preemption", "a victim could not be deleted", pod=record.pod.key, why=why)
        self._call_off(record)
        self.shunned.add(record)
        self._clock.after(SHUNNED_S, (Removals, record), lambda: self._pardon(record))

    def _pardon(self, record: Record) -> None:
        self.shunned.discard(record)
        self._ledger.roster.note(record)

    def _call_off(self, record: Record) -> None:
        self._close(record)
        del self.victims[record]
        self._ledger.set_leaving(record, leaving=False)

    def _close(self, record: Record) -> None:
        self._clock.cancel((Removals, record))
        if (removal := self.under_way.pop(record.pod.uid, None)) is not None:
            self._due.pop(removal, None)
