"""What a test holds: an empty cluster, a kubelet, a proxy, and the schedulers that it starts."""

import signal
import uuid

import urllib3

from moorage.sandbox.pods import has_ended, status_in
from moorage.sandbox.scheduler import Scheduler
from tests.cluster.waiting import eventually
from tests.manifests import config_map

_LOG_LINES_SHOWN = 60


class Cluster:
    """Pods are named without their namespace in what this returns, so keep a test's pod names distinct."""

    def __init__(self, plane, workspace, kubelet, proxy):
        self.plane = plane
        self.api = plane.api
        self.workspace = workspace
        self.kubelet = kubelet
        self.proxy = proxy
        self.scheduler = None  # The latest, unless the test has stopped it.
        self._schedulers = []

    # Objects

    def create(self, *manifests):
        return [self.api.create(manifest) for manifest in manifests]

    def delete_pod(self, name, namespace="default"):
        """Remove it at once. `api.delete` is the graceful way."""
        self.api.delete("Pod", name, namespace, gracePeriodSeconds=0)

    def finish_pod(self, name, namespace="default", phase="Succeeded"):
        running = eventually(lambda: self._running(name, namespace))
        self.api.patch("Pod", name, {"status": status_in(phase, running)}, namespace, "status")

    def configure(self, data, name="yunikorn-configs"):
        """Set keys of one of the scheduler's ConfigMaps."""
        if self.api.get("ConfigMap", name, "yunikorn"):
            self.api.patch("ConfigMap", name, {"data": data}, "yunikorn")
        else:
            self.api.create(config_map(name, data))

    def pod(self, name, namespace="default"):
        return self.api.get("Pod", name, namespace)

    def node_of(self, name, namespace="default"):
        return self.pod(name, namespace)["spec"].get("nodeName")

    def wait_bound(self, name, namespace="default"):
        """Wait for the pod to be bound, and return its node."""
        return eventually(lambda: self.node_of(name, namespace))

    def placements(self):
        """The node of each pod that takes up room."""
        return {pod["metadata"]["name"]: pod["spec"]["nodeName"] for pod in self._bound_pods() if not has_ended(pod)}

    def scheduled_condition(self, name, namespace="default"):
        conditions = self.pod(name, namespace)["status"].get("conditions", ())
        return next((condition for condition in conditions if condition["type"] == "PodScheduled"), {})

    def events(self, name, reason=None):
        about = f"involvedObject.name={name}"
        return self.api.items("Event", fieldSelector=f"{about},reason={reason}" if reason else about)

    # The scheduler

    def kubeconfig(self, user=None):
        """A kubeconfig that goes through the proxy, as the administrator or a user from `identities`."""
        content = self.plane.render_kubeconfig(user or {"token": self.plane.admin_token}, self.proxy.url)
        return self.workspace.write(f"kubeconfig-{uuid.uuid4().hex}", content)

    def start_scheduler(self, *flags, user=None, wait=True):
        self.scheduler = Scheduler(self.workspace, self.kubeconfig(user), "--namespace=yunikorn", *flags)
        self._schedulers.append(self.scheduler)
        if wait:
            self.scheduler.wait_until_ready()
        return self.scheduler

    def stop_scheduler(self, how=signal.SIGKILL):
        """Return its exit status. With `how=None`, wait for it to exit by itself."""
        process, self.scheduler = self.scheduler.process, None
        if how is None:
            eventually(lambda: not process.running)
        return process.stop(how or signal.SIGKILL)

    def restart_scheduler(self, *flags, **options):
        self.stop_scheduler()
        return self.start_scheduler(*flags, **options)

    def log(self):
        """What the latest scheduler has written, whether or not it still runs."""
        return self._schedulers[-1].process.log()

    def http(self, path, method="GET", **options):
        return urllib3.request(method, self.scheduler.url + path, retries=False, timeout=30, **options)

    def rest(self, path):
        """The JSON of a route under /ws/v1/."""
        reply = self.http(f"/ws/v1/{path}")
        assert reply.status == 200, f"{path} gave {reply.status}: {reply.data!r}"
        return reply.json()

    def queue(self, path):
        return self.rest(f"partition/default/queue/{path}")

    def applications(self, state="active"):
        return {app["applicationID"]: app for app in self.rest(f"partition/default/applications/{state}")}

    # The end of a test

    def audit(self):
        eventually(lambda: all(map(self.kubelet.has_admitted, self._bound_pods())))
        assert self.kubelet.overfills == []
        if self.scheduler:
            self.scheduler.process.ensure_running()
            eventually(self._is_healthy)

    def report(self):
        """What helps to understand a failure."""
        lines = [
            f"{pod['metadata']['name']}: {pod['status']['phase']} on {pod['spec'].get('nodeName')}"
            for pod in self.api.items("Pod", limit="50")
        ]
        for scheduler in self._schedulers:
            lines += [
                f"--- {scheduler.process.log_path.name}",
                *scheduler.process.log().splitlines()[-_LOG_LINES_SHOWN:],
            ]
        return "\n".join(lines)

    def _is_healthy(self):
        health = self.rest("scheduler/healthcheck")
        assert health["Healthy"], [check for check in health["HealthChecks"] if not check["Succeeded"]]
        return True

    def _bound_pods(self):
        return self.api.items("Pod", fieldSelector="spec.nodeName!=")

    def _running(self, name, namespace):
        pod = self.pod(name, namespace)
        return pod if pod["status"]["phase"] == "Running" else None
