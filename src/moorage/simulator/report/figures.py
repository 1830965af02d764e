"""Waits, slowdown and losses of a set of jobs."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from msgspec import Struct

from moorage.simulator.replay.outcome import JobOutcome

SHORT_RUN_S = 10  # Or a job of one second that waits a minute would outweigh sixty others.

_Item = TypeVar("_Item")


class Figures(Struct, frozen=True, rename="camel"):
    """A figure is None where no job has one. Waits are of the jobs that started, and slowdown of those that ended."""

    jobs: int
    started: int
    finished: int
    never_ran: int
    mean_bounded_slowdown: float | None
    mean_wait_seconds: float | None
    median_wait_seconds: float | None
    p95_wait_seconds: float | None
    max_wait_seconds: float | None
    preempted_pods: int
    lost_pod_seconds: float


def figures_of(jobs: Sequence[JobOutcome]) -> Figures:
    waits = sorted(wait for job in jobs if (wait := wait_of(job)) is not None)
    started = sum(job.start_s is not None for job in jobs)
    return Figures(
        jobs=len(jobs),
        started=started,
        finished=sum(job.end_s is not None for job in jobs),
        never_ran=len(jobs) - started,
        mean_bounded_slowdown=mean([each for job in jobs if (each := slowdown_of(job)) is not None]),
        mean_wait_seconds=mean(waits),
        median_wait_seconds=_percentile(waits, 50),
        p95_wait_seconds=_percentile(waits, 95),
        max_wait_seconds=_percentile(waits, 100),
        preempted_pods=sum(job.preemptions for job in jobs),
        lost_pod_seconds=round(math.fsum(job.lost_pod_s for job in jobs), 3),
    )


def wait_of(job: JobOutcome) -> float | None:
    """One that was running at the outset has none. A wait of zero would flatter the mean."""
    return None if job.start_s is None or job.was_running else job.start_s - job.submit_s


def slowdown_of(job: JobOutcome) -> float | None:
    if (wait := wait_of(job)) is None or job.run_s is None or job.end_s is None:
        return None
    return max(1, (wait + job.run_s) / max(job.run_s, SHORT_RUN_S))


def mean(values: Sequence[float]) -> float | None:
    return round(math.fsum(values) / len(values), 3) if values else None


def grouped(items: Iterable[_Item], name_of: Callable[[_Item], str]) -> dict[str, list[_Item]]:
    """In the order of the names."""
    groups = defaultdict[str, list[_Item]](list)
    for item in items:
        groups[name_of(item)].append(item)
    return {name: groups[name] for name in sorted(groups)}


def _percentile(ascending: Sequence[float], percent: int) -> float | None:
    """By nearest rank, so that it is some job's own figure."""
    return round(ascending[math.ceil(len(ascending) * percent / 100) - 1], 3) if ascending else None
