"""From a placement to a bound pod, or all the way back to the queue.

A binding is conditional on the pod's version. One whose outcome is unknown may therefore land at any time until that
version changes, and never after. So a pod that is in doubt keeps its room, and before it may give up it is *fenced*:
we change its version ourselves, with a conditional write that fails if the binding got there first.
"""

from dataclasses import dataclass

from moorage.engine.clock import Clock, back_off
from moorage.engine.commands import Bind, Read, Request, SetCondition
from moorage.engine.conditions import Conditions, condition_for
from moorage.engine.events import Outcome, Replied
from moorage.engine.ledger import Ledger
from moorage.engine.outbox import Outbox
from moorage.engine.record import PLACED, RESTING, WAITING, Record
from moorage.engine.setbacks import Setbacks
from moorage.fit.cluster import Cluster
from moorage.fit.search import Choice, objection
from moorage.model.kinds import POD
from moorage.model.refusal import Reason, Refusal

TRIES_MAX = 3  # Failed requests on one node before the pod goes back to its queue.
DEFERRALS_MAX = 10
RETRY_FIRST_S, RETRY_LONGEST_S = 0.1, 5
RELEASE = "SCHEDULING_FAILED_ON_RM"  # YuniKorn's name for a placement that is rolled back.

_LOGGER = "shim.cache.task"
_BIND_FAILED = "PodBindFailure"
_INFORMATIVE = (Outcome.DONE, Outcome.MISSING, Outcome.CONFLICT)


@dataclass(frozen=True, slots=True)
class Failure:
    event: str
    detail: str
    blame_node: bool = True


@dataclass(slots=True, eq=False)
class Attempt:
    record: Record
    node: str
    request: Request | None = None  # At most one is in flight.
    failures: int = 0
    deferrals: int = 0
    doubted_version: int | None = None  # A binding for this version of the pod may yet land.
    stale_version: int | None = None  # The server has said that the pod is no longer at this version.
    failure: Failure | None = None  # Why it is giving up.

    def give_up(self, failure: Failure) -> None:
        self.failure = self.failure or failure


class Binder:
    def __init__(self, ledger: Ledger, cluster: Cluster, conditions: Conditions, clock: Clock, outbox: Outbox) -> None:
        self.attempts: dict[str, Attempt] = {}  # By UID: exactly the placed pods.
        self.setbacks = Setbacks(cluster.suspects, clock)
        self._ledger, self._cluster, self._conditions = ledger, cluster, conditions
        self._clock, self._outbox = clock, outbox
        self._due: dict[Attempt, None] = {}

    def __bool__(self) -> bool:
        return bool(self._due)

    def start(self, record: Record, choice: Choice) -> None:
        self._ledger.move(record, PLACED, choice.node)
        attempt = self.attempts[record.pod.uid] = Attempt(record, choice.node)
        self._send(attempt, Bind(record.pod, choice.node))

    def conclude(self, record: Record) -> None:
        """The pod has turned out to be bound, by us or by another, or to have ended."""
        pod = record.pod
        self.setbacks.forget(pod.uid)
        self._clock.cancel(record)
        if (attempt := self.attempts.pop(pod.uid, None)) is None:
            return
        self._due.pop(attempt, None)
        if pod.node == attempt.node:
            self.setbacks.acquit(pod.node)
            self._outbox.announce(pod, "Normal", "Scheduled", f"Successfully assigned {pod.key} to node {pod.node}")
            self._outbox.info(_LOGGER, "pod bound", pod=pod.key, node=pod.node)

    def advance(self) -> None:
        due, self._due = self._due, {}
        for attempt in due:
            self._advance(attempt)

    def replied(self, uid: str, reply: Replied) -> None:
        """Whatever the reply says about the pod itself is already in its record."""
        attempt = self.attempts.get(uid)
        if attempt is None or attempt.request is not reply.request:
            return
        request, attempt.request = reply.request, None
        if reply.outcome is Outcome.DEFERRED:
            attempt.deferrals += 1
            if attempt.deferrals >= DEFERRALS_MAX:
                attempt.give_up(Failure(_BIND_FAILED, reply.detail, blame_node=False))
        elif isinstance(request, Bind | SetCondition):
            _note_write(attempt, request, reply)
        else:
            attempt.stale_version = None
        # A reply that moved things on is followed up at once, but no run of them may become a busy loop.
        prompt = reply.outcome in _INFORMATIVE and attempt.failures <= 2 * TRIES_MAX
        pause_s = 0 if prompt else back_off(attempt.failures + attempt.deferrals, RETRY_FIRST_S, RETRY_LONGEST_S)
        self._clock.after(max(pause_s, reply.retry_after_s), attempt.record, lambda: self._due.setdefault(attempt))

    def _advance(self, attempt: Attempt) -> None:
        pod = attempt.record.pod
        if attempt.stale_version == pod.version:
            self._send(attempt, Read(POD, pod))
            return
        # Time has passed since the placement, and the pod, the node or its other pods may have changed.
        if why_not := objection(self._cluster, pod, attempt.node):
            attempt.give_up(Failure(_BIND_FAILED, why_not, blame_node=False))
        if attempt.failure is None:
            self._send(attempt, Bind(pod, attempt.node))
        elif attempt.doubted_version != pod.version:
            self._roll_back(attempt, attempt.failure)
        elif why_not or attempt.failures % TRIES_MAX != TRIES_MAX - 1:
            condition = condition_for(_refusal(attempt, attempt.failure))
            self._send(attempt, SetCondition(pod, condition, self._clock.now_s, fence=True))
        else:
            self._send(attempt, Bind(pod, attempt.node))  # If fences never get through, a binding still might.

    def _send(self, attempt: Attempt, request: Request) -> None:
        attempt.request = request
        self._outbox.send(request)

    def _roll_back(self, attempt: Attempt, failure: Failure) -> None:
        record, pod = attempt.record, attempt.record.pod
        del self.attempts[pod.uid]
        self._ledger.move(record, RESTING)
        rest_s = self.setbacks.failed(pod.uid, attempt.node, blame_node=failure.blame_node)
        self._clock.after(rest_s, record, lambda: self._ledger.move(record, WAITING))

        refusal = _refusal(attempt, failure)
        self._conditions.tell([pod.uid], refusal)
        self._outbox.announce(pod, "Warning", failure.event, refusal.message)
        self._outbox.warn(
            _LOGGER, "placement rolled back", pod=pod.key, node=attempt.node, release=RELEASE, cause=failure.detail
        )


def _note_write(attempt: Attempt, request: Bind | SetCondition, reply: Replied) -> None:
    attempt.failures += 1
    outdated = reply.outcome in (Outcome.MISSING, Outcome.CONFLICT)
    if outdated:
        attempt.stale_version = request.pod.version
    elif isinstance(request, Bind) and reply.outcome is Outcome.UNKNOWN:
        attempt.doubted_version = request.pod.version
    if reply.outcome is Outcome.REFUSED or attempt.failures >= TRIES_MAX:
        attempt.give_up(Failure(_BIND_FAILED, reply.detail, blame_node=not outdated))


def _refusal(attempt: Attempt, failure: Failure) -> Refusal:
    went_wrong = f"Could not start on node {attempt.node}, so the pod is back in its queue ({RELEASE})"
    return Refusal(Reason.ERROR, f"{went_wrong}: {failure.detail.rstrip('.')}")
