"""One contender drains one backlog on a fresh control plane, timed from outside."""

import math
import statistics
import time
from dataclasses import dataclass, field

import psutil

from benchmarks.contenders import BLIND_BINDER, CONTENDERS
from benchmarks.workloads import RESIDENT
from moorage.model.errors import UserError
from moorage.sandbox.cluster import SCHEDULER_NAMESPACE
from moorage.sandbox.control_plane import ControlPlane
from moorage.sandbox.follower import Follower
from moorage.sandbox.process import last_words
from moorage.sandbox.workspace import Workspace
from tests.manifests import pod

POLL_INTERVAL_S = 0.05
STALLED_AFTER_S = 120
DRAIN_MAX_S = 40  # A slower contender is judged on what it has bound by then.
EVENT_POLL_INTERVAL_S = 0.2  # Each poll makes etcd count every Event.
EVENTS_QUIET_FOR_S = 2
LATENCY_PROBES = 31
VOLUME_RESYNC_S = 15  # The controller's own default.


def figure(label):
    return field(metadata={"label": label})


@dataclass(frozen=True)
class Figures:
    bound: int = figure("Pods bound")
    victims: int | None = figure("Pods preempted")
    pods_per_s: float = figure("Pods/s")  # From the first binding to the last.
    pods_per_s_with_events: float = figure("Pods/s with Events")  # From the first binding to the last write.
    events_per_pod: float = figure("Events per pod")
    cpu_ms_per_pod: float = figure("CPU per pod, ms")  # From the first binding until the Events have stopped.
    rss_mib: float = figure("RSS, MiB")
    first_binding_s: float = figure("Start to first binding, s")
    last_binding_s: float = figure("Start to last binding, s")  # Includes work that is done ahead of any binding.
    idle_latency_ms: float | None = figure("Idle latency, ms")  # The median, from creating a pod to seeing it bound.


class Stopwatch:
    """Notes when each pod is first seen bound."""

    def __init__(self):
        self.bound_at_s = {}

    def note(self, uid, _pod):
        self.bound_at_s.setdefault(uid, time.perf_counter())

    def wait_for(self, count, process, deadline_s=math.inf):
        wait_for_count(lambda: len(self.bound_at_s), count, process, deadline_s)


def wait_for_count(count_pods, wanted, process, deadline_s=math.inf, interval_s=POLL_INTERVAL_S):
    seen, progress_s = 0, time.perf_counter()
    while (count := count_pods()) < wanted and time.perf_counter() < deadline_s:
        process.ensure_running()
        if count > seen:
            seen, progress_s = count, time.perf_counter()
        elif time.perf_counter() - progress_s > STALLED_AFTER_S:
            raise UserError(f"{process.name} stalled at {count} of {wanted} pods: {last_words(process.log())}")
        time.sleep(interval_s)


def run_heat(contender, workload, nodes, pods):
    with Workspace() as workspace:
        plane = ControlPlane(workspace)
        plane.api.create(SCHEDULER_NAMESPACE)
        workload.populate(plane.api, nodes, pods)
        if workload.controllers:
            plane.start_controllers(workload.controllers, volume_resync_s=VOLUME_RESYNC_S)
            last_event_s(plane.api)  # Let them get over their start before the clock runs.
        stopwatch = Stopwatch()
        with Follower(plane.api, "Pod", stopwatch.note, fieldSelector="spec.nodeName!=", labelSelector=f"!{RESIDENT}"):
            started_s = time.perf_counter()
            process = CONTENDERS[contender](workspace, plane)
            drain = measure_drain(plane.api, process, stopwatch, pods, started_s)
            drain["victims"] = workload.victims(plane.api, nodes)
            if contender != BLIND_BINDER:
                workload.verify(plane.api)
            if drain["bound"] < pods:
                return Figures(**drain, idle_latency_ms=None)
            return Figures(**drain, idle_latency_ms=1000 * idle_latency_s(plane.api, process, stopwatch))


def measure_drain(api, process, stopwatch, pods, started_s):
    usage = psutil.Process(process.pid)
    stopwatch.wait_for(1, process)
    cpu_before_s = cpu_s(usage)
    stopwatch.wait_for(pods, process, time.perf_counter() + DRAIN_MAX_S)
    if len(stopwatch.bound_at_s) < pods:
        usage.suspend()
    last_write_s = last_event_s(api)
    first_s, last_s = min(stopwatch.bound_at_s.values()), max(stopwatch.bound_at_s.values())
    pods = len(stopwatch.bound_at_s)
    return {
        "bound": pods,
        "pods_per_s": pods / (last_s - first_s),
        "pods_per_s_with_events": pods / (last_write_s - first_s),
        "cpu_ms_per_pod": 1000 * (cpu_s(usage) - cpu_before_s) / pods,
        "rss_mib": usage.memory_info().rss / 2**20,
        "events_per_pod": len(api.items("Event", fieldSelector="involvedObject.kind=Pod")) / pods,
        "first_binding_s": first_s - started_s,
        "last_binding_s": last_s - started_s,
    }


def cpu_s(usage):
    times = usage.cpu_times()
    return times.user + times.system + times.children_user + times.children_system


def event_count(api):
    page = api.request("GET", api.path("Event"), limit="1")
    return len(page["items"]) + page["metadata"].get("remainingItemCount", 0)


def last_event_s(api):
    """Wait until Events stop coming, and return when the last came. A watch would slow their writer more."""
    count, changed_s = None, time.perf_counter()
    while time.perf_counter() - changed_s < EVENTS_QUIET_FOR_S:
        if (latest := event_count(api)) != count:
            count, changed_s = latest, time.perf_counter()
        time.sleep(EVENT_POLL_INTERVAL_S)
    return changed_s


def idle_latency_s(api, process, stopwatch):
    probes = (pod(f"probe-{index}", cpu="1m", app=f"probe-{index}") for index in range(LATENCY_PROBES))
    return statistics.median(latency_s(api, process, stopwatch, probe) for probe in probes)


def latency_s(api, process, stopwatch, probe):
    """From asking for the pod to seeing it bound."""
    bound, created_s = len(stopwatch.bound_at_s), time.perf_counter()
    uid = api.create(probe)["metadata"]["uid"]
    stopwatch.wait_for(bound + 1, process)
    return stopwatch.bound_at_s[uid] - created_s
