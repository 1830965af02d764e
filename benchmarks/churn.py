"""Moorage and kube-scheduler take turns on a full cluster with a deep backlog, while pods end at a steady rate."""

import argparse
import statistics
import sys
import time
from collections import deque
from dataclasses import asdict, dataclass

import psutil
from rich.console import Console

from benchmarks.contenders import CONTENDERS, KUBE_SCHEDULER, MOORAGE
from benchmarks.heat import POLL_INTERVAL_S, cpu_s, figure
from benchmarks.side_by_side import UNWRAPPED, at_least, ratios, table
from benchmarks.workloads import QUARTER_CPU_M, RESIDENTS_PER_NODE, TENANTS, plain_node, tenant_namespaces
from moorage.model.errors import UserError
from moorage.sandbox.cluster import SCHEDULER_NAMESPACE
from moorage.sandbox.control_plane import ControlPlane
from moorage.sandbox.follower import Follower
from moorage.sandbox.workspace import Workspace
from tests import manifests

PODS_PER_JOB, SIZES = 20, 12
QUIET_S, QUIET_CPU_SHARE = 2, 0.03  # A contender has settled once it uses so little for so long.
GRACE_S = 5  # For the bindings that follow the last ends.


@dataclass(frozen=True)
class Figures:
    settled_s: float | None = figure("Start until it is quiet, s")  # None if the pods began to end before it was.
    ends: int = figure("Pods ended")
    refilled: int = figure("Pods bound in their place")
    cpu_percent: float = figure("CPU, % of a core")
    cpu_ms_per_end: float = figure("CPU per pod's end, ms")
    median_ms: float = figure("From an end to the next binding, median ms")
    slowest_ms: float = figure("The same, 95th percentile")


def job_pod(index, **spec):
    """All pods ask for a quarter of a node's CPU, so each end makes room for exactly one. Their memory differs."""
    job = index // PODS_PER_JOB
    size = f"{QUARTER_CPU_M}m", f"{1 + job % SIZES}Gi"
    return manifests.pod(f"pod-{index}", *size, app=f"job-{job}", namespace=f"tenant-{job % TENANTS}", **spec)


class Churn:
    """The cluster. Each pod that ends is replaced by one that waits, so every contender meets the same backlog."""

    def __init__(self, api, nodes, waiting):
        self._api, running = api, nodes * RESIDENTS_PER_NODE
        self._running = deque(job_pod(index, nodeName=f"node-{index % nodes}") for index in range(running))
        self._submitted = running + waiting
        self._vacated_s = {}  # By node: when each of the ends was that no binding has yet followed.
        self._bound, self._delays_s = set(), []
        api.create_all([SCHEDULER_NAMESPACE, *tenant_namespaces(nodes, waiting)])
        api.create_all(map(plain_node, range(nodes)))
        api.create_all(self._running)
        api.create_all(map(job_pod, range(running, self._submitted)))

    def follow(self):
        return Follower(self._api, "Pod", self._note, fieldSelector="spec.nodeName!=")

    def run(self, process, ends, per_s):
        """The delay after each end, and how many were followed by a binding. The others count until the grace ends."""
        self._delays_s, started_s = [], time.perf_counter()
        for number in range(ends):
            time.sleep(max(started_s + number / per_s - time.perf_counter(), 0))
            process.ensure_running()
            self._end_one()
        deadline_s = time.perf_counter() + GRACE_S
        while len(self._delays_s) < ends and time.perf_counter() < deadline_s:
            time.sleep(POLL_INTERVAL_S)
        vacated, self._vacated_s = self._vacated_s, {}
        unfilled_s = [time.perf_counter() - ended_s for times in vacated.values() for ended_s in list(times)]
        return self._delays_s + unfilled_s, len(self._delays_s)

    def _end_one(self):
        pod = self._running.popleft()
        self._vacated_s.setdefault(pod["spec"]["nodeName"], deque()).append(time.perf_counter())
        self._api.delete("Pod", pod["metadata"]["name"], pod["metadata"]["namespace"], gracePeriodSeconds=0)
        self._api.create(job_pod(self._submitted))
        self._submitted += 1

    def _note(self, uid, pod):
        if pod is not None and uid not in self._bound:
            self._bound.add(uid)
            if times := self._vacated_s.get(pod["spec"]["nodeName"]):
                self._delays_s.append(time.perf_counter() - times.popleft())


def settle(process, usage, longest_s):
    """How long it took to tell the waiting pods why they wait, or None if it is still busy."""
    started_s = time.perf_counter()
    while (before_s := time.perf_counter()) - started_s < longest_s:
        cpu_before_s = cpu_s(usage)
        time.sleep(QUIET_S)
        process.ensure_running()
        if cpu_s(usage) - cpu_before_s < QUIET_CPU_SHARE * QUIET_S:
            return before_s - started_s
    return None


def measure(contender, workspace, plane, churn, options):
    with churn.follow():
        process = CONTENDERS[contender](workspace, plane)
        usage = psutil.Process(process.pid)
        settled_s = settle(process, usage, options.settle)
        started_s, cpu_before_s = time.perf_counter(), cpu_s(usage)
        delays_s, refilled = churn.run(process, options.ends, options.rate)
        took_s, used_s = time.perf_counter() - started_s, cpu_s(usage) - cpu_before_s
        process.stop()
    cpu = 100 * used_s / took_s, 1000 * used_s / options.ends
    delays_ms = 1000 * statistics.median(delays_s), 1000 * statistics.quantiles(delays_s, n=20, method="inclusive")[-1]
    return Figures(settled_s, options.ends, refilled, *cpu, *delays_ms)


def race(options):
    """Each contender's figures. kube-scheduler comes last, because it puts every condition into its own words."""
    with Workspace() as workspace:
        plane = ControlPlane(workspace)
        print("making the nodes and pods", file=sys.stderr)
        churn, columns = Churn(plane.api, options.nodes, options.waiting), {}
        for contender in (MOORAGE, KUBE_SCHEDULER):
            print(f"measuring {contender}", file=sys.stderr)
            columns[contender] = asdict(measure(contender, workspace, plane, churn, options))
    return columns


def parse_arguments(arguments=None):
    parser = argparse.ArgumentParser(prog="python -m benchmarks.churn", description=__doc__)
    parser.add_argument("--nodes", type=at_least(1), default=1000, help="with four pods on each (default: 1000)")
    parser.add_argument("--waiting", type=at_least(1), default=20_000, help="pods in the backlog (default: 20000)")
    parser.add_argument("--ends", type=at_least(2), default=400, help="for each contender (default: 400)")
    parser.add_argument("--rate", type=at_least(1), default=20, help="ends a second (default: 20)")
    parser.add_argument("--settle", type=at_least(1), default=120, help="most seconds before the ends (default: 120)")
    options = parser.parse_args(arguments)
    if 2 * options.ends > options.nodes * RESIDENTS_PER_NODE:
        parser.error("the nodes hold too few pods for so many ends: raise --nodes, or lower --ends")
    return options


def main():
    options = parse_arguments()
    columns = race(options)
    print(f"{options.nodes:,} full nodes, {options.waiting:,} waiting pods, and {options.rate} ends a second")
    Console(width=UNWRAPPED).print(table(columns | ratios(columns), Figures))


if __name__ == "__main__":
    try:
        main()
    except UserError as error:
        sys.exit(f"churn: {error}")
