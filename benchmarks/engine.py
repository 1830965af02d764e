"""The engine alone, with no I/O, drains a backlog: python -m benchmarks.engine

A decision is choosing the pod, choosing its node, booking it and issuing the binding. Taking in the backlog and taking
in the replies to the bindings are timed apart, and decoding not at all.
"""

import argparse
import cProfile
import gc
import json
import statistics
import time

from moorage.config.queues.reader import read_queues
from moorage.engine.audit import audit
from moorage.engine.commands import Bind, ReadQueues
from moorage.engine.engine import Budget, Engine
from moorage.engine.events import Listed, Outcome, QueuesRead, Replied
from moorage.model.kinds import CONFIG_MAP, KINDS, NODE, POD
from moorage.service import collector
from tests import manifests
from tests.queue_files import document, identity, queue


def _in_group(i, **spec):
    """A thousand groups, each with a selector of its own."""
    group = f"group{i % 1000}"
    return manifests.pod(f"p{i}", 1, "2Gi", app=group, namespace=f"team{i % 100}", labels={"group": group}, **spec)


def _own(i, topology_key):
    return {"topologyKey": topology_key, "labelSelector": {"matchLabels": {"group": f"group{i % 1000}"}}}


def _in_hierarchy(i):
    """5,000 applications of 50 users over 1,000 leaves."""
    number = i % 5000
    path = f"root.q{number % 10}.q{number // 10 % 10}.q{number // 100 % 10}"
    return manifests.pod(f"p{i}", 1, "2Gi", app=f"app{number}", annotations=identity(path, f"user{number // 7 % 50}"))


def _hierarchy():
    """Three levels of ten, each with a maximum and a guarantee, and limits on every user at the top and the bottom."""

    def level(depth, cores):
        limits = [{"users": ["*"], "maxresources": {"vcore": cores // 2, "memory": f"{cores}Gi"}}] * (depth != 2)
        children = level(depth + 1, cores // 10) if depth < 3 else ()
        amounts = {"maximum": {"vcore": cores, "memory": f"{2 * cores}Gi"}, "guaranteed": {"vcore": cores // 2}}
        return [queue(f"q{number}", *children, **amounts, limits=limits) for number in range(10)]

    return document(*level(1, 100_000))


QUEUES = {"queues": _hierarchy}  # The other workloads have the built-in configuration.
WORKLOADS = {
    "one-application": lambda i: manifests.pod(f"p{i}", 1, "2Gi", app="app"),
    "tenants": lambda i: manifests.pod(f"p{i}", 1, "2Gi", app=f"app{i % 1000}", namespace=f"team{i % 100}"),
    "sizes": lambda i: manifests.pod(
        f"p{i}", f"{100 + i % 997}m", "2Gi", app=f"app{i % 1000}", namespace=f"team{i % 100}"
    ),
    "selectors": lambda i: manifests.pod(
        f"p{i}", 1, "2Gi", app=f"app{i % 1000}", namespace=f"team{i % 100}", nodeSelector={"pool": f"pool{i % 4}"}
    ),
    "anti-affinity": lambda i: _in_group(
        i, affinity={"podAntiAffinity": {manifests.REQUIRED: [_own(i, manifests.HOSTNAME)]}}
    ),
    "spread": lambda i: _in_group(i, topologySpreadConstraints=[_own(i, manifests.ZONE) | {"maxSkew": 1}]),
    "queues": _in_hierarchy,
}


def viewed(kind, number, manifest):
    manifest["metadata"] |= {"uid": f"uid-{number}", "resourceVersion": "1"}
    return kind.convert(manifest)


def cluster(workload, nodes, pods):
    def node(i):
        return manifests.node(f"n{i}", 16, "64Gi", labels={manifests.ZONE: f"z{i % 10}", "pool": f"pool{i % 4}"})

    settings = {"queues.yaml": QUEUES[workload]()} if workload in QUEUES else {}
    return {
        CONFIG_MAP: [viewed(CONFIG_MAP, 0, manifests.config_map("yunikorn-configs", settings))],
        NODE: [viewed(NODE, i, node(i)) for i in range(nodes)],
        POD: [viewed(POD, i, WORKLOADS[workload](i)) for i in range(pods)],
    }


def drain(engine, decide=Engine.decide):
    bound, deciding_s, budget = 0, 0, Budget(placements=64)
    while engine.next_decision_s(budget) <= 0:
        started = time.perf_counter()
        commands = decide(engine, 0, budget)
        deciding_s += time.perf_counter() - started
        for command in commands:
            if isinstance(command, Bind):
                engine.handle(Replied(command, Outcome.DONE), 0)
                bound += 1
    return bound, deciding_s


def measure(objects, profile):
    engine = Engine()
    engine.handle(Listed(CONFIG_MAP, objects[CONFIG_MAP], 0), 0)
    for command in engine.decide(0, Budget()):
        if isinstance(command, ReadQueues):
            engine.handle(QueuesRead(command, read_queues(command.text)), 0)
    started = time.perf_counter()
    for kind in KINDS.values():
        engine.handle(Listed(kind, objects.get(kind, []), 0), 0)
    recovered = time.perf_counter()
    collector.settle()
    bound, deciding_s = profile.runcall(drain, engine) if profile else drain(engine)
    drained = time.perf_counter()
    gc.unfreeze()
    assert bound == len(objects[POD]), f"only {bound} pods were bound"
    assert not audit(engine)
    return {
        "decisions_per_s": bound / deciding_s,
        "with_replies_per_s": bound / (drained - recovered),
        "pods_taken_in_per_s": bound / (recovered - started),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--workload", action="append", choices=WORKLOADS, help="repeatable; default: all")
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--pods", type=int, default=50000)
    parser.add_argument("--runs", type=int, default=3, help="medians are reported")
    parser.add_argument("--profile", action="store_true", help="print where the time goes")
    parser.add_argument("--calls", action="store_true", help="count function calls, which vary less than times do")
    options = parser.parse_args()
    for workload in options.workload or WORKLOADS:
        objects = cluster(workload, options.nodes, options.pods)
        if options.calls:
            measure(objects, counter := cProfile.Profile())
            calls = sum(entry.callcount for entry in counter.getstats()) / options.pods
            print(json.dumps({"workload": workload, "calls_per_placement": round(calls, 1)}), flush=True)
            continue
        profile = cProfile.Profile() if options.profile else None
        runs = [measure(objects, profile) for _ in range(options.runs)]
        medians = {figure: round(statistics.median(run[figure] for run in runs)) for figure in runs[0]}
        print(json.dumps({"workload": workload, **medians}), flush=True)
        if profile:
            profile.print_stats("tottime")


if __name__ == "__main__":
    main()
