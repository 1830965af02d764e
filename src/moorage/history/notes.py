"""What the event loop hands to the writer. Notes refer only to what is immutable, so another thread may read them."""

from msgspec import Struct

from moorage.history.jobs import Preemption, State
from moorage.model.node import Node
from moorage.model.pod import Pod
from moorage.model.resources import Resources


class Owner(Struct, frozen=True, gc=False):
    application: str
    queue: str
    user: str
    groups: tuple[str, ...]


class PodNote(Struct, frozen=True, gc=False):
    """All that is known of a pod by then. So it makes up for earlier notes that were dropped, and may be repeated."""

    at_s: int
    pod: Pod
    owner: Owner
    request: Resources  # With its devices.
    limit_s: int | None
    bound_s: int | None = None
    estimate_s: int | None = None
    preemption: Preemption | None = None
    ending: State | None = None


class NodeNote(Struct, frozen=True, gc=False):
    at_s: int
    node: Node
    is_removed: bool = False


Note = PodNote | NodeNote


class Batch(Struct, frozen=True):
    """One transaction."""

    number: int  # It tells the writer that a batch whose commit got no answer has landed after all.
    notes: list[Note]
    seen_s: int  # The record is complete up to here once the batch is written.
    vanished: list[str] = []  # The UIDs of pods and nodes whose end nobody has noted.
    vanished_by_s: int | None = None  # They were last seen no later than this.
