"""An installed release. No kubelet runs its pods, so their containers run here as plain processes."""

import ssl
import sys
from typing import NamedTuple

import urllib3

from moorage.kube.lease import ADDRESS
from moorage.sandbox.client import answers
from moorage.sandbox.process import Process
from moorage.sandbox.workspace import LOOPBACK
from tests.deploy.helm import CHART, CHECKOUT, IMAGE, helm
from tests.prometheus import Scrape

NAMESPACE = "yunikorn"
SCHEDULER, ADMISSION = "yunikorn-scheduler", "yunikorn-admission-controller"
_LOG_LINES_SHOWN = 30
_DOWNWARD_API = {"metadata.namespace": NAMESPACE, "status.podIP": LOOPBACK}


class Replica(NamedTuple):
    process: Process
    url: str
    readiness_path: str


class Release:
    def __init__(self, plane, workspace, name="yunikorn"):
        self.name = name
        self.replicas = []
        self.source = CHECKOUT / "src"  # In place of the image, for the replicas that are started from now on.
        self._plane = plane
        self._workspace = workspace

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        for process, *_ in self.replicas:
            print(f"--- {process.log_path.name}", *process.log().splitlines()[-_LOG_LINES_SHOWN:], sep="\n")

    def helm(self, command, *arguments, values=None):
        return helm(command, self.name, *arguments, values=values, kubeconfig=self._plane.kubeconfig)

    def deploy(self, values=None):
        """Install or upgrade, and give the notes."""
        output = self.helm("upgrade", CHART, "--install", values=IMAGE | (values or {}))
        return output.partition("NOTES:")[2]

    def deployment(self, name):
        return self._plane.api.get("Deployment", name, NAMESPACE)["spec"]

    def start(self, *names):
        """Start every replica of these Deployments, and wait until each is ready."""
        deployments = map(self.deployment, names)
        started = [self._run(each["template"]["spec"]) for each in deployments for _ in range(each["replicas"])]
        for replica in started:
            _await_readiness(replica)

    def stop(self):
        for replica in self.replicas:
            replica.process.stop()

    def lease(self):
        return self._plane.api.get("Lease", "moorage-yunikorn", NAMESPACE)

    def leader(self):
        address = self.lease()["metadata"]["annotations"][ADDRESS]
        [leader] = (replica for replica in self.replicas if replica.url.endswith(address))
        return leader

    def _run(self, pod):
        """The container's own arguments, environment and account. Only the addresses differ."""
        [container] = pod["containers"]
        address = f"{LOOPBACK}:{self._workspace.reserve_port()}"
        probe = container["readinessProbe"]["httpGet"]
        url = f"{probe['scheme'].lower()}://{address}"
        arguments = [f"--listen={address}" if each.startswith("--listen=") else each for each in container["args"]]
        if arguments[0] == "admission":
            arguments.append(f"--url={url}")  # Nothing routes a Service here.
        environment = [
            f"KUBECONFIG={self._kubeconfig(pod['serviceAccountName'])}",
            f"PYTHONPATH={self.source}",
            *(
                f"{each['name']}={_DOWNWARD_API[each['valueFrom']['fieldRef']['fieldPath']]}"
                for each in container["env"]
            ),
        ]
        command = ["env", *environment, sys.executable, "-P", "-m", "moorage", *arguments]
        self.replicas.append(Replica(self._workspace.spawn(arguments[0], command), url, probe["path"]))
        return self.replicas[-1]

    def _kubeconfig(self, account):
        plane = self._plane
        issued = plane.api.request("POST", plane.api.path("ServiceAccount", account, NAMESPACE, "token"), {"spec": {}})
        content = plane.render_kubeconfig({"token": issued["status"]["token"]}, plane.url)
        return self._workspace.write(f"kubeconfig-{self.name}-{len(self.replicas)}", content)


def counters(plane, family):
    """One family of the API server's own metrics."""
    with urllib3.PoolManager(ssl_context=plane.tls) as pool:
        reply = pool.request("GET", f"{plane.url}/metrics", headers={"Authorization": f"Bearer {plane.admin_token}"})
    return Scrape("".join(line for line in reply.data.decode().splitlines(keepends=True) if line.startswith(family)))


def denials(plane):
    """How many requests the API server's authorizer has answered with 403."""
    family = "authorization_attempts_total"
    results = counters(plane, family).by("result", family)
    assert results.pop("allowed")
    return sum(results.values())


def _await_readiness(replica):
    unchecked = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # As a kubelet's probe is.
    unchecked.check_hostname, unchecked.verify_mode = False, ssl.CERT_NONE
    replica.process.wait_until(lambda: answers(replica.url + replica.readiness_path, unchecked))
