"""One try at getting a placed pod onto its node, and what the replies so far mean for it.

A binding is conditional on the pod's version. One whose outcome is unknown may therefore land at any time until that
version changes, and never after. So a pod that is in doubt keeps its room, and before it may give up it is *fenced*:
we change its version ourselves, with a conditional write that fails if the binding got there first.

A volume write is conditional too, and needs no fence. If it lands late, it lands on a volume that nobody has touched.
That is not so for devices, whose writes `DeviceWrites` follows beyond the end of the attempt.
"""

from dataclasses import dataclass

from moorage.engine.commands import Bind, Create, Patch, Read, Request, SetCondition
from moorage.engine.core.clock import back_off
from moorage.engine.core.pod_info import PodInfo
from moorage.engine.events import Outcome, Replied
from moorage.engine.writers.binding.claiming import Claiming
from moorage.model.kinds import POD
from moorage.model.refusal import Reason, Refusal

TRIES_MAX = 3  # Failed writes in a row before the pod goes back to its queue.
DEFERRALS_MAX = 10
RETRY_FIRST_S, RETRY_LONGEST_S = 0.1, 5
RELEASE = "SCHEDULING_FAILED_ON_RM"  # YuniKorn's name for a placement that is rolled back.


@dataclass(frozen=True, slots=True)
class Failure:
    event_reason: str
    refusal: Refusal
    blame_node: bool


@dataclass(slots=True, eq=False)
class Attempt:
    info: PodInfo
    node: str
    claiming: Claiming | None = None  # Until its volumes and devices are its own.
    request: Request | None = None  # At most one is in flight.
    reread: Read | None = None  # The server has said that our copy of something is out of date.
    failures: int = 0
    deferrals: int = 0
    doubted_version: int | None = None  # A binding for this version of the pod may yet land.
    failure: Failure | None = None  # Set once it is giving up.

    @property
    def in_doubt(self) -> bool:
        return self.doubted_version == self.info.pod.version

    def give_up(self, why: str, *, blame_node: bool) -> None:
        if self.failure is not None:
            return
        if self.claiming is None:
            event_reason = "PodBindFailure"
        else:
            event_reason = "PodVolumesBindFailure" if self.claiming.awaits_volumes else "AssumePodFailed"
        summary = f"Could not start on node {self.node}, and is back in its queue ({RELEASE}): {why.rstrip('.')}"
        self.failure = Failure(event_reason, Refusal(Reason.ERROR, summary), blame_node)

    def note(self, reply: Replied) -> float:
        """Take in the reply to its request, and return how long to pause before the next."""
        request, outcome = reply.request, reply.outcome
        if outcome is Outcome.DEFERRED:
            self.deferrals += 1
            if self.deferrals >= DEFERRALS_MAX:
                self.give_up(reply.detail, blame_node=False)
        elif isinstance(request, Create | Patch) and _has_landed(reply) and self.claiming:
            self.claiming.written(request)
            self.failures = self.deferrals = 0
        elif isinstance(request, Bind | Create | Patch | SetCondition):
            self._note_write(request, reply)
        # A reply that moved things on is followed up at once, but no run of them may become a busy loop.
        if outcome in (Outcome.DONE, Outcome.MISSING, Outcome.CONFLICT) and self.failures <= 2 * TRIES_MAX:
            return 0
        return max(reply.retry_after_s, back_off(self.failures + self.deferrals, RETRY_FIRST_S, RETRY_LONGEST_S))

    def _note_write(self, request: Bind | Create | Patch | SetCondition, reply: Replied) -> None:
        self.failures += 1
        outdated = reply.outcome in (Outcome.MISSING, Outcome.CONFLICT)
        if outdated and isinstance(request, Patch):
            self.reread = Read(request.kind, request.subject)
        elif outdated and isinstance(request, Bind | SetCondition) and request.pod.version == self.info.pod.version:
            self.reread = Read(POD, request.pod)
        elif isinstance(request, Bind) and reply.outcome is Outcome.UNKNOWN:
            self.doubted_version = request.pod.version
        if reply.outcome is Outcome.REFUSED or self.failures >= TRIES_MAX:
            self.give_up(reply.detail, blame_node=not outdated)


def _has_landed(reply: Replied) -> bool:
    """A creation conflicts with an earlier one of its own."""
    return reply.outcome is Outcome.DONE or (reply.outcome is Outcome.CONFLICT and isinstance(reply.request, Create))
