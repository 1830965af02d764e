"""All that the engine knows about one pod.

    idle ─▶ applying ─▶ waiting ─▶ placed ─▶ bound ─▶ idle
               │           ▲          │
               ▼           └─ resting ┘
            rejected

What the API server says overrides the arrows: from any phase a pod can turn out to be bound, or to have ended.
"""

from dataclasses import dataclass
from enum import Enum, auto

from moorage.fit.choice import Grant
from moorage.model.pod import Pod
from moorage.model.refusal import Refusal
from moorage.queues.application import Application
from moorage.queues.turns import Batch


class Phase(Enum):
    IDLE = auto()  # Holds nothing and asks for nothing: gated, ended, or waiting for another scheduler.
    APPLYING = auto()  # Its application has no queue yet.
    REJECTED = auto()  # No queue takes its application, so it is being failed.
    WAITING = auto()  # In line, awake or asleep.
    PLACED = auto()  # Holds a node, and is being bound to it.
    RESTING = auto()  # An attempt failed. It gets its place in line back after a pause.
    BOUND = auto()


# In Python 3.11, `Phase.IDLE` costs five times what a global does.
IDLE, APPLYING, REJECTED, WAITING, PLACED, RESTING, BOUND = Phase


@dataclass(slots=True, eq=False)
class Record:
    pod: Pod  # The newest copy.
    phase: Phase = IDLE
    node: str = ""  # While placed or bound.
    application: Application | None = None  # From its admission to its end. Never for other schedulers' pods.
    grants: tuple[Grant, ...] = ()  # While placed.
    batch: Batch | None = None  # While waiting.
    refusal: Refusal | None = None  # Why it last could not start.
    heard_s: float = 0  # When a reply last told us about it, perhaps ahead of the watch.

    @property
    def is_pending(self) -> bool:
        return not self.node and self.phase is not IDLE
