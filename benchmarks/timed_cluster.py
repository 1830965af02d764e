"""The engine on the simulator's API server, with a clock that also advances by the CPU time that the engine uses.

So a slow step delays pods as it would in the service. The API server's own work is free, and no condition is written.
"""

import argparse
import cProfile
import gc
import json
import math
import time

from moorage.engine.audit import audit
from moorage.engine.engine import Budget, Engine
from moorage.engine.events import Changed
from moorage.model.kinds import POD
from moorage.service import collector
from moorage.service.probes import SliceTimer
from moorage.simulator.kubelet import Kubelet
from moorage.simulator.world import Scheduler, World
from moorage.web.metrics.timings import Timings

STOP_S = 1  # How long a victim takes to go.
IDLE_S = 0.1


class TimedEngine:
    """Stands where an `Engine` does, and charges each call to the clock. What is due meanwhile reaches it late."""

    def __init__(self, timeline, engine):
        self.untimed, self.profile = engine, None
        self.cpu_s = self.longest_step_s = 0
        self._timeline, self._free_s = timeline, timeline.now_s
        self._timer = SliceTimer(Timings(), time.thread_time)

    def handle(self, event, now_s):
        self._timed(self.untimed.handle, event, max(now_s, self._free_s))

    def decide(self, now_s, budget):
        return self._timed(self._timer.decide, self.untimed, max(now_s, self._free_s), budget)

    def next_decision_s(self, budget):
        return self._timed(self.untimed.next_decision_s, budget)

    def _timed(self, call, *arguments):
        started_s = time.thread_time()
        result = self.profile.runcall(call, *arguments) if self.profile else call(*arguments)
        took_s = time.thread_time() - started_s
        self.cpu_s += took_s
        self.longest_step_s = max(self.longest_step_s, took_s)
        self._timeline.now_s = self._free_s = max(self._timeline.now_s, self._free_s) + took_s
        return result


class TimedCluster(World):
    def __init__(self, manifests, options, engine=None):
        super().__init__()
        self.engine = TimedEngine(self.timeline, engine or Engine())
        self.bound_s, self.evictions = {}, 0  # The former is by pod name.
        self.on_bind = lambda pod: None
        self._kubelet = Kubelet(self.server, self.timeline, lambda: STOP_S)
        self._unbound, self._cpu_left_s = set(), math.inf
        self.server.watchers.append(self._observe)
        self.add(*manifests)
        scheduler = Scheduler(self.server, self.timeline, self.engine)
        scheduler.budget = Budget(conditions=0)
        self.start(scheduler)
        self.run_until_idle()
        collector.settle()
        self._cpu_left_s = options.cpu_max
        self.engine.profile = cProfile.Profile() if options.profile else None
        self.begin_measuring()

    @property
    def elapsed_s(self):
        """Since `begin_measuring`."""
        return self.timeline.now_s - self._began_s

    @property
    def is_out_of_cpu(self):
        return self._cpu_left_s <= 0

    def begin_measuring(self):
        self._began_s = self.timeline.now_s
        self.engine.cpu_s = self.engine.longest_step_s = 0

    def add(self, *manifests):
        return [self.server.create(manifest) for manifest in manifests]

    def finish(self, pod):
        """Let the pod succeed and go. False if it was evicted before."""
        if pod.key not in self.server.objects[POD]:
            return False
        self.server.patch(POD, pod.key, {"status": {"phase": "Succeeded"}})
        self.server.delete(POD, pod.key)
        return True

    def run(self, seconds):
        end_s = self.timeline.now_s + seconds
        while self.step(end_s):
            pass
        if not self.is_out_of_cpu:
            self.timeline.now_s = max(self.timeline.now_s, end_s)

    def run_until_idle(self):
        while self.step(self.timeline.now_s + IDLE_S):
            pass

    def step(self, end_s):
        before_s = self.engine.cpu_s
        stepped = not self.is_out_of_cpu and super().step(end_s)
        self._cpu_left_s -= self.engine.cpu_s - before_s
        return stepped

    def report(self, **figures):
        """Print a line of JSON, with what the engine has cost since `begin_measuring`."""
        figures |= {
            "cpu_s": self.engine.cpu_s,
            "cores": self.engine.cpu_s / max(self.elapsed_s, IDLE_S),
            "longest_step_ms": 1000 * self.engine.longest_step_s,
            **({"out_of_cpu_after_s": self.elapsed_s} if self.is_out_of_cpu else {}),
        }
        rounded = {name: round(value, 3) if isinstance(value, float) else value for name, value in figures.items()}
        print(json.dumps(rounded), flush=True)

    def close(self):
        gc.unfreeze()
        assert not audit(self.engine.untimed)
        if self.engine.profile:
            self.engine.profile.print_stats("cumtime")

    def _observe(self, event):
        if event.kind is not POD or not isinstance(event, Changed):
            return
        pod = event.subject
        if not pod.node:
            self._unbound.add(pod.uid)
        elif pod.uid in self._unbound:
            self._unbound.remove(pod.uid)
            self.bound_s[pod.name] = self.timeline.now_s
            self.on_bind(pod)
        elif pod.deleting and not pod.finished:
            self.evictions += 1
            self._kubelet.stop(pod)


def argument_parser(description, *, nodes, cpu_max_s):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--nodes", type=int, default=nodes)
    parser.add_argument("--cpu-max", type=float, default=cpu_max_s, help="seconds of CPU at which a scene is stopped")
    parser.add_argument("--profile", action="store_true", help="print where the time goes")
    return parser
