"""Why a pod waits. Conditions, Events and the REST API all render this one value."""

from enum import StrEnum

from moorage.model.meta import Value


class Reason(StrEnum):
    """The reason of the `PodScheduled=False` condition."""

    UNSCHEDULABLE = "Unschedulable"  # Autoscalers buy nodes for exactly this word.
    SKIPPED = "SchedulingSkipped"  # More nodes would not help.
    ERROR = "SchedulerError"
    REJECTED = "ApplicationRejected"  # The pod is failed, as YuniKorn fails it.
    TIMED_OUT = "ResourceReservationTimeout"  # So is this one: its Hard gang did not form in time.


class Obstacle(Value, frozen=True):
    """A rule, and how many nodes it removed from those that earlier rules had left."""

    rule: str
    nodes: int


class Refusal(Value, frozen=True):
    reason: Reason
    summary: str
    obstacles: tuple[Obstacle, ...] = ()
    advice: str = ""

    @property
    def finding(self) -> str:
        removed = ", ".join(f"{obstacle.nodes} {obstacle.rule}" for obstacle in self.obstacles)
        return f"{self.summary}: {removed}." if removed else f"{self.summary}."

    @property
    def message(self) -> str:
        return f"{self.finding} {self.advice}" if self.advice else self.finding

    @property
    def gist(self) -> tuple[str, ...]:
        """The refusal without its counts and advice, which change too often to be worth a write each time."""
        return (self.reason, *([obstacle.rule for obstacle in self.obstacles] or [self.summary]))
