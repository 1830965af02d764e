"""The engine alone, on a full cluster, with gangs, preemption and backfill: python -m benchmarks.full_cluster

Every node is full of pods from 100 queues. Only the engine's own calls are timed, and a slice is one `decide` with the
time that the service gives it.
"""

import argparse
import cProfile
import gc
import json
import math
import statistics
import time
from collections import Counter

from benchmarks.engine import viewed
from moorage.config.queues.reader import read_queues
from moorage.engine.audit import audit
from moorage.engine.commands import Bind, ReadQueues
from moorage.engine.engine import Budget, Engine
from moorage.engine.events import Changed, Deleted, Listed, Outcome, QueuesRead, Replied
from moorage.model.kinds import CONFIG_MAP, KINDS, NODE, POD, POD_GROUPS
from moorage.model.pod_groups import Dialect
from moorage.service import collector
from moorage.service.probes import SliceTimer
from moorage.web.metrics.timings import Timings
from tests import manifests
from tests.gang_manifests import group_pods, pod_group
from tests.queue_files import document, identity, job, queue

PODS_PER_NODE = 20
GANG = 1000
DELAY_S = 30  # The default `preemption.delay`.
ENDS_PER_S = 100


class FullCluster:
    def __init__(self, objects, gang_size=GANG):
        self.gang_size = gang_size
        self.engine, self.now_s, self.sent = Engine(), 0, Counter()
        self.running = list(objects[POD])
        self.slices_s, self.profile = [], None
        self._timer = SliceTimer(Timings())
        for kind in KINDS.values():
            self.engine.handle(Listed(kind, objects.get(kind, []), 0), 0)
        self.run(1)
        collector.settle()

    def add(self, *manifests_):
        for manifest in manifests_:
            kind = POD if manifest["kind"] == POD.name else POD_GROUPS[Dialect.COSCHEDULING]
            manifest["metadata"]["creationTimestamp"] = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(self.now_s))
            self.engine.handle(Changed(kind, viewed(kind, manifest["metadata"]["name"], manifest)), self.now_s)

    def add_gang(self, name, leaf):
        self.add(pod_group(name, self.gang_size), *group_pods(name, self.gang_size, leaf, cpu=2, memory="4Gi"))

    def timed(self, seconds, *events):
        started = time.perf_counter()
        self.profile.runcall(self.run, seconds, *events) if self.profile else self.run(seconds, *events)
        return time.perf_counter() - started

    def run(self, seconds, *events):
        """No victim ever goes, and no condition is written."""
        budget, end_s = Budget(conditions=0), self.now_s + seconds
        self.slices_s = []
        for event in events:
            self.engine.handle(event, self.now_s)
        while (due_s := self.engine.next_decision_s(budget)) <= end_s:
            self.now_s, began = max(due_s, self.now_s), time.perf_counter()
            commands = self._timer.decide(self.engine, self.now_s, budget)
            self.slices_s.append(time.perf_counter() - began)
            for command in commands:
                self._answer(command)
        self.now_s = end_s

    def _answer(self, command):
        if isinstance(command, ReadQueues):
            self.engine.handle(QueuesRead(command, read_queues(command.text)), self.now_s)
        elif isinstance(command, Bind):
            self.engine.handle(Replied(command, Outcome.DONE), self.now_s)
        self.sent[type(command)] += 1


def furnish(nodes, gang_size):
    def running(i):
        spec = {"nodeName": f"n{i % nodes}", "activeDeadlineSeconds": 1000 + i * 7919 % 50_000}
        return manifests.pod(
            f"p{i}", 1, "2Gi", app=f"app{i // 7 % 5000}", annotations=identity(f"root.q{i // 7 % 100}"), **spec
        )

    tenants = (queue(f"q{number}", guaranteed={"vcore": nodes // 10}) for number in range(100))
    timed = queue("timed", properties={"moorage.backfill": "arrival"})
    queues = document(*tenants, queue("owed", guaranteed={"vcore": 4 * gang_size}), queue("plain"), timed)
    return {
        CONFIG_MAP: [viewed(CONFIG_MAP, 0, manifests.config_map("yunikorn-configs", {"queues.yaml": queues}))],
        NODE: [viewed(NODE, i, manifests.node(f"n{i}", PODS_PER_NODE, "64Gi")) for i in range(nodes)],
        POD: [viewed(POD, i, running(i)) for i in range(nodes * PODS_PER_NODE)],
    }


def one_pod(cluster):
    """Each of 20 pods needs two victims. They come one at a time, so each pays for a shortlist of its own."""
    plans_s = []
    for number in range(20):
        cluster.add(manifests.pod(f"owed{number}", 2, "4Gi", app=f"owed{number}", annotations=identity("root.owed")))
        cluster.run(DELAY_S - 1)
        before = len(cluster.engine.evictions.victims)
        plans_s.append(cluster.timed(2))
        assert len(cluster.engine.evictions.victims) == before + 2
    return {"median_ms": statistics.median(plans_s), "worst_ms": max(plans_s)}


def gang(cluster):
    """Each member needs two victims."""
    cluster.add_gang("gang", "root.owed")
    cluster.run(DELAY_S - 2)
    plan_s = cluster.timed(2)
    assert len(cluster.engine.evictions.victims) == 2 * cluster.gang_size
    return {"plan_ms": plan_s, "longest_slice_ms": max(cluster.slices_s)}


def waiting_gangs(cluster):
    """Two gangs without a right to preempt. Room is kept for the first, and the second waits behind it."""
    for name in ("first", "second"):
        cluster.add_gang(name, "root.plain")
    cluster.run(5)
    nodes = len(cluster.running) // PODS_PER_NODE
    ends = 2 * min(cluster.gang_size * 3 // 4, nodes)
    ending = [cluster.running[i // 2 + i % 2 * nodes] for i in range(ends)]  # Two on each node in turn.
    ends_s = [cluster.timed(1 / ENDS_PER_S, Deleted(POD, pod)) for pod in ending]
    assert not cluster.sent[Bind]
    assert [kept.job.first.payer.id for kept in cluster.engine.kept] == ["first"]
    return {"mean_per_end_ms": math.fsum(ends_s) / len(ends_s), "median_per_end_ms": statistics.median(ends_s)}


def backfill(cluster):
    """A gang is planned for, and a short pod goes around it into the room of each pod that ends."""
    cluster.add_gang("first", "root.timed")
    cluster.run(5)
    cluster.add(*(each for n in range(200) for each in job(f"short{n}", "root.timed", 5, activeDeadlineSeconds=60)))
    cluster.run(5)
    ends_s, longest_s = [], 0
    for pod in cluster.running[: cluster.gang_size]:
        ends_s.append(cluster.timed(1 / ENDS_PER_S, Deleted(POD, pod)))
        longest_s = max([longest_s, *cluster.slices_s])
    cluster.run(1)
    assert cluster.sent[Bind] == len(ends_s)
    return {"mean_per_end_ms": math.fsum(ends_s) / len(ends_s), "longest_slice_ms": longest_s}


SCENES = {"one-pod": one_pod, "gang": gang, "waiting-gangs": waiting_gangs, "backfill": backfill}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--scene", action="append", choices=SCENES, help="repeatable; default: all")
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--gang", type=int, default=GANG, help="pods in each gang")
    parser.add_argument("--profile", action="store_true", help="print where the time goes")
    options = parser.parse_args()
    objects = furnish(options.nodes, options.gang)
    for name in options.scene or SCENES:
        cluster = FullCluster(objects, options.gang)
        cluster.profile = profile = cProfile.Profile() if options.profile else None
        figures_s = SCENES[name](cluster)
        gc.unfreeze()
        assert not audit(cluster.engine)
        print(json.dumps({"scene": name} | {figure: round(1000 * each, 2) for figure, each in figures_s.items()}))
        if profile:
            profile.print_stats("cumtime")


if __name__ == "__main__":
    main()
