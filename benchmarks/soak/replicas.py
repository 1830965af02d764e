"""Two `moorage run --leader-elect` processes, of which the leader is now and then ended and replaced."""

import signal
import sys
import time
from pathlib import Path

from moorage.model.errors import UserError
from moorage.sandbox.client import answers
from moorage.sandbox.workspace import LOOPBACK

LEASE = "moorage-yunikorn"
POLICY = Path(__file__).with_name("policy.py")


class Replica:
    def __init__(self, workspace, kubeconfig):
        address = f"{LOOPBACK}:{workspace.reserve_port()}"
        flags = [f"--kubeconfig={kubeconfig}", f"--listen={address}", "--namespace=yunikorn", "--leader-elect"]
        flags += [f"--policy={POLICY}", "--history"]
        self.url = f"http://{address}"
        self.process = workspace.spawn("scheduler", [sys.executable, "-m", "benchmarks.soak.forgetful", "run", *flags])


class Replicas:
    def __init__(self, workspace, plane, proxy):
        self._workspace, self._api = workspace, plane.api
        self._kubeconfig = workspace.write("proxied", plane.render_kubeconfig({"token": plane.admin_token}, proxy.url))
        self.started = []
        self.takeovers = []  # Each signal, and the seconds until the standby held the Lease.
        self.leader = self._start()
        self._wait_for_lease()
        self.standby = self._start()

    def fail_over(self, how):
        sent_s, status = time.monotonic(), self.leader.process.stop(how)
        if how == signal.SIGTERM and status != 0:
            raise UserError(f"the leader answered SIGTERM with the exit status {status}")
        self.leader = self.standby
        self._wait_for_lease()
        self.takeovers.append((how, time.monotonic() - sent_s))
        self.standby = self._start()

    def ensure_running(self):
        self.leader.process.ensure_running()
        self.standby.process.ensure_running()

    def log_lines(self):
        return [line for each in self.started for line in each.process.log().splitlines()]

    def _start(self):
        replica = Replica(self._workspace, self._kubeconfig)
        self.started.append(replica)
        replica.process.wait_until(lambda: answers(f"{replica.url}/readyz"))
        return replica

    def _wait_for_lease(self):
        def is_held():
            lease = self._api.get("Lease", LEASE, "yunikorn") or {"metadata": {}}
            return f"http://{lease['metadata'].get('annotations', {}).get('moorage/address')}" == self.leader.url

        self.leader.process.wait_until(is_held)
