"""Bringing the ledger into line with what the API server says about pods."""

import sys
from collections.abc import Iterable

from msgspec.structs import replace

from moorage.engine.applications import Applications
from moorage.engine.binding import Binder
from moorage.engine.commands import Bind, Read
from moorage.engine.conditions import Conditions
from moorage.engine.configuration import Configuration
from moorage.engine.events import Outcome, Replied
from moorage.engine.ledger import Ledger
from moorage.engine.record import BOUND, IDLE, PLACED, RESTING, WAITING, Record
from moorage.model.pod import Pod


class Intake:
    """Copies of a pod come from lists, the watch and replies, in any order. The one with the highest version wins."""

    def __init__(
        self,
        configuration: Configuration,
        ledger: Ledger,
        applications: Applications,
        binder: Binder,
        conditions: Conditions,
    ) -> None:
        self._configuration, self._ledger, self._applications = configuration, ledger, applications
        self._binder, self._conditions = binder, conditions

    def changed(self, pod: Pod) -> None:
        record = self._ledger.records.get(pod.uid)
        if record is None:
            record = self._ledger.records[pod.uid] = Record(pod)
        if pod.version >= record.pod.version:
            self._follow(record, pod)

    def deleted(self, uid: str) -> None:
        if (record := self._ledger.records.get(uid)) is not None:
            self._follow(record, _gone(record.pod))
            del self._ledger.records[uid]

    def listed(self, pods: Iterable[Pod], started_s: float) -> None:
        """Start-up and relist alike. Oldest first, so that each application is made by the same pod as before."""
        listed = {pod.uid: pod for pod in sorted(pods, key=lambda pod: (pod.created_s, pod.name))}
        for uid in [uid for uid in self._ledger.records if uid not in listed]:
            self.deleted(uid)
        for uid, pod in listed.items():
            record = self._ledger.records.get(uid)
            if record is not None and record.heard_s < started_s:
                self._follow(record, pod)  # Whatever its version: etcd may have been restored from a backup.
            else:
                self.changed(pod)

    def replied(self, asked: Pod, reply: Replied, now_s: float) -> None:
        """Only the watch and lists make and remove records, so a late reply cannot bring a pod back."""
        record = self._ledger.records.get(asked.uid)
        if record is not None and (pod := _implied_by(reply, asked)) is not None:
            record.heard_s = now_s
            self.changed(pod)

    def _follow(self, record: Record, pod: Pod) -> None:
        before, ours = record.phase, pod.scheduler in self._configuration.scheduler_names
        if pod.finished or not (pod.node or (ours and not pod.gated and not pod.deleting)):
            phase, node = IDLE, ""
        elif pod.node:
            phase, node = BOUND, pod.node
        elif before in (PLACED, RESTING):
            phase, node = before, record.node
        else:
            phase, node = WAITING, ""

        if ours and phase is not IDLE and record.application is None:
            record.application = self._applications.admit(pod, self._configuration.settings)
        self._ledger.move(record, phase, node, pod)
        if phase is not before and phase is not WAITING and record.application is not None:
            self._binder.conclude(record)
            self._conditions.forget(pod.uid)
            if phase is BOUND:
                self._applications.pod_bound(record.application)
            else:
                self._applications.dismiss(pod.uid, record.application)
                record.application = record.refusal = None


def _implied_by(reply: Replied, asked: Pod) -> Pod | None:
    request, returned = reply.request, reply.subject
    if reply.outcome is Outcome.DONE and isinstance(request, Bind):
        # The reply has no pod in it. But the binding was conditional, so this is the pod's very next state.
        return replace(asked, node=request.node, condition=None, version=asked.version + 1)
    if reply.outcome is Outcome.DONE and isinstance(returned, Pod):
        return returned if returned.uid == asked.uid else _gone(asked)
    # Only a read's 404 is believed. A write's may come from a webhook.
    return _gone(asked) if reply.outcome is Outcome.MISSING and isinstance(request, Read) else None


def _gone(pod: Pod) -> Pod:
    """A copy that outranks all those still on their way."""
    return replace(pod, finished=True, version=sys.maxsize)
