"""What a test holds: the rig of `tests/cluster`, with real kubelets in place of the fake one."""

import subprocess
from contextlib import suppress

from moorage.sandbox.binaries import find_binary
from moorage.sandbox.client import ApiError
from moorage.sandbox.follower import Follower
from moorage.sandbox.pods import has_ended
from tests.cluster.rig import Cluster
from tests.manifests import HOSTNAME, config_map, container, pod
from tests.node.images import BUSYBOX
from tests.node.nodes import patiently

# The first process of a container heeds only the signals that it traps.
UNTIL_FINISHED = "trap 'exit 0' TERM USR1; trap 'exit 1' USR2; sleep 1d & wait"
_SIGNAL_FOR = {"Succeeded": "-USR1", "Failed": "-USR2"}


def shell(name="main", cpu=None, script=UNTIL_FINISHED, **fields):
    return container(name, {"cpu": cpu}, image=BUSYBOX, command=["sh", "-c", script], **fields)


def running_options(cpu, script=UNTIL_FINISHED, on=None):
    """What the builders of pods need, to make one that a real node can run. Each node has one CPU."""
    where = {"nodeSelector": {HOSTNAME: on}} if on else {}
    return {"containers": [shell(cpu=cpu, script=script)], "restartPolicy": "Never", **where}


def real_pod(name, cpu, script=UNTIL_FINISHED, on=None, **options):
    return pod(name, **running_options(cpu, script, on) | options)


class Witness(Follower):
    """Keeps every version of every pod, and answers the audit as the sandbox's `Kubelet` does."""

    def __init__(self, api):
        super().__init__(api, "Pod", self._observe)
        self.versions = []
        self.overfills = []

    def has_admitted(self, bound):
        return any(
            each["metadata"]["uid"] == bound["metadata"]["uid"] and "startTime" in each["status"]
            for each in self.versions
        )

    def first(self, name, check):
        """The first version of this pod that passes the check."""
        return patiently(lambda: next((p for p in self.versions if p["metadata"]["name"] == name and check(p)), None))

    def _observe(self, _, seen):
        if seen is None:
            return
        status = seen["status"]
        was_scheduled = seen["spec"]["schedulerName"] == "yunikorn"
        if was_scheduled and status.get("message", "").startswith("Pod was rejected"):
            self.overfills.append(f"{seen['metadata']['name']}: {status['message']}")
        self.versions.append(seen)


class RealCluster(Cluster):
    def __init__(self, plane, workspace, witness):
        super().__init__(plane, workspace, witness, proxy=None)
        self.witness = witness
        self._created = []
        self.create(config_map("yunikorn-configs", {"service.placeholderImage": BUSYBOX}))

    def create(self, *manifests):
        self._created += manifests
        return super().create(*manifests)

    def kubeconfig(self, user=None):
        return self.plane.kubeconfig

    def kubectl(self, *arguments, check=True):
        flags = f"--kubeconfig={self.plane.kubeconfig}", f"--cache-dir={self.plane.folder}/kubectl"
        done = subprocess.run([find_binary("kubectl"), *flags, *arguments], capture_output=True, text=True, check=False)
        assert not (check and done.returncode), done.stderr
        return done.stdout

    def wait_running(self, name):
        """Wait for the pod's containers to start, and return its node."""
        started = self.witness.first(name, lambda seen: seen["status"]["phase"] != "Pending")
        assert started["status"]["phase"] == "Running", started["status"]
        return started["spec"]["nodeName"]

    def wait_ended(self, name):
        return self.witness.first(name, has_ended)

    def wait_refused(self, name):
        """Wait for the scheduler to say why the pod has no node, and return its words."""
        patiently(lambda: self.scheduled_condition(name))
        assert self.node_of(name) is None
        return self.scheduled_condition(name)["message"]

    def output(self, name):
        """What a pod that ends by itself has printed."""
        status = self.wait_ended(name)["status"]
        assert status["phase"] == "Succeeded", status
        return self.kubectl("logs", name)

    def finish_pod(self, name, namespace="default", phase="Succeeded"):
        """A signal is lost if it comes before the shell has set its traps, so it is repeated."""

        def signalled():
            # The command may be killed with its container before it has answered.
            self.kubectl("exec", name, "--container=main", "--", "kill", _SIGNAL_FOR[phase], "1", check=False)
            return has_ended(self.pod(name))

        self.wait_running(name)
        patiently(signalled)
        assert self.wait_ended(name)["status"]["phase"] == phase

    def audit(self):
        patiently(lambda: all(map(self.witness.has_admitted, self._bound_pods())))
        super().audit()

    def clear(self):
        """Delete what the test has made, and wait until the kubelets have stopped its containers."""
        self.api.request("DELETE", self.api.path("Pod", namespace="default"), {"gracePeriodSeconds": 1})
        for each in reversed(self._created):
            kind, group = each["kind"], each["apiVersion"].rpartition("/")[0]
            with suppress(ApiError):  # It has gone already.
                self.api.delete(
                    f"{kind}.{group}", each["metadata"]["name"], each["metadata"].get("namespace", "default")
                )
        patiently(lambda: not self.api.items("Pod"))


def version(seen):
    """Pods' versions are in the order of their writes, since they share one etcd."""
    return int(seen["metadata"]["resourceVersion"])


def is_bound(seen):
    return "nodeName" in seen["spec"]
