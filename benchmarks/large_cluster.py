"""A scheduler restarts on a large cluster of realistic pods, half of which fit nowhere."""

import argparse
import re
import statistics
import sys
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from uuid import NAMESPACE_OID, uuid4, uuid5
from zlib import crc32

import psutil
from rich.console import Console

from benchmarks.contenders import CONTENDERS, KUBE_SCHEDULER, MOORAGE
from benchmarks.heat import (
    LATENCY_PROBES,
    Stopwatch,
    cpu_s,
    event_count,
    figure,
    last_event_s,
    latency_s,
    wait_for_count,
)
from benchmarks.side_by_side import UNWRAPPED, at_least, ratios, table
from benchmarks.workloads import TENANTS, plain_node, tenant_namespaces
from moorage.model.errors import UserError
from moorage.sandbox.cluster import SCHEDULER_NAMESPACE
from moorage.sandbox.control_plane import ControlPlane
from moorage.sandbox.follower import Follower
from moorage.sandbox.workspace import Workspace
from tests import manifests
from tests.gang_manifests import priority_class

RESIDENTS_PER_NODE = 5
RESIDENT_CPU = 6  # Five leave two CPUs of a node: too few for a waiting pod, and enough for an urgent one.
PODS_PER_JOB = 50
URGENT = "urgent"
IDLE_S = 330  # Long enough for the audit, the flush and the recount that follow a start.
PROBE_INTERVAL_S = 0.25
TOLD_POLL_INTERVAL_S = 2


@dataclass(frozen=True)
class Figures:
    first_binding_s: float = figure("Start to first binding, s")  # Of an urgent pod that was made before the start.
    start_cpu_s: float = figure("CPU until then, s")
    early_median_ms: float = figure("Urgent pod just after that, median ms")
    early_worst_ms: float = figure("Urgent pod just after that, worst ms")
    idle_cpu_percent: float = figure("CPU while nothing changes, % of a core")
    late_median_ms: float = figure("Urgent pod afterwards, median ms")
    late_worst_ms: float = figure("Urgent pod afterwards, worst ms")
    peak_rss_mib: float = figure("Peak RSS, MiB")


def job_pod(job, number, cpu, **spec):
    """A Job's pod with a sidecar. It is 6 KB as the API server sends it, and a scheduler needs little of that."""
    worker = manifests.container(
        "worker",
        {"cpu": cpu, "memory": "16Gi"},
        image="example.com/analytics/worker:2.14.1",
        args=["--input", f"/data/{job}/part-{number}", "--output", f"/scratch/{job}", "--log-format", "json"],
        env=[{"name": f"WORKER_SETTING_{index}", "value": f"{job}-setting-{index}"} for index in range(17)],
        ports=[{"name": "metrics", "containerPort": 9090}],
        volumeMounts=[{"name": "scratch", "mountPath": "/scratch"}, {"name": "settings", "mountPath": "/etc/worker"}],
    )
    sidecar = manifests.container(
        "logs", {"memory": "64Mi"}, volumeMounts=[{"name": "scratch", "mountPath": "/scratch", "readOnly": True}]
    )
    pod = manifests.pod(
        f"{job}-{number}",
        app=job,
        namespace=f"tenant-{crc32(job.encode()) % TENANTS}",
        labels={
            "app.kubernetes.io/name": "worker",
            "batch.kubernetes.io/job-name": job,
            "batch.kubernetes.io/job-completion-index": str(number),
        },
        annotations={"prometheus.io/scrape": "true", "prometheus.io/port": "9090"},
        containers=[worker, sidecar],
        volumes=[{"name": "scratch", "emptyDir": {}}, {"name": "settings", "configMap": {"name": job}}],
        restartPolicy="Never",
        **spec,
    )
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": job, "uid": str(uuid5(NAMESPACE_OID, job))}
    pod["metadata"]["ownerReferences"] = [owner | {"controller": True}]
    return pod


def resident_pod(index, nodes):
    job, number = divmod(index, PODS_PER_JOB)
    return job_pod(f"running-{job}", number, RESIDENT_CPU, nodeName=f"node-{index % nodes}")


def waiting_pod(index):
    job, number = divmod(index, PODS_PER_JOB)
    return job_pod(f"waiting-{job}", number, f"{4000 + 100 * (job % 100)}m")


def urgent_pod():
    name = f"urgent-{uuid4().hex}"
    return manifests.pod(name, "100m", app=name, priorityClassName=URGENT)


def populate(api, nodes):
    half = nodes * RESIDENTS_PER_NODE
    api.create_all([SCHEDULER_NAMESPACE, priority_class(URGENT, 1000), *tenant_namespaces(nodes, 2 * half)])
    api.create_all(map(plain_node, range(nodes)))
    api.create_all(resident_pod(index, nodes) for index in range(half))
    api.create_all(map(waiting_pod, range(half)))


def tell_waiting_pods(workspace, plane, waiting):
    """A first Moorage gives each waiting pod its condition and its Event, so that the next one is a restart."""
    process = CONTENDERS[MOORAGE](workspace, plane)
    nearly_all = waiting - waiting // 100  # A condition whose answer timed out gets no Event.
    wait_for_count(lambda: event_count(plane.api), nearly_all, process, interval_s=TOLD_POLL_INTERVAL_S)
    last_event_s(plane.api)
    process.stop()


def measure(contender, workspace, plane, idle_s):
    api, stopwatch = plane.api, Stopwatch()
    with Follower(api, "Pod", stopwatch.note, fieldSelector="metadata.namespace=default,spec.nodeName!="):
        bound, first = len(stopwatch.bound_at_s), api.create(urgent_pod())
        started_s = time.perf_counter()
        process = CONTENDERS[contender](workspace, plane)
        usage = psutil.Process(process.pid)
        stopwatch.wait_for(bound + 1, process)
        start = stopwatch.bound_at_s[first["metadata"]["uid"]] - started_s, cpu_s(usage)
        early = urgent_latencies_ms(api, process, stopwatch)
        idle = idle_cpu_percent(usage, idle_s)
        late = urgent_latencies_ms(api, process, stopwatch)
    figures = Figures(*start, *early, idle, *late, peak_rss_mib(process.pid))
    process.stop()
    return figures


def urgent_latencies_ms(api, process, stopwatch):
    """The median and the worst, of pods that come one at a time."""
    latencies_ms = []
    for _ in range(LATENCY_PROBES):
        latencies_ms.append(1000 * latency_s(api, process, stopwatch, urgent_pod()))
        time.sleep(PROBE_INTERVAL_S)
    return statistics.median(latencies_ms), max(latencies_ms)


def idle_cpu_percent(usage, idle_s):
    before_s = cpu_s(usage)
    time.sleep(idle_s)
    return 100 * (cpu_s(usage) - before_s) / idle_s


def peak_rss_mib(pid):
    return int(re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.large_cluster", description=__doc__)
    parser.add_argument("--nodes", type=at_least(1), default=5000, help="with ten pods for each (default: 5000)")
    parser.add_argument("--idle", type=at_least(1), default=IDLE_S, help=f"seconds without change (default: {IDLE_S})")
    parser.add_argument("--alone", action="store_true", help="leave out kube-scheduler")
    return parser.parse_args()


def main():
    options = parse_arguments()
    waiting, started_s = options.nodes * RESIDENTS_PER_NODE, time.perf_counter()

    def progress(step):
        print(f"{time.perf_counter() - started_s:4.0f} s: {step}", file=sys.stderr)

    with Workspace() as workspace:
        plane, columns = ControlPlane(workspace), {}
        progress("making the nodes and pods")
        populate(plane.api, options.nodes)
        progress("telling the waiting pods why they wait")
        tell_waiting_pods(workspace, plane, waiting)
        # kube-scheduler comes last, because it puts every condition into its own words.
        for contender in [MOORAGE] if options.alone else [MOORAGE, KUBE_SCHEDULER]:
            progress(f"measuring {contender}")
            columns[contender] = asdict(measure(contender, workspace, plane, options.idle))
    print(f"{options.nodes:,} nodes, with {waiting:,} pods on them and {waiting:,} that fit nowhere")
    Console(width=UNWRAPPED).print(table(columns | ratios(columns), Figures))


if __name__ == "__main__":
    try:
        main()
    except UserError as error:
        sys.exit(f"large_cluster: {error}")
