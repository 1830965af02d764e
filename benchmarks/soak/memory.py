"""The resident memory of the last leader and its standby.

It grows while the bounded histories fill, which is no leak. So the slope is taken from when they are seen to be full.
Connections and Events come and go by the megabyte, so the slope is that of each minute's lowest sample.
"""

import statistics
import time
from itertools import groupby
from typing import NamedTuple

import psutil

MIB = 2**20
JUDGED_MIN_S = 180  # Memory comes in steps, which would rule a shorter slope.
BYTES_PER_POD_MAX = 200  # Less than a UID and a name, with an entry in a dict.
ROLES = ("leader", "standby")


class Sample(NamedTuple):
    at_s: float
    pods_bound: int
    is_full: bool
    rss: dict
    anonymous: dict  # RSS without mapped files, which the kernel can drop at will and so hide a leak.


class Memory:
    def __init__(self):
        self.samples = []
        self.filling = {}

    def sample(self, replicas, pods_bound, filling):
        usage = {role: psutil.Process(getattr(replicas, role).process.pid).memory_info() for role in ROLES}
        rss = {role: each.rss for role, each in usage.items()}
        anonymous = {role: each.rss - getattr(each, "shared", 0) for role, each in usage.items()}
        self.filling = filling
        self.samples.append(Sample(time.monotonic(), pods_bound, min(filling.values()) == 1, rss, anonymous))

    @property
    def judged(self):
        """The samples since the histories were full, if they span long enough."""
        full = [sample for sample in self.samples if sample.is_full]
        return full if full and full[-1].at_s - full[0].at_s >= JUDGED_MIN_S else []

    def mib_per_minute(self, role):
        return self._slope(role, "at_s") * 60 / MIB

    def bytes_per_pod(self, role):
        return self._slope(role, "pods_bound")

    def _slope(self, role, against):
        minutes = groupby(self.judged, lambda sample: sample.at_s // 60)
        lowest = (min(samples, key=lambda sample: sample.anonymous[role]) for _, samples in minutes)
        points = [(getattr(sample, against), sample.anonymous[role]) for sample in lowest]
        return statistics.linear_regression(*zip(*points, strict=True)).slope
