"""All that the engine knows about one pod.

    idle ─▶ waiting ─▶ placed ─▶ bound ─▶ idle
               ▲          │
               └─ resting ┘

What the API server says overrides the arrows: from any phase a pod can turn out to be bound, or to have ended.
"""

from dataclasses import dataclass
from enum import Enum, auto

from moorage.fit.choice import Grant
from moorage.model.pod import Pod
from moorage.model.refusal import Refusal
from moorage.queues.tree import Application
from moorage.queues.turns import Batch


class Phase(Enum):
    IDLE = auto()  # Holds nothing and asks for nothing: gated, ended, or waiting for another scheduler.
    WAITING = auto()  # In line, awake or asleep.
    PLACED = auto()  # Holds a node, and is being bound to it.
    RESTING = auto()  # An attempt failed. It gets its place in line back after a pause.
    BOUND = auto()


IDLE, WAITING, PLACED, RESTING, BOUND = Phase  # In Python 3.11, `Phase.IDLE` costs five times what a global does.


@dataclass(slots=True, eq=False)
class Record:
    pod: Pod  # The newest copy.
    phase: Phase = IDLE
    node: str = ""  # While placed or bound.
    application: Application | None = None  # Not for idle pods, nor for those of other schedulers.
    grants: tuple[Grant, ...] = ()  # While placed.
    batch: Batch | None = None  # While waiting.
    refusal: Refusal | None = None  # Why it last could not start.
    heard_s: float = 0  # When a reply last told us about it, perhaps ahead of the watch.

    @property
    def is_pending(self) -> bool:
        return self.phase is WAITING or self.phase is RESTING
