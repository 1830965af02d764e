"""Estimates for jobs far back in a long line: the work ahead of each, over the rate at which it gets done."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator

from moorage.engine.actions.forecast.work import LONGEST_S, Waiting
from moorage.fit.cluster import Cluster
from moorage.model.constraints import NodeRules


class Throughput:
    """A job waits for the slowest of the cluster, the nodes that it can use, and each of its limits."""

    def __init__(self, cluster: Cluster, from_s: float) -> None:
        self._cluster, self._from_s = cluster, from_s
        self._ahead_s = defaultdict[Hashable, float](float)  # By bottleneck.
        self._sizes: dict[tuple[NodeRules, str], tuple[Hashable, int]] = {}

    def serve(self, job: Waiting) -> tuple[float, float]:
        """When the first of its jobs starts, and the time from each to the next."""
        run_s, ahead_s, jobs = min(job.run.expected_s, LONGEST_S), self._ahead_s, job.jobs_left
        start_s = gap_s = 0.0
        for bottleneck, part in self._parts(job):
            start_s, gap_s = max(start_s, ahead_s[bottleneck]), max(gap_s, part * run_s)
            ahead_s[bottleneck] += part * run_s * jobs
        return self._from_s + start_s, gap_s

    def _parts(self, job: Waiting) -> Iterator[tuple[Hashable, float]]:
        """Each bottleneck, with the part of it that the job fills."""
        rules, application = job.parts[0][0].node_rules, job.application
        for name, amount in job.request.named().items():
            pool, size = self._size_of(rules, name)
            yield name, amount / (self._cluster.table.capacity[name] or math.inf)
            yield pool, amount / (size or math.inf)
        for limit in application.limits:
            for name, most in limit.maximum.items():
                yield (limit, name), job.request[name] / (most or math.inf)
            if limit.max_applications:
                yield limit, 1 / limit.max_applications / job.jobs_left

    def _size_of(self, rules: NodeRules, resource: str) -> tuple[Hashable, int]:
        if (found := self._sizes.get((rules, resource))) is None:
            self._cluster.table.refresh()
            nodes = self._cluster.eligibility.mask(rules)
            size = int(self._cluster.drained.free(resource)[nodes].sum(dtype=float))
            found = self._sizes[rules, resource] = (hash(nodes.tobytes()), resource), size
        return found
