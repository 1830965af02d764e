"""From a pod to its application: an existing one, a new one in the queue that the rules give, or a rejection."""

from dataclasses import dataclass, field

from moorage.config.queues.schema import USER_NAME
from moorage.engine.applications import Applications
from moorage.engine.clock import Clock
from moorage.engine.conditions import Conditions
from moorage.engine.configuration import Configuration
from moorage.engine.groups import GroupCache
from moorage.engine.ledger import Ledger
from moorage.engine.outbox import Outbox
from moorage.engine.record import REJECTED, Record
from moorage.model.pod import Pod
from moorage.model.refusal import Reason, Refusal
from moorage.queues import identity
from moorage.queues.application import Application
from moorage.queues.identity import Key
from moorage.queues.placement import Path, RejectedError, Submission, place
from moorage.queues.tree import RECOVERY

# Watches are not ordered against each other. A namespace or a queue made just before its pod may be seen just after.
NAMESPACE_WAIT_S = 5
REJECTION_WAIT_S = 1


@dataclass(slots=True, eq=False)
class _Applicant:
    key: Key
    since_s: float
    records: dict[str, Record] = field(default_factory=dict)  # The first defines the application.


class _NotYetError(Exception):
    """With a message if the wait could be long enough for the pods to be told."""


class Admissions:
    def __init__(
        self,
        configuration: Configuration,
        ledger: Ledger,
        applications: Applications,
        conditions: Conditions,
        clock: Clock,
        outbox: Outbox,
    ) -> None:
        self.groups = GroupCache(clock, outbox, self.review)
        self.unbooked: set[_Applicant] = set()  # Those that have a running pod.
        self.applicant_of: dict[str, _Applicant] = {}  # By UID.
        self._applicants: dict[Key, _Applicant] = {}
        self._configuration, self._ledger, self._applications = configuration, ledger, applications
        self._conditions, self._clock, self._outbox = conditions, clock, outbox

    def apply(self, record: Record) -> None:
        """The pod has no application yet. It may have applied before."""
        pod, applicant = record.pod, self.applicant_of.get(record.pod.uid)
        if applicant is None:
            key = identity.application_key(pod, self._configuration.settings)
            if (application := self._applications.active.get(key)) is not None:
                self._admit(record, application)
                return
            applicant = self._applicants.get(key) or self._applicants.setdefault(
                key, _Applicant(key, self._clock.now_s)
            )
            applicant.records[pod.uid], self.applicant_of[pod.uid] = record, applicant
        if record.node:
            self.unbooked.add(applicant)
        self._judge(applicant, [record])

    def withdraw(self, uid: str) -> None:
        if (applicant := self.applicant_of.pop(uid, None)) is not None:
            del applicant.records[uid]
            if not applicant.records:
                del self._applicants[applicant.key]
                self.unbooked.discard(applicant)
                self._clock.cancel(applicant)

    def review(self) -> None:
        """Something that applicants may be waiting for has come."""
        for applicant in list(self._applicants.values()):
            self._judge_again(applicant)

    def _judge_again(self, applicant: _Applicant) -> None:
        self._judge(applicant, list(applicant.records.values()))

    def _judge(self, applicant: _Applicant, changed: list[Record]) -> None:
        first = next(iter(applicant.records.values())).pod
        try:
            submission, path = self._destination(applicant, first, is_running=applicant in self.unbooked)
        except _NotYetError as wait:
            if wait.args:
                self._conditions.tell((record.pod.uid for record in changed), Refusal(Reason.SKIPPED, str(wait)))
        except RejectedError as rejection:
            if not self._waits(applicant, REJECTION_WAIT_S):
                self._reject(applicant, first, f"application rejected: {rejection}")
        else:
            application = self._applications.create(applicant.key, first, submission, path)
            for record in self._close(applicant):
                self._admit(record, application)

    def _destination(self, applicant: _Applicant, first: Pod, *, is_running: bool) -> tuple[Submission, Path]:
        """An application with a running pod is never rejected: its pods would run on, charged to nobody."""
        configuration, namespaces = self._configuration, self._applications.namespaces
        if configuration.is_reading:
            raise _NotYetError
        if configuration.queues is None:
            raise _NotYetError("Moorage has no valid queue configuration; its health check and log say what is wrong")
        if (
            namespaces
            and first.namespace not in namespaces
            and not is_running
            and self._waits(applicant, NAMESPACE_WAIT_S)
        ):
            raise _NotYetError
        user, groups = identity.submitter(first)
        tags = identity.tags(first, namespaces.get(first.namespace), is_running=is_running)
        try:
            submission = Submission(
                user, self._groups(user, groups, is_running=is_running), identity.requested_queue(first), tags
            )
            return submission, place(self._applications.tree, configuration.queues.rules, submission)
        except RejectedError:
            if not is_running:
                raise
            return Submission(user, groups or (user,), "", tags), (RECOVERY,)

    def _groups(self, user: str, given: tuple[str, ...], *, is_running: bool) -> tuple[str, ...]:
        if given:
            if not USER_NAME.fullmatch(user):
                raise RejectedError(f"{user[:80]!r} is not a valid user name")
            return given
        assert self._configuration.queues is not None
        answer = self.groups.lookup(user, self._configuration.queues.resolver)
        if answer is None:
            raise _NotYetError
        if not answer.error:
            return answer.groups
        if is_running:
            return ("nogroup",)
        problem = f"the groups of user {user[:80]} could not be looked up: {answer.error}"
        # A directory that is down is trouble in the infrastructure, and that never fails a pod.
        raise RejectedError(problem) if answer.is_final else _NotYetError(f"Waiting because {problem}")

    def _waits(self, applicant: _Applicant, longest_s: float) -> bool:
        if (left_s := applicant.since_s + longest_s - self._clock.now_s) <= 0:
            return False
        self._clock.after(left_s, applicant, lambda: self._judge_again(applicant))
        return True

    def _admit(self, record: Record, application: Application) -> None:
        self._applications.join(application, record.pod)
        self._ledger.assign(record, application)
        if record.node:
            self._applications.pod_bound(application)

    def _reject(self, applicant: _Applicant, first: Pod, why: str) -> None:
        self._applications.reject(applicant.key, first, why)
        for record in self._close(applicant):
            self._ledger.move(record, REJECTED)
            self._conditions.tell([record.pod.uid], Refusal(Reason.REJECTED, why))
            self._outbox.announce(record.pod, "Warning", "ApplicationFailed", why)

    def _close(self, applicant: _Applicant) -> list[Record]:
        records = list(applicant.records.values())
        for record in records:
            self.withdraw(record.pod.uid)
        return records
