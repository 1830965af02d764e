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

from moorage.engine.audit import audit
from moorage.engine.commands import Bind
from moorage.engine.engine import Budget, Engine
from moorage.engine.events import Listed, Outcome, Replied
from moorage.model.kinds import KINDS, NODE, POD
from tests import manifests


def _in_group(i, **spec):
    """A thousand groups, each with a selector of its own."""
    group = f"group{i % 1000}"
    return manifests.pod(f"p{i}", 1, "2Gi", app=group, namespace=f"team{i % 100}", labels={"group": group}, **spec)


def _own(i, topology_key):
    return {"topologyKey": topology_key, "labelSelector": {"matchLabels": {"group": f"group{i % 1000}"}}}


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
}


def cluster(workload, nodes, pods):
    def view(kind, number, manifest):
        manifest["metadata"] |= {"uid": f"uid-{number}", "resourceVersion": "1"}
        return kind.convert(manifest)

    def node(i):
        return manifests.node(f"n{i}", 16, "64Gi", labels={manifests.ZONE: f"z{i % 10}", "pool": f"pool{i % 4}"})

    return {
        NODE: [view(NODE, i, node(i)) for i in range(nodes)],
        POD: [view(POD, i, WORKLOADS[workload](i)) for i in range(pods)],
    }


def drain(engine):
    bound, deciding_s, budget = 0, 0, Budget(placements=64)
    while engine.next_decision_s(budget) <= 0:
        started = time.perf_counter()
        commands = engine.decide(0, budget)
        deciding_s += time.perf_counter() - started
        for command in commands:
            if isinstance(command, Bind):
                engine.handle(Replied(command, Outcome.DONE), 0)
                bound += 1
    return bound, deciding_s


def measure(objects, profile):
    engine, started = Engine(), time.perf_counter()
    for kind in KINDS.values():
        engine.handle(Listed(kind, objects.get(kind, []), 0), 0)
    recovered = time.perf_counter()
    gc.freeze()  # As the service does.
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
    options = parser.parse_args()
    for workload in options.workload or WORKLOADS:
        objects = cluster(workload, options.nodes, options.pods)
        profile = cProfile.Profile() if options.profile else None
        runs = [measure(objects, profile) for _ in range(options.runs)]
        medians = {figure: round(statistics.median(run[figure] for run in runs)) for figure in runs[0]}
        print(json.dumps({"workload": workload, **medians}), flush=True)
        if profile:
            profile.print_stats("tottime")


if __name__ == "__main__":
    main()
