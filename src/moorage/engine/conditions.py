"""Telling pods why they wait: the `PodScheduled` condition, and an Event beside it."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from itertools import islice

from moorage.engine.clock import Clock, back_off
from moorage.engine.commands import SetCondition
from moorage.engine.events import Outcome, Replied
from moorage.engine.facts import PodRefused
from moorage.engine.outbox import Outbox
from moorage.engine.record import Record
from moorage.model.pod import NotScheduled
from moorage.model.refusal import Reason, Refusal

MESSAGE_MAX = 1000
REWORDINGS_PER_S, REWORDINGS_BURST = 5, 50
ADVICE_BACKLOG_MAX = 250  # One small pod can change the advice to all. The rest get theirs at later recounts.
RETRY_FIRST_S, RETRY_LONGEST_S = 1, 120


class Conditions:
    """A write costs the API server as much as three bindings. So it is formed at the last moment, from what is true
    then, and only if the pod does not say so already.

    A new reason or nomination is written promptly, since autoscalers act on it. New words are rationed: on a busy
    cluster they change with every pod that ends.
    """

    def __init__(self, records: dict[str, Record], clock: Clock, outbox: Outbox) -> None:
        self._records, self._clock, self._outbox = records, clock, outbox
        self.remark_on: Callable[[Record], str] = lambda _: ""  # A sentence to follow the refusal.
        self._due: dict[str, None] = {}
        self._rewordings: dict[str, None] = {}
        self._rationed_until_s = -math.inf  # Each rewording moves this on, and it may run a burst ahead of the clock.
        self._in_flight: set[str] = set()
        self._failures: dict[str, int] = {}

    def __bool__(self) -> bool:
        return bool(self._due or (self._rewordings and not self._clock.is_set(self)))

    def tell(self, uids: Iterable[str], refusal: Refusal) -> None:
        for uid in uids:
            self._records[uid].refusal = refusal
            self._due[uid] = None

    def reword(self, uid: str) -> None:
        """Its remark has changed, or another has written to it. The ration keeps that from becoming a duel."""
        self._rewordings[uid] = None

    def forget(self, uid: str) -> None:
        self._due.pop(uid, None)
        self._rewordings.pop(uid, None)
        if self._failures.pop(uid, 0):
            self._clock.cancel((Conditions, uid))

    def write(self, most: int) -> None:
        due = list(islice(self._due, most))
        for uid in due:
            del self._due[uid]
            record = self._records[uid]
            if not _is_rewording(record):
                self._send(record)
            elif self._is_worth_rewording(record):
                self._rewordings[uid] = None
        for uid in list(islice(self._rewordings, most - len(due))):
            now_s = self._clock.now_s
            if self._rationed_until_s - now_s >= REWORDINGS_BURST / REWORDINGS_PER_S:
                self._clock.after(1, self, lambda: None)
                return
            del self._rewordings[uid]
            if self._send(self._records[uid]):
                self._rationed_until_s = max(self._rationed_until_s, now_s) + 1 / REWORDINGS_PER_S

    def _is_worth_rewording(self, record: Record) -> bool:
        if len(self._rewordings) >= ADVICE_BACKLOG_MAX and _shows_finding(record):
            return False
        return _missing_condition(record, self.remark_on(record)) is not None

    def _send(self, record: Record) -> bool:
        uid, condition = record.pod.uid, _missing_condition(record, self.remark_on(record))
        if condition is None or uid in self._in_flight:
            return False
        self._in_flight.add(uid)
        self._outbox.send(SetCondition(record.pod, condition, self._clock.now_s, nominated_node=record.nominated_node))
        return True

    def replied(self, request: SetCondition, reply: Replied) -> None:
        uid = request.pod.uid
        self._in_flight.discard(uid)
        record = self._records.get(uid)
        if record is None or not record.is_pending:
            return
        if reply.outcome is Outcome.DONE:
            self._written(record, request)
            return
        failures = self._failures[uid] = self._failures.get(uid, 0) + 1
        delay_s = max(reply.retry_after_s, back_off(failures, RETRY_FIRST_S, RETRY_LONGEST_S))
        self._clock.after(delay_s, (Conditions, uid), partial(self._retry, record, request))

    def _retry(self, record: Record, request: SetCondition) -> None:
        if record.is_pending and record.pod.condition == request.condition != request.pod.condition:  # It did land.
            self._written(record, request)
        self._due[record.pod.uid] = None

    def _written(self, record: Record, request: SetCondition) -> None:
        self.forget(record.pod.uid)
        self._outbox.journal.note(PodRefused(record.application, record.pod, request.condition))
        if request.condition.reason != Reason.ERROR:  # A failed attempt has had an Event of its own.
            self._outbox.announce(record.pod, "Warning", "FailedScheduling", request.condition.message)
        is_outdated = record.refusal and condition_for(record.refusal, self.remark_on(record)) != request.condition
        if is_outdated or record.nominated_node != request.nominated_node:
            self._due[record.pod.uid] = None


def condition_for(refusal: Refusal, remark: str = "") -> NotScheduled:
    return NotScheduled(refusal.reason.value, f"{refusal.message[:MESSAGE_MAX]} {remark}".rstrip())


def _missing_condition(record: Record, remark: str) -> NotScheduled | None:
    if not record.is_pending or record.refusal is None:
        return None
    condition = condition_for(record.refusal, remark)
    is_shown = condition == record.pod.condition and record.nominated_node == record.pod.nominated_node
    return None if is_shown else condition


def _is_rewording(record: Record) -> bool:
    refusal, pod = record.refusal, record.pod
    has_same_reason = refusal is not None and pod.condition is not None and refusal.reason == pod.condition.reason
    return has_same_reason and record.nominated_node == pod.nominated_node


def _shows_finding(record: Record) -> bool:
    refusal, shown = record.refusal, record.pod.condition
    return refusal is not None and shown is not None and shown.message.startswith(refusal.finding)
