"""How the engine, which has no clock, lets its driver time it and end its slices."""

from enum import Enum, auto
from typing import Protocol


class Step(Enum):
    APPLICATION_RANKING = auto()
    QUEUE_RANKING = auto()
    SEARCH = auto()
    BOOKING = auto()
    PREEMPTION = auto()
    PLACING = auto()  # All the turns and actions of one slice.


class Timer(Protocol):
    """For one slice."""

    @property
    def times_pods(self) -> bool:
        """Whether to time the steps of each pod's turn too. That is too costly for every slice."""

    def begin(self) -> None:
        """The slice's turns and actions begin. `Step.PLACING` counts from here."""

    def lap(self, step: Step | None) -> None:
        """The time since the last lap went on this step, or on nothing of interest."""

    def is_up(self) -> bool:
        """Whether the slice has had its time. It is asked after each step, so every slice makes progress."""
