"""The engine alone, with all the pods that Kubernetes supports and then a backlog: python -m benchmarks.scale

Every node is full, and two pods wait for each three that run. The same scene is played at a tenth of the size, to show
how the cost grows. Each size has a process of its own, whose peak memory is the figure.
"""

import argparse
import cProfile
import json
import resource
import statistics
import time
from concurrent.futures import ProcessPoolExecutor

from benchmarks.engine import viewed
from benchmarks.full_cluster import ENDS_PER_S, FullCluster
from benchmarks.large_cluster import PODS_PER_JOB, job_pod
from moorage.engine.audit import audit
from moorage.engine.commands import Bind
from moorage.engine.events import Deleted
from moorage.model.kinds import CONFIG_MAP, NODE, POD
from tests import manifests
from tests.queue_files import document, identity, queue

RUNNING_PER_NODE, WAITING_PER_NODE = 30, 20
QUEUES, SIZES = 100, 97
ENDS_PER_NODE = 1.5  # At full size they span more than a minute, so every action but the recount runs.


def furnish(nodes):
    def in_queue(i, stem, cpu, **spec):
        job, number = divmod(i, PODS_PER_JOB)
        manifest = job_pod(f"{stem}-{job}", number, cpu, **spec)
        manifest["metadata"]["annotations"] |= identity(f"root.q{job % QUEUES}", f"user{job % 7}")
        return viewed(POD, f"{stem}-{i:030}", manifest)

    queues = document(*(queue(f"q{number}", guaranteed={"vcore": nodes // 10}) for number in range(QUEUES)))
    running = (in_queue(i, "running", 1, nodeName=f"n{i % nodes}") for i in range(nodes * RUNNING_PER_NODE))
    waiting = (in_queue(i, "waiting", f"{901 + i // PODS_PER_JOB % SIZES}m") for i in range(nodes * WAITING_PER_NODE))
    return {
        CONFIG_MAP: [viewed(CONFIG_MAP, 0, manifests.config_map("yunikorn-configs", {"queues.yaml": queues}))],
        NODE: [viewed(NODE, i, manifests.node(f"n{i}", RUNNING_PER_NODE, "1Ti")) for i in range(nodes)],
        POD: [*running, *waiting],
    }


def play(nodes, *, profiles):
    objects = furnish(nodes)
    started = time.perf_counter()
    cluster = FullCluster(objects)
    cluster.run(120)
    recovery_s = time.perf_counter() - started
    assert not cluster.sent[Bind]

    cluster.profile = cProfile.Profile() if profiles else None
    ends_s, longest_s = [], 0
    for pod in cluster.running[: int(nodes * ENDS_PER_NODE) * 7 : 7]:
        ends_s.append(cluster.timed(1 / ENDS_PER_S, Deleted(POD, pod)))
        longest_s = max([longest_s, *cluster.slices_s])
    assert cluster.sent[Bind] == len(ends_s)
    assert not audit(cluster.engine)
    if profiles:
        cluster.profile.print_stats("cumtime")
    return {
        "recovery_s": recovery_s,
        "all_ends_s": sum(ends_s),
        "mean_per_end_ms": 1000 * statistics.mean(ends_s),
        "median_per_end_ms": 1000 * statistics.median(ends_s),
        "longest_slice_ms": 1000 * longest_s,
        "peak_rss_mib": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--profile", action="store_true", help="print where the time goes when pods end")
    options = parser.parse_args()
    results = []
    for nodes in (options.nodes // 10, options.nodes):
        with ProcessPoolExecutor(1) as pool:
            results.append(pool.submit(play, nodes, profiles=options.profile).result())
        print(json.dumps({"nodes": nodes} | {name: round(each, 2) for name, each in results[-1].items()}), flush=True)
    small, large = results
    print(
        json.dumps({f"growth_of_{name}": round(large[name] / small[name], 1) for name in ("recovery_s", "all_ends_s")})
    )


if __name__ == "__main__":
    main()
