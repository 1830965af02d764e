"""A job as it is stored. The names of these fields are part of the format."""

from enum import StrEnum
from typing import Any

from msgspec import Struct, field

Amounts = dict[str, int | float]  # By resource, with CPU in thousandths. A share of a device has three decimals.


class State(StrEnum):
    WAITING = "Waiting"
    RUNNING = "Running"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"
    ENDED = "Ended"  # By itself, but whether it succeeded could not be read.
    CANCELLED = "Cancelled"
    PREEMPTED = "Preempted"
    NODE_LOST = "NodeLost"
    TIMED_OUT = "TimedOut"
    REJECTED = "Rejected"
    UNKNOWN = "Unknown"  # It went while nothing was being recorded.


class Shape(Struct, gc=False, omit_defaults=True):
    """The pods of a job that have one size, and may use the same nodes."""

    request: Amounts
    submitted_s: int
    spec: dict[str, Any] = {}  # The fields of a pod's spec that decide where and how soon it may run.
    devices: Amounts = {}  # What its device claims add to the request.
    pods: int = 0
    existing: int = 0
    existing_max: int = 0
    started: int = 0
    running: int = 0
    running_max: int = 0
    pod_seconds: int = 0
    preempted: int = 0
    preempted_pod_seconds: int = 0
    replaced: int = 0  # Preempted pods after which another has come.

    @property
    def whole_request(self) -> Amounts:
        add(total := dict(self.request), self.devices, 1)
        return total


class Preemptor(Struct, frozen=True, gc=False):
    namespace: str
    pod: str
    application: str
    queue: str
    user: str


class Preemption(Struct, frozen=True, gc=False):
    at_s: int
    pod: str
    why: str
    why_in_full: str  # For administrators, since it may name a pod of another namespace.
    by: Preemptor | None


class Progress(Struct, gc=False, omit_defaults=True):
    """What it takes to go on counting, in this process or the next."""

    counted_s: int  # The job's and its shapes' seconds are counted up to here.
    pods: int = 0  # Those that exist, placeholders included.
    holding: Amounts = {}
    controller: str = ""  # The UID of the one that made its latest pod.
    outcome: State = State.UNKNOWN  # If no further pod comes.
    outcome_s: int = 0  # When a pod last ended in that way.
    last_end_s: int = 0


class Job(Struct, kw_only=True):
    id: str  # The UID of its first pod.
    key: str | None  # Further pods find it by this, until a later job takes the key over.
    name: str
    namespace: str
    application: str
    queue: str
    user_name: str
    user_groups: list[str]
    is_gang: bool
    state: State = State.WAITING
    submitted_s: int
    started_s: int | None = None
    ended_s: int | None = None
    estimate_s: int | None = None
    limit_s: int | None = None
    shapes: list[Shape] = field(default_factory=list)
    resource_seconds: Amounts = field(default_factory=dict)
    preempted_pods: int = 0
    preemptions: list[Preemption] = field(default_factory=list)  # The latest few.
    progress: Progress

    def count_up_to(self, at_s: int) -> None:
        """The sums are linear in time, so they stay exact if a clock goes back."""
        progress = self.progress
        elapsed_s, progress.counted_s = at_s - progress.counted_s, at_s
        if progress.holding:
            add(self.resource_seconds, progress.holding, elapsed_s)
            for shape in self.shapes:
                shape.pod_seconds += shape.running * elapsed_s


def add(total: Amounts, amounts: Amounts, times: int) -> None:
    for name, amount in amounts.items():
        if new := round(total.get(name, 0) + amount * times, 3):
            total[name] = new
        else:
            total.pop(name, None)
