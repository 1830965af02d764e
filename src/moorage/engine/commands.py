"""What the engine asks of the world."""

from typing import Literal

from msgspec import Struct

from moorage.config.queues.schema import ResolverType
from moorage.model.kinds import POD, Kind
from moorage.model.meta import Object
from moorage.model.pod import NotScheduled, Pod
from moorage.model.refusal import Reason


class _Command(Struct, frozen=True, gc=False):
    pass


class Bind(_Command, frozen=True):
    """Give the pod its node, if it still has this UID and version."""

    pod: Pod
    node: str


class Read(_Command, frozen=True):
    """Fetch the present copy of whatever now has this object's name."""

    kind: Kind
    subject: Object


class Patch(_Command, frozen=True):
    """Apply a JSON merge patch, if the object still has this UID and version."""

    kind: Kind
    subject: Object
    changes: dict[str, object]
    subresource: str = ""


class SetCondition(_Command, frozen=True):
    """Set `PodScheduled=False`, if the pod still has this UID and version."""

    pod: Pod
    condition: NotScheduled
    at_s: float
    fence: bool = False  # A pod's room waits for this write, so it may not yield to bindings as others do.
    nominated_node: str = ""  # Where room is being freed for it. Empty clears any that the pod shows.

    @property
    def failure(self) -> dict[str, str]:
        """The fields of the pod's status that go with the condition."""
        if self.condition.reason not in (Reason.REJECTED, Reason.TIMED_OUT):
            return {}
        return {"phase": "Failed", "reason": self.condition.reason, "message": self.condition.message}


class Create(_Command, frozen=True):
    """Create an object. The name is given, so a second try meets a conflict."""

    subject: Object  # Its namespace and name.
    manifest: dict[str, object]
    kind: Kind = POD


class Delete(_Command, frozen=True):
    """Delete the pod with its own grace period, if it still has this UID."""

    pod: Pod


class MarkPreempted(_Command, frozen=True):
    """Set `DisruptionTarget=True`, if the pod still has this UID. For a namesake it is refused, and no conflict."""

    pod: Pod
    message: str
    at_s: float


class Announce(_Command, frozen=True):
    """Create a Kubernetes Event. It yields to every request, and is never answered."""

    kind: Kind
    subject: Object
    type: Literal["Normal", "Warning"]
    reason: str
    note: str
    at_s: float
    action: str = "Scheduling"


class Log(_Command, frozen=True):
    level: Literal["debug", "info", "warning", "error"]
    logger: str  # One of YuniKorn's names, so that its `log.<logger>.level` settings apply.
    message: str
    fields: dict[str, object]


class ReadQueues(_Command, frozen=True):
    text: str


class ResolveGroups(_Command, frozen=True):
    user: str
    resolver: ResolverType


class ListEnded(_Command, frozen=True):
    """Find the pods that have succeeded or failed since then. The watch leaves those out."""

    since_s: int


Task = ReadQueues | ResolveGroups | ListEnded  # Slow work. Each is answered by one event.
# Each is tried once and answered by exactly one `Replied`.
Request = Bind | Read | Patch | SetCondition | Create | Delete | MarkPreempted
Command = Request | Task | Announce | Log
