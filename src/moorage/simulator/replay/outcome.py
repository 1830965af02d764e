"""What happened in a replay. Times are in seconds since the scenario's start."""

from dataclasses import dataclass, field
from typing import NamedTuple


@dataclass(frozen=True, slots=True)
class JobOutcome:
    name: str
    queue: str  # Empty if none took it.
    user: str
    pods: int
    request: dict[str, int]  # Of all its pods together, in the units of `model.resources`.
    submit_s: float
    run_s: int | None  # As the scenario has it: how long it takes if nothing interrupts it.
    start_s: float | None  # When the last of its pods was bound, in the run that counted. None if it never ran.
    end_s: float | None  # None if it never ran, or was still running at the end.
    preemptions: int = 0  # Pods of its that were preempted.
    lost_pod_s: float = 0  # How long its pods had run when they had to start over, added up.
    why_not: str = ""  # The engine's reason, if it never ran.
    was_running: bool = False  # All its pods came with a node, so its wait says nothing.
    estimate_s: float | None = None  # The start that it was told on submission, if the replay made estimates.


class Use(NamedTuple):
    """A step function: `amounts[i]` is in use from `times_s[i]` to the next time, and the last to the end."""

    times_s: list[float]
    amounts: list[float]


@dataclass(frozen=True, slots=True)
class Placed:
    pod: str  # With its namespace.
    node: str
    devices: tuple[dict[str, str], ...] = ()  # The `driver`, `pool` and `device` of each that it claimed.


@dataclass(frozen=True, slots=True)
class Outcome:
    jobs: tuple[JobOutcome, ...]  # In the scenario's order.
    nodes: int
    capacity: dict[str, int]  # Of all nodes together, by resource.
    use: dict[str, Use]  # Of each resource that any bound pod requested, placeholders and standing pods included.
    end_s: float  # When the last job was submitted, started or ended.
    notes: tuple[str, ...] = ()  # The scenario's, and the replay's own.
    kept_seconds: dict[str, float] = field(default_factory=dict)  # Room that stood idle for jobs, times how long.
    placements: tuple[Placed, ...] | None = None  # The latest of each pod. None if there were too many.
