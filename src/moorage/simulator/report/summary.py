"""Everything that a report says, before it has a form."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec import Struct

from moorage.model.resources import PODS
from moorage.simulator.replay.outcome import Outcome
from moorage.simulator.report.comparison import Comparison, compare
from moorage.simulator.report.figures import Figures, figures_of, grouped
from moorage.simulator.report.series import averages, peak


class Run(NamedTuple):
    label: str  # Such as the queue file's name.
    outcome: Outcome


class Utilisation(Struct, frozen=True):
    capacity: int
    mean: float  # Shares of the capacity, from 0 to 1.
    peak: float
    kept: float = 0  # The mean share that stood idle for waiting jobs.


class Obstacle(Struct, frozen=True):
    reason: str
    jobs: list[str]


@dataclass(frozen=True, slots=True)
class Summary:
    label: str
    outcome: Outcome
    overall: Figures
    by_queue: dict[str, Figures]
    by_user: dict[str, Figures]
    utilisation: dict[str, Utilisation]
    obstacles: list[Obstacle]  # The one that stopped most jobs is first.


@dataclass(frozen=True, slots=True)
class Report:
    runs: tuple[Summary, ...]
    comparison: Comparison | None

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(note for run in self.runs for note in run.outcome.notes))


def summarise(runs: Sequence[Run]) -> Report:
    """Of one run, or of two runs of one scenario."""
    if len(runs) == 1:
        return Report((_summary(*runs[0]),), None)
    before, after = runs
    if before.label == after.label:
        before, after = Run(f"{before.label} (first)", before.outcome), Run(f"{after.label} (second)", after.outcome)
    return Report((_summary(*before), _summary(*after)), compare(before.outcome, after.outcome))


def _summary(label: str, outcome: Outcome) -> Summary:
    jobs = outcome.jobs
    stopped = grouped((job for job in jobs if job.start_s is None), lambda job: job.why_not)
    obstacles = (Obstacle(reason, [job.name for job in group]) for reason, group in stopped.items())
    return Summary(
        label,
        outcome,
        figures_of(jobs),
        {name: figures_of(group) for name, group in grouped(jobs, lambda job: job.queue).items()},
        {name: figures_of(group) for name, group in grouped(jobs, lambda job: job.user).items()},
        _utilisation(outcome),
        sorted(obstacles, key=lambda each: -len(each.jobs)),
    )


def _utilisation(outcome: Outcome) -> dict[str, Utilisation]:
    """Pod slots are seldom what runs out, so they are shown only if nothing else was asked for."""
    used = [name for name in sorted(outcome.use) if outcome.capacity.get(name)]
    shares = {}
    for name in [name for name in used if name != PODS] or used:
        use, capacity = outcome.use[name], outcome.capacity[name]
        (average,) = averages(use, outcome.end_s, 1)
        kept = outcome.kept_seconds.get(name, 0) / (outcome.end_s or 1)
        shares[name] = Utilisation(capacity, *(round(each / capacity, 4) for each in (average, peak(use), kept)))
    return shares
