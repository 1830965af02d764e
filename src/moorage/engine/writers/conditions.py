"""Telling pods why they wait: the `PodScheduled` condition, and an Event beside it."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from itertools import islice

from moorage.engine.commands import SetCondition
from moorage.engine.core.clock import back_off
from moorage.engine.core.outbox import Outbox
from moorage.engine.core.pod_info import PodInfo
from moorage.engine.events import Outcome, Replied
from moorage.engine.facts import PodRefused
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

    def __init__(self, pods: dict[str, PodInfo], outbox: Outbox) -> None:
        self._pods, self._clock, self._outbox = pods, outbox.clock, outbox
        self.remark_on: Callable[[PodInfo], str] = lambda _: ""  # A sentence to follow the refusal.
        self._due: dict[str, None] = {}
        self._rewordings: dict[str, None] = {}
        self._rationed_until_s = -math.inf  # Each rewording moves this on, and it may run a burst ahead of the clock.
        self._in_flight: set[str] = set()
        self._failures: dict[str, int] = {}

    def __bool__(self) -> bool:
        return bool(self._due or (self._rewordings and not self._clock.is_set(self)))

    def tell(self, uids: Iterable[str], refusal: Refusal) -> None:
        for uid in uids:
            self._pods[uid].refusal = refusal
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
            info = self._pods[uid]
            if not _is_rewording(info):
                self._send(info)
            elif self._is_worth_rewording(info):
                self._rewordings[uid] = None
        for uid in list(islice(self._rewordings, most - len(due))):
            now_s = self._clock.now_s
            if self._rationed_until_s - now_s >= REWORDINGS_BURST / REWORDINGS_PER_S:
                self._clock.after(1, self, lambda: None)
                return
            del self._rewordings[uid]
            if self._send(self._pods[uid]):
                self._rationed_until_s = max(self._rationed_until_s, now_s) + 1 / REWORDINGS_PER_S

    def _is_worth_rewording(self, info: PodInfo) -> bool:
        if len(self._rewordings) >= ADVICE_BACKLOG_MAX and _shows_finding(info):
            return False
        return _missing_condition(info, self.remark_on(info)) is not None

    def _send(self, info: PodInfo) -> bool:
        uid, condition = info.pod.uid, _missing_condition(info, self.remark_on(info))
        if condition is None or uid in self._in_flight:
            return False
        self._in_flight.add(uid)
        request = SetCondition(info.pod, condition, self._clock.now_s, nominated_node=info.nominated_node)
        self._outbox.ask(request, partial(self._replied, request))
        return True

    def _replied(self, request: SetCondition, reply: Replied) -> None:
        uid = request.pod.uid
        self._in_flight.discard(uid)
        info = self._pods.get(uid)
        if info is None or not info.is_pending:
            return
        if reply.outcome is Outcome.DONE:
            self._written(info, request)
            return
        failures = self._failures[uid] = self._failures.get(uid, 0) + 1
        delay_s = max(reply.retry_after_s, back_off(failures, RETRY_FIRST_S, RETRY_LONGEST_S))
        self._clock.after(delay_s, (Conditions, uid), partial(self._retry, info, request))

    def _retry(self, info: PodInfo, request: SetCondition) -> None:
        if info.is_pending and info.pod.condition == request.condition != request.pod.condition:  # It did land.
            self._written(info, request)
        self._due[info.pod.uid] = None

    def _written(self, info: PodInfo, request: SetCondition) -> None:
        self.forget(info.pod.uid)
        self._outbox.journal.note(PodRefused(info.application, info.pod, request.condition))
        if request.condition.reason != Reason.ERROR:  # A failed attempt has had an Event of its own.
            self._outbox.announce(info.pod, "Warning", "FailedScheduling", request.condition.message)
        is_outdated = info.refusal and condition_for(info.refusal, self.remark_on(info)) != request.condition
        if is_outdated or info.nominated_node != request.nominated_node:
            self._due[info.pod.uid] = None


def condition_for(refusal: Refusal, remark: str = "") -> NotScheduled:
    return NotScheduled(refusal.reason.value, f"{refusal.message[:MESSAGE_MAX]} {remark}".rstrip())


def _missing_condition(info: PodInfo, remark: str) -> NotScheduled | None:
    if not info.is_pending or info.refusal is None:
        return None
    condition = condition_for(info.refusal, remark)
    is_shown = condition == info.pod.condition and info.nominated_node == info.pod.nominated_node
    return None if is_shown else condition


def _is_rewording(info: PodInfo) -> bool:
    refusal, pod = info.refusal, info.pod
    has_same_reason = refusal is not None and pod.condition is not None and refusal.reason == pod.condition.reason
    return has_same_reason and info.nominated_node == pod.nominated_node


def _shows_finding(info: PodInfo) -> bool:
    refusal, shown = info.refusal, info.pod.condition
    return refusal is not None and shown is not None and shown.message.startswith(refusal.finding)
