"""The course of a soak: failovers under load, a long reign under the same load, and then calm."""

import os
import signal
import sys
import time
from collections import deque
from contextlib import ExitStack
from random import Random

from benchmarks.soak import stage
from benchmarks.soak.leftovers import leftovers
from benchmarks.soak.load import JOBS_PER_S, Load
from benchmarks.soak.memory import MIB, Memory
from benchmarks.soak.probe import RESCUED, Probe, UnavailableError
from benchmarks.soak.replicas import Replicas
from benchmarks.soak.routines import Routines
from benchmarks.soak.storage import Provisioner
from benchmarks.soak.upsets import Database, Faults, Nodes, Orders, Reloads
from benchmarks.soak.witness import BOUND, Witness, condition
from moorage.history.location import VARIABLE
from moorage.sandbox.control_plane import FEATURE_GATES, ControlPlane
from moorage.sandbox.follower import Follower
from moorage.sandbox.kubelet import Kubelet
from moorage.sandbox.workspace import Workspace
from tests.cluster.proxy import Proxy

FAILOVERS = (signal.SIGKILL, signal.SIGTERM) * 2
FAILOVER_SHARE = 0.2  # Of the time. The last leader needs the rest, to fill its histories and then show a slope.
LOOK_EVERY_S = 2
TELL_EVERY_S = 30
UNAVAILABLE_MAX_S = 30
DRAIN_MAX_S = 180
EMPTY_MAX_S = 90  # An application is kept for 30 s after its last pod, and its queue for 10 s more.


class Soak:
    def __init__(self, seed):
        self.witness, self.probe, self.memory = Witness(), Probe(), Memory()
        self.unsettled = []
        self._seed = seed

    def __enter__(self):
        with ExitStack() as undo:
            workspace = undo.enter_context(Workspace())
            plane = ControlPlane(workspace, {"feature-gates": ",".join((*FEATURE_GATES, "DRAConsumableCapacity=true"))})
            self._api = plane.api
            daemon_set = stage.set_up(plane, self._chance("stage"))
            self.kubelet = undo.enter_context(Kubelet(plane.api))
            undo.enter_context(Follower(plane.api, "Pod", self.witness.note))
            proxy = undo.enter_context(Proxy(plane))
            proxy.calls = deque(maxlen=0)  # It would keep every request.
            self.nodes = Nodes(plane.api, self._chance("nodes"))
            self.faults = Faults(proxy, self._chance("faults"))
            self._reloads = Reloads(plane.api, self._chance("reloads"))
            self._load = Load(plane.api, self.witness, daemon_set, self._chance("load"))
            self._orders = Orders(plane.api, self.witness, self._chance("orders"))
            self.database = Database(workspace)
            os.environ[VARIABLE] = self.database.url
            self.replicas = Replicas(workspace, plane, proxy)
            self._undo = undo.pop_all()
        return self

    def __exit__(self, *_):
        self._undo.close()

    def run(self, duration_s):
        self.started_s = self._told_s = time.monotonic()
        with Routines() as upkeep:
            upkeep.every(0.25, self._load.clear_finished)
            upkeep.every(1, Provisioner(self._api, self._chance("storage")).step)
            with Routines() as unrest:
                unrest.every(1 / JOBS_PER_S, self._load.submit)
                unrest.every(3, self.faults.step)
                unrest.every(5, self.nodes.step)
                unrest.every(8, self._reloads.step)
                unrest.every(4, self._orders.step)
                unrest.every(90, self.database.step)
                self._endure(duration_s, upkeep, unrest)
            for upset in (self.faults, self.nodes, self._reloads, self._orders, self.database):
                upset.calm()
            self._settle(self._unfinished, DRAIN_MAX_S)
        self._load.clear_all()
        self._settle(lambda: leftovers(self._api, self.replicas.leader), EMPTY_MAX_S)

    def _endure(self, duration_s, *routines):
        def watch_until(share):
            while True:
                for each in routines:
                    each.ensure_running()
                self._look()
                yield
                if time.monotonic() >= self.started_s + share * duration_s:
                    return
                time.sleep(LOOK_EVERY_S)

        for number, how in enumerate(FAILOVERS, start=1):
            deque(watch_until(FAILOVER_SHARE * number / len(FAILOVERS)), maxlen=0)
            self.replicas.fail_over(how)
        for _ in watch_until(1):
            self.memory.sample(self.replicas, self.witness.counts[BOUND], self.probe.filling(self.replicas.leader))

    def _settle(self, complaints, timeout_s):
        deadline_s = time.monotonic() + timeout_s
        while (found := complaints()) and time.monotonic() < deadline_s:
            time.sleep(LOOK_EVERY_S)
            self._look()
        self.unsettled += found

    def _unfinished(self):
        """Every job that its user does not withdraw fits the calm cluster, and ends by itself."""
        reasons = {
            pod["metadata"].get("labels", {}).get("applicationId"): condition(pod, "PodScheduled").get("message")
            for pod in list(self.witness.pods.values())
            if "nodeName" not in pod["spec"]
        }
        return [f"{name} did not finish: {reasons.get(name)}" for name in self._load.unfinished()]

    def _look(self):
        deadline_s = time.monotonic() + UNAVAILABLE_MAX_S
        while True:
            self.replicas.ensure_running()
            try:
                self.probe.look(self.replicas.leader)
                break
            except UnavailableError:  # A new leader is still catching up.
                if time.monotonic() > deadline_s:
                    raise
                time.sleep(0.5)
        if time.monotonic() > self._told_s + TELL_EVERY_S:
            self._tell()

    def _tell(self):
        self._told_s = time.monotonic()
        words = [
            f"{self._told_s - self.started_s:4.0f} s: {self.witness.counts[BOUND]} bound",
            f"{len(self.witness.pods)} pods",
            f"{len(self.probe.mismatches)} mismatches",
            f"{self.probe.counts[RESCUED]} rescues",
        ]
        if self.memory.samples:
            emptiest = min(self.memory.filling, key=self.memory.filling.get)
            words += [f"{role} {size / MIB:.1f} MiB" for role, size in self.memory.samples[-1].anonymous.items()]
            words.append(f"{emptiest} {self.memory.filling[emptiest]:.0%} full")
        print(", ".join(words), file=sys.stderr)

    def _chance(self, purpose):
        """One for each thread, so that a seed fixes what each does, though not how they interleave."""
        return Random(f"{self._seed} {purpose}")
