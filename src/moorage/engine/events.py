"""What the world tells the engine."""

from enum import Enum, auto

from msgspec import Struct

from moorage.config.queues.reader import Reading
from moorage.engine.commands import ReadQueues, Request, ResolveGroups
from moorage.model.ended_pod import EndedPod
from moorage.model.kinds import Kind
from moorage.model.meta import Object


class _Event(Struct, frozen=True, gc=False):
    pass


class Listed(_Event, frozen=True):
    """Every object of a kind, from one consistent snapshot taken no earlier than `started_s`."""

    kind: Kind
    objects: list[Object]
    started_s: float


class Unavailable(_Event, frozen=True):
    """An optional kind is not served, or may not be read. A later `Listed` ends that."""

    kind: Kind
    why: str


class Changed(_Event, frozen=True):
    kind: Kind
    subject: Object


class Deleted(_Event, frozen=True):
    kind: Kind
    subject: Object


class WatchLost(_Event, frozen=True):
    """Changes are being missed, until `WatchResumed` or `Listed`. A watch that ends and is renewed is not lost."""

    kind: Kind


class WatchResumed(_Event, frozen=True):
    kind: Kind


class Outcome(Enum):
    DONE = auto()
    MISSING = auto()  # 404.
    CONFLICT = auto()  # 409: nothing was stored, and the object may not be as we thought.
    REFUSED = auto()  # Any other 4xx: nothing was stored.
    DEFERRED = auto()  # 401, 429 or no connection: the request was never looked at.
    UNKNOWN = auto()  # 5xx, a timeout or a broken connection: a write may have landed, or may yet.


class Replied(_Event, frozen=True):
    request: Request  # The very object that the engine issued.
    outcome: Outcome
    subject: Object | None = None  # What a successful read or patch returned. A binding returns nothing.
    detail: str = ""
    retry_after_s: float = 0


class QueuesRead(_Event, frozen=True):
    request: ReadQueues
    reading: Reading


class GroupsResolved(_Event, frozen=True):
    request: ResolveGroups
    groups: tuple[str, ...] = ()
    error: str = ""
    is_final: bool = False  # The error is that there is no such user, not that nobody could be asked.


class EndedListed(_Event, frozen=True):
    """As many as could be read."""

    pods: list[EndedPod]


class Stopping(_Event, frozen=True):
    """The process will end once its writes have been answered."""


class PeerQueues(_Event, frozen=True):
    """For a shadow: the queue in which the real scheduler has each application, by id."""

    queues: dict[str, str]


_Seen = Listed | Unavailable | Changed | Deleted | WatchLost | WatchResumed
Event = _Seen | Replied | QueuesRead | GroupsResolved | EndedListed | Stopping | PeerQueues
