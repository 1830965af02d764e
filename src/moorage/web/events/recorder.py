"""From the engine's facts to YuniKorn's event records."""

from collections.abc import Callable
from typing import Any

from moorage.config.queues.schema import ROOT, LimitSpec, QueueSpec
from moorage.engine import facts
from moorage.engine.facts import Rejection
from moorage.engine.view import View
from moorage.model.pod import Pod
from moorage.model.resources import NOTHING, Resources, resources
from moorage.queues.application import Application, State
from moorage.queues.personal import charged_group
from moorage.web.events import codes
from moorage.web.events.ring import EventRecord, Ring, cut


class EventRecorder:
    def __init__(self, view: View, ring: Ring) -> None:
        self._view, self._ring = view, ring
        self._writers: dict[type, Callable[[Any], None]] = {
            facts.PodAsked: self._asked,
            facts.PodRefused: self._refused,
            facts.PodRolledBack: self._rolled_back,
            facts.PodBound: self._bound,
            facts.PodPreempted: self._preempted,
            facts.PodEnded: self._ended,
            facts.NodeChanged: self._node_changed,
            facts.NodeReserved: self._reserved,
            facts.ApplicationEntered: self._entered,
            facts.ApplicationHeld: self._held,
            facts.ApplicationRemoved: self._removed,
            facts.ApplicationRejected: self._rejected,
            facts.QueueChanged: self._queue_changed,
            facts.QuotaEnforced: self._quota_enforced,
        }
        self._settings = view.settings

    def hear(self, fact: facts.Fact) -> None:
        if (settings := self._view.settings) is not self._settings:
            self._settings = settings
            self._ring.resize(settings.events_kept)
        if settings.tracks_events:
            self._writers[type(fact)](fact)

    def _write(
        self, code: codes.Code, subject: str, reference: str = "", amounts: Resources = NOTHING, message: str = ""
    ) -> None:
        self._ring.add(EventRecord(self._view.now_s, code, subject, reference, amounts, message and cut(message)))

    def _of_pod(self, code: codes.Code, subject: str, reference: str, pod: Pod, message: str = "") -> None:
        message = message and cut(message)
        record = EventRecord(self._view.now_s, code, subject, reference, pod.request, message, pod.namespace, pod.name)
        self._ring.add(record)

    def _of_application(
        self, code: codes.Code, application: Application | Rejection, holder: str = "", message: str = ""
    ) -> None:
        """With a holder, which is a queue or a group, the record is about that and refers to the application."""
        subject, reference = (holder, application.id) if holder else (application.id, "")
        message, namespace = message and cut(message), application.namespace
        self._ring.add(EventRecord(self._view.now_s, code, subject, reference, NOTHING, message, namespace))

    def _asked(self, fact: facts.PodAsked) -> None:
        self._of_pod(codes.APP_REQUEST, fact.application.id, fact.pod.uid, fact.pod)

    def _refused(self, fact: facts.PodRefused) -> None:
        application_id = fact.application.id if fact.application else ""
        self._of_pod(codes.REQUEST_NOTE, fact.pod.uid, application_id, fact.pod, fact.condition.message)

    def _rolled_back(self, fact: facts.PodRolledBack) -> None:
        self._of_pod(codes.APP_ROLLED_BACK, fact.application.id, fact.pod.uid, fact.pod, fact.why)

    def _bound(self, fact: facts.PodBound) -> None:
        pod, application = fact.pod, fact.application
        self._of_pod(codes.NODE_ALLOCATION[1], pod.node, pod.uid, pod)
        if application is not None:
            self._usage(application, pod, 1)
            self._of_pod(codes.APP_ALLOCATION, application.id, pod.uid, pod)

    def _preempted(self, fact: facts.PodPreempted) -> None:
        pod = fact.pod
        about = pod.uid, fact.application.id, pod.request, cut(fact.why_in_full), pod.namespace, pod.name
        self._ring.add(EventRecord(self._view.now_s, codes.REQUEST_NOTE, *about, for_tenants=cut(fact.why)))

    def _ended(self, fact: facts.PodEnded) -> None:
        pod, application = fact.pod, fact.application
        if fact.node and application is not None:
            self._usage(application, pod, -1)
            self._of_pod(codes.APP_RELEASES[fact.ending], application.id, pod.uid, pod)
        if fact.node:
            self._of_pod(codes.NODE_ALLOCATION[-1], fact.node, pod.uid, pod)
        if application is not None:
            has_timed_out = fact.ending is facts.Ending.TIMED_OUT and not fact.node
            code = codes.REQUEST_TIMED_OUT if has_timed_out else codes.REQUEST_CANCELLED
            self._of_pod(code, application.id, pod.uid, pod)

    def _usage(self, application: Application, pod: Pod, sign: int) -> None:
        path = application.queue.spec.path
        self._of_pod(codes.USER_RESOURCE[sign], application.user, path, pod)
        if application.personal and (group := charged_group(application)):
            self._of_pod(codes.GROUP_RESOURCE[sign], group, path, pod)

    def _node_changed(self, fact: facts.NodeChanged) -> None:
        before, after = fact.before, fact.after
        if after is None and before is not None:
            self._write(codes.NODE_REMOVED, before.name, message="Node removed from the scheduler")
        elif after is not None and before is None:
            self._write(codes.NODE_ADDED, after.name, "", after.allocatable, "Node added to the scheduler")
        elif after is not None and before is not None and after.allocatable != before.allocatable:
            self._write(codes.NODE_CAPACITY, after.name, "", after.allocatable)
        if after is not None and (before is None or after.cordoned != before.cordoned):
            state = "schedulable: false" if after.cordoned else "schedulable: true"
            self._write(codes.NODE_SCHEDULABLE, after.name, message=state)
        if (before and before.allocatable) != (after and after.allocatable):
            self._write(codes.QUEUE_MAX, ROOT, "", self._view.capacity.total())

    def _reserved(self, fact: facts.NodeReserved) -> None:
        self._of_pod(codes.NODE_RESERVATION[fact.sign], fact.node, fact.pod.uid, fact.pod)

    def _entered(self, fact: facts.ApplicationEntered) -> None:
        if fact.before is None:
            self._of_application(codes.APP_NEW, fact.application)
            self._membership(fact.application, 1)
        if fact.state is not State.REJECTED:  # The rejection is a fact of its own, with the cause.
            self._of_application(codes.APP_STATES[fact.state], fact.application)

    def _held(self, fact: facts.ApplicationHeld) -> None:
        by_sign = codes.APP_HELD_BY_QUEUE if fact.by_queue else codes.APP_HELD_BY_QUOTA
        self._of_application(by_sign[fact.sign], fact.application)

    def _removed(self, fact: facts.ApplicationRemoved) -> None:
        self._membership(fact.application, -1)
        self._of_application(codes.APP_GONE, fact.application)

    def _membership(self, application: Application, sign: int) -> None:
        self._of_application(codes.QUEUE_APP[sign], application, application.queue.path)
        if group := charged_group(application):
            self._of_application(codes.GROUP_LINK[sign], application, group)

    def _rejected(self, fact: facts.ApplicationRejected) -> None:
        self._of_application(codes.APP_STATES[State.REJECTED], fact.rejection, message=fact.rejection.why)

    def _queue_changed(self, fact: facts.QueueChanged) -> None:
        path, before, after = fact.queue.path, fact.before, fact.after
        if before is None or after is None:
            by_sign = codes.QUEUE_DYNAMIC if fact.queue.is_dynamic else codes.QUEUE_CONFIGURED
            self._write(by_sign[1 if after else -1], path)
        else:
            if before.is_parent != after.is_parent:
                self._write(codes.QUEUE_TYPE, path, message=f"leaf queue: {str(not after.is_parent).lower()}")
            if before.maximum != after.maximum:
                self._write(codes.QUEUE_MAX, path, "", resources(after.maximum))
            if before.guaranteed != after.guaranteed:
                self._write(codes.QUEUE_GUARANTEED, path, "", resources(after.guaranteed))
        old, new = (spec or QueueSpec("", path) for spec in (before, after))
        self._limits(codes.USER_LIMIT, path, old.user_limits, new.user_limits)
        self._limits(codes.GROUP_LIMIT, path, old.group_limits, new.group_limits)

    def _limits(
        self, by_sign: dict[int, codes.Code], path: str, old: dict[str, LimitSpec], new: dict[str, LimitSpec]
    ) -> None:
        for name in old | new:
            if old.get(name) != new.get(name):
                self._write(by_sign[1 if name in new else -1], name, path)

    def _quota_enforced(self, fact: facts.QuotaEnforced) -> None:
        summary = f"Pods preempted to bring the queue back within its maximum: {fact.victims}"
        self._write(codes.QUEUE_PREEMPTION, fact.queue.path, "", resources(fact.queue.maximum), summary)
