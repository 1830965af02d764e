"""All that the engine knows about one pod.

                        forming    nominated ─▶ waiting for gang
                           ▲▼        ▲▼ ╰────╮   ▼
    idle ─▶ applying ─▶  waiting ────┴──────▶ assumed ─▶ bound ─▶ idle
               ▼           ▲                    │
            rejected       ╰───── backoff ◀─────╯

What the API server says overrides the arrows: from any phase a pod can turn out to be bound, or to have ended.
"""

import math
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TYPE_CHECKING, NamedTuple

from moorage.engine.core.account import OpenAccount
from moorage.engine.core.estimate import Expected
from moorage.fit.cluster import Grant
from moorage.model.pod import Pod
from moorage.model.pod_groups import Disruption
from moorage.model.refusal import Refusal
from moorage.model.resources import NOTHING, Resources, sum_of
from moorage.queues.application import Application
from moorage.queues.queue import Queue
from moorage.queues.quota import OverLimit
from moorage.queues.scheduling_queue import Batch

if TYPE_CHECKING:
    from moorage.engine.core.gang import Gang


class Phase(Enum):
    IDLE = auto()  # Holds nothing and asks for nothing: gated, ended, or waiting for another scheduler.
    APPLYING = auto()  # Its application has no queue yet.
    REJECTED = auto()  # No queue takes its application, or its gang has run out of time, so it is being failed.
    FORMING = auto()  # Its gang keeps it out of the line.
    WAITING = auto()  # In line, active or parked.
    NOMINATED = auto()  # Holds a node, where other pods have yet to make way.
    WAITING_FOR_GANG = auto()  # Holds a node until the rest of its gang do.
    ASSUMED = auto()  # Holds a node, and is being bound to it.
    BACKOFF = auto()  # An attempt failed, and it pauses. A gang's member keeps its node meanwhile.
    BOUND = auto()

    __hash__ = object.__hash__  # An enum's own is a Python call.


# In Python 3.11, `Phase.IDLE` costs five times what a global does.
IDLE, APPLYING, REJECTED, FORMING, WAITING, NOMINATED, WAITING_FOR_GANG, ASSUMED, BACKOFF, BOUND = Phase

GONE = sys.maxsize  # The version of a pod that has been deleted. It outranks all copies that are still on their way.


class Membership(NamedTuple):
    """What a pod is to its gang. Later edits to the pod do not change it."""

    role: str = ""
    is_placeholder: bool = False


_NO_MEMBERSHIP = Membership()


class DeviceCharge(NamedTuple):
    claims: dict[str, Resources]  # By key: those that the pod pays for, or would if it started now.
    is_shared: bool  # Another pod that holds a node would take one of them over.
    since_s: float  # When it took them over from another. Zero if it has paid all along.


@dataclass(slots=True, eq=False, repr=False)
class PodInfo:
    pod: Pod  # The newest copy.
    request: Resources = field(init=False)  # What quotas count: the pod's own request, and `devices`.
    devices: DeviceCharge | None = None
    phase: Phase = IDLE
    node: str = ""  # Empty unless the pod is charged to a node.
    application: Application | None = None  # From its admission to its end. Never for other schedulers' pods.
    grants: tuple[Grant, ...] = ()  # From its placement until it is bound.
    batch: Batch | None = None  # While waiting.
    refusal: Refusal | None = None  # Why it last could not start.
    heard_s: float = 0  # When a reply last told us about it, perhaps ahead of the watch.
    asked_s: float = 0  # When it joined its application.
    bound_s: float = 0
    bound_with: int = 0  # The minimum of its gang at that time.
    charged_to: OpenAccount | None = None  # While it is bound.
    charged_for: Resources = NOTHING
    expected: Expected | None = None  # While waiting: what the last forecast made of it.
    first_estimate_s: float | None = None
    is_swapped: bool = False  # A pod that has replaced a placeholder, or a placeholder that has been replaced.
    gang: "Gang | None" = None
    membership: Membership = _NO_MEMBERSHIP
    is_nominated: bool = False  # It holds a node, and no binding is under way.
    awaited: tuple["PodInfo", ...] = ()  # While nominated: the pods that have yet to make way.
    is_preemptor: bool = False  # Its nomination is the work of a preemption, and its status is to show that.
    leaving: bool = False  # It holds a node, and plans may count on its going.
    is_discarded: bool = False  # A placeholder that is being deleted.
    is_superseded: bool = False  # Its job has been restarted, and it is left over from the last run.
    has_plan: bool = False  # While waiting: room is kept for it.
    is_lender: bool = False  # It has had to let go of room that it had gathered.
    is_replacement: bool = False  # Its controller has made it in place of a pod that was moved.
    is_undeletable: bool = False  # Evicting it has lately failed, so it is not chosen as a victim.

    def __post_init__(self) -> None:
        self.request = self.pod.request

    @property
    def refund(self) -> Resources:
        """The quota that is sure to come free when it goes."""
        return self.pod.request if self.devices and self.devices.is_shared else self.request

    @property
    def uncovered(self) -> Resources:
        """The quota that the pod needs to start, beyond what its gang has set aside."""
        return self.gang.uncovered(self) if self.gang else self.request

    @property
    def reserve(self) -> tuple[Application | None, Resources]:
        """That of its gang."""
        return self.gang.reserve if self.gang else (None, NOTHING)

    def over_limit(self) -> OverLimit | None:
        """The limit that keeps it from starting now."""
        return self.gang.over_limit(self) if self.gang else self.payer.over_limit(self.request)

    @property
    def is_pending(self) -> bool:
        return self.is_nominated if self.node else self.phase is not IDLE

    @property
    def is_asking(self) -> bool:
        """Whether it counts as pending in its queue. A pod does not while a placeholder asks in its stead."""
        if self.phase is FORMING:
            return self.gang is not None and (self.membership.is_placeholder or not self.gang.has_placeholders)
        return self.phase is WAITING or self.phase is BACKOFF or self.is_nominated

    @property
    def pod_group(self) -> "Gang | None":
        """The PodGroup that may have to go whole with the pod. None where members go singly, as in a task group."""
        gang = self.gang
        return None if gang is None or gang.disruption is Disruption.SINGLE or self.is_superseded else gang

    @property
    def working_since_s(self) -> int:
        """For a pod that is bound. A placeholder does no work, so no minimum run time protects it."""
        return 0 if self.membership.is_placeholder else math.ceil(self.bound_s)

    @property
    def saved_s(self) -> int:
        """For a pod that is bound: the work that it has done since then would be lost with it."""
        return self.pod.created_s if self.membership.is_placeholder else max(int(self.bound_s), self.pod.checkpoint_s)

    @property
    def job_size(self) -> int:
        return self.bound_with or (self.gang.minimum if self.gang else 1)

    @property
    def nominated_node(self) -> str:
        return self.node if self.is_preemptor else ""

    @property
    def payer(self) -> Application:
        """`application`, for a pod that is known to have been admitted."""
        assert self.application is not None
        return self.application

    @property
    def leaf(self) -> Queue:
        return self.payer.queue

    def __repr__(self) -> str:
        return f"<{self.pod.key} {self.phase.name.lower()} {self.node}>"


def total_request(infos: Iterable[PodInfo]) -> Resources:
    """What quotas would count for them all. A claim that several of them use counts once."""
    requests, claims = [], dict[str, Resources]()
    for info in infos:
        requests.append(info.pod.request)
        if info.devices:
            claims |= info.devices.claims
    return sum_of([*requests, *claims.values()])
