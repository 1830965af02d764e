"""Outcomes as a fixed number of points, however many jobs there were."""

from collections.abc import Sequence

import numpy as np

from moorage.simulator.replay.outcome import JobOutcome, Use
from moorage.simulator.report.figures import wait_of

# The upper end of each class of waits. The last class has none.
WAIT_CLASSES = {"≤ 10s": 10, "≤ 1m": 60, "≤ 10m": 600, "≤ 1h": 3600, "≤ 6h": 21600, "≤ 1d": 86400, "> 1d": None}


def averages(use: Use, end_s: float, points: int) -> list[float]:
    """The mean in each of so many equal spans. If no time passed, the amount at that instant."""
    if not use.times_s or end_s <= 0:
        return [float(use.amounts[-1] if use.amounts else 0)] * points
    times = np.array([*use.times_s, max(end_s, use.times_s[-1])], dtype=float)
    area = np.concatenate(([0], np.cumsum(np.diff(times) * np.array(use.amounts, dtype=float))))
    at_edges = np.interp(np.linspace(0, end_s, points + 1), times, area)
    return [float(each) for each in np.diff(at_edges) * points / end_s]


def peak(use: Use) -> float:
    """An amount that gave way to another in the same instant was never in use."""
    lasting = (amount for amount, at, then in zip(use.amounts, use.times_s, use.times_s[1:], strict=False) if at < then)
    return max((*lasting, *use.amounts[-1:]), default=0)


def waiting(jobs: Sequence[JobOutcome]) -> Use:
    """How many jobs have been submitted and have not started."""
    jobs = [job for job in jobs if not job.was_running]
    starts = [job.start_s for job in jobs if job.start_s is not None]
    times = np.array([*(job.submit_s for job in jobs), *starts], dtype=float)
    order = np.argsort(times, kind="stable")
    return Use(times[order].tolist(), np.cumsum(np.where(order < len(jobs), 1, -1)).tolist())


def wait_counts(jobs: Sequence[JobOutcome]) -> list[int]:
    """Of each of `WAIT_CLASSES`."""
    ends = [end for end in WAIT_CLASSES.values() if end is not None]
    classes = np.searchsorted(ends, [wait for job in jobs if (wait := wait_of(job)) is not None])
    return [int(count) for count in np.bincount(classes, minlength=len(WAIT_CLASSES))]
