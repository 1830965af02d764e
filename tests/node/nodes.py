"""The sandbox's control plane with two real nodes."""

import base64
import json
import ssl
from contextlib import contextmanager

import trustme
import yaml

from moorage.model.kinds import POD_GROUPS
from moorage.sandbox.binaries import command_line
from moorage.sandbox.client import Client
from moorage.sandbox.cluster import CONTROLLERS, SCHEDULER_NAMESPACE
from moorage.sandbox.control_plane import DISABLED_ADMISSION, ControlPlane
from moorage.sandbox.definitions import define_pod_groups
from moorage.sandbox.workspace import LOOPBACK, Workspace
from tests.cluster.service_network import tunnel_flags
from tests.cluster.waiting import eventually
from tests.node.guest import Node, boot

NODES = Node("a", "10.0.0.1", "10.244.1.0/24"), Node("b", "10.0.0.2", "10.244.2.0/24")
PATIENCE_S = 1200  # On a busy machine, emulation is a hundred times slower than the real thing.

_MORE_CONTROLLERS = "endpoints", "endpointslice", "root-ca-certificate-publisher"
_CHART_ACCOUNTS = "system:serviceaccounts:yunikorn"


def patiently(check):
    return eventually(check, PATIENCE_S, interval_s=0.5)


@contextmanager
def boot_nodes(images):
    """Gives the folder with the kubeconfig, the logs and the guests' shells, once both nodes are ready."""
    with Workspace() as workspace:
        authority, tunnel = trustme.CA(), workspace.folder / "tunnel"
        plane = ControlPlane(workspace, _flags(workspace, authority) | tunnel_flags(workspace, tunnel))
        ports = [workspace.reserve_port() for _ in NODES]
        for node, peer, port in zip(NODES, reversed(NODES), ports, strict=True):
            boot(workspace, plane, authority, node, peer, images, port)
        workspace.spawn("tunnel", ["socat", f"UNIX-LISTEN:{tunnel},fork", f"TCP:{LOOPBACK}:{ports[0]}"])
        plane.api.create(SCHEDULER_NAMESPACE)
        define_pod_groups(plane.api, POD_GROUPS.values())
        plane.start_controllers((*CONTROLLERS, *_MORE_CONTROLLERS))
        flags = {"kubeconfig": plane.kubeconfig, "leader-elect": "false", "secure-port": 0}
        workspace.spawn("kube-scheduler", command_line("kube-scheduler", flags))  # It places the chart's own pods.

        def are_ready():
            workspace.ensure_all_running()
            conditions = [each for node in plane.api.items("Node") for each in node["status"]["conditions"]]
            return [each["status"] for each in conditions if each["type"] == "Ready"] == ["True"] * len(NODES)

        patiently(are_ready)
        yield workspace.folder


class RunningPlane:
    """The control plane in a workspace's folder, which another process may have started."""

    def __init__(self, folder):
        self.folder, self.kubeconfig = folder, folder / "kubeconfig"
        config = yaml.safe_load(self.kubeconfig.read_text())
        server, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
        tls = ssl.create_default_context(cadata=base64.b64decode(server["certificate-authority-data"]).decode())
        self.url = server["server"]
        self.api = Client(self.url, tls, user["token"])

    def requests_of_the_chart(self):
        """The audit record of each request that the chart's accounts have made."""
        lines = (self.folder / "audit.log").read_text().split("\n")[:-1]  # The last may be half written.
        return [json.loads(line) for line in lines]


def _flags(workspace, authority):
    issued = authority.issue_cert("api-server", common_name="api-server")
    certificate = workspace.write("kubelet-caller.pem", issued.private_key_and_cert_chain_pem.bytes())
    audit = {
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "omitStages": ["RequestReceived"],
        "rules": [{"level": "Metadata", "userGroups": [_CHART_ACCOUNTS]}],
    }
    return {
        "authorization-mode": "Node,RBAC",
        "enable-admission-plugins": "NodeRestriction",
        "disable-admission-plugins": ",".join(name for name in DISABLED_ADMISSION if name != "ServiceAccount"),
        "enable-aggregator-routing": "true",  # It calls a webhook at an endpoint, since nothing routes Services.
        "kubelet-preferred-address-types": "InternalIP",
        "kubelet-certificate-authority": workspace.write("kubelets.pem", authority.cert_pem.bytes()),
        "kubelet-client-certificate": certificate,
        "kubelet-client-key": certificate,
        "audit-policy-file": workspace.write("audit.json", json.dumps(audit).encode()),
        "audit-log-path": workspace.folder / "audit.log",
    }
