"""A real etcd, kube-apiserver and kube-controller-manager, all on loopback and closed to other local users."""

import base64
import secrets
import ssl
from collections.abc import Mapping, Sequence

import trustme
import yaml

from moorage.sandbox.binaries import command_line
from moorage.sandbox.client import Client, Object, answers
from moorage.sandbox.etcd import Etcd
from moorage.sandbox.workspace import LOOPBACK, Workspace

# Each of these leaves work for something that does not run here.
DISABLED_ADMISSION = (
    "ServiceAccount",  # Refuses a new namespace's pods until a controller has made an account that no container uses.
    "StorageObjectInUseProtection",  # Adds finalizers to volumes and claims.
    "TaintNodesByCondition",  # Marks each new node not ready, until it sends heartbeats.
)
# Streaming lists need a newer etcd than conda-forge has. With them on, a watch that names no version fails, as Spark's.
FEATURE_GATES = ("WatchList=false",)
SERVICE_RANGE = "10.96.0.0/16"
SERVICE_ADDRESS = "10.96.0.1"  # The `kubernetes` Service always has the range's first.


class ControlPlane:
    """Ready once it is constructed. It ends with its workspace. `api_server_flags` add to ours, or replace them."""

    def __init__(self, workspace: Workspace, api_server_flags: Mapping[str, object] | None = None) -> None:
        self._workspace = workspace
        self._api_server_flags = api_server_flags or {}
        self.authority = trustme.CA()
        self.certificate = self.authority.issue_cert(LOOPBACK, SERVICE_ADDRESS)
        self.tls = ssl.create_default_context(cadata=self.authority.cert_pem.bytes().decode())
        self.admin_token = secrets.token_urlsafe()
        self._port = workspace.reserve_port()
        self.url = f"https://{LOOPBACK}:{self._port}"
        self._controllers_port = workspace.reserve_port()
        self.controllers_url = f"https://{LOOPBACK}:{self._controllers_port}"
        self.api = Client(self.url, self.tls, self.admin_token)
        self.kubeconfig = workspace.write("kubeconfig", self.render_kubeconfig({"token": self.admin_token}, self.url))
        self._key = workspace.write("server.key", self.certificate.private_key_pem.bytes())
        self._serving_flags = {
            "bind-address": LOOPBACK,
            "tls-cert-file": workspace.write("server.crt", self.certificate.cert_chain_pems[0].bytes()),
            "tls-private-key-file": self._key,
        }
        self.etcd = Etcd(workspace)
        self.start_api_server()

    def start_api_server(self) -> None:
        """Start it, on the same port and with the same objects if it ran before."""
        tokens = f"{self.admin_token},admin,admin,system:masters\n"
        flags = self._serving_flags | {
            "secure-port": self._port,
            "etcd-servers": self.etcd.url,
            "etcd-cafile": self.etcd.authority_file,
            "etcd-certfile": self.etcd.certificate_file,
            "etcd-keyfile": self.etcd.key_file,
            "authorization-mode": "RBAC",
            "token-auth-file": self._workspace.write("tokens.csv", tokens.encode()),
            "client-ca-file": self._workspace.write("ca.crt", self.authority.cert_pem.bytes()),
            "service-account-issuer": self.url,
            "service-account-key-file": self._key,
            "service-account-signing-key-file": self._key,
            "service-cluster-ip-range": SERVICE_RANGE,
            "advertise-address": LOOPBACK,
            "endpoint-reconciler-type": "none",  # The `kubernetes` Service may not point at loopback.
            "disable-admission-plugins": ",".join(DISABLED_ADMISSION),
            "feature-gates": ",".join(FEATURE_GATES),
            **self._api_server_flags,
        }
        self._api_server = self._workspace.spawn("kube-apiserver", command_line("kube-apiserver", flags))
        self._api_server.wait_until(
            lambda: answers(f"{self.url}/readyz", self.tls) and self.api.get("Namespace", "default") is not None
        )

    def stop_api_server(self) -> None:
        self._api_server.stop()

    def start_controllers(self, names: Sequence[str], *, volume_resync_s: int = 1) -> None:
        """Run these controllers. A claim that is older than its volume waits up to `volume_resync_s` to be bound."""
        flags = self._serving_flags | {
            "secure-port": self._controllers_port,
            "kubeconfig": self.kubeconfig,
            "controllers": ",".join(f"{name}-controller" for name in names),
            "leader-elect": "false",
            "kube-api-qps": 2000,
            "kube-api-burst": 2000,
            "pvclaimbinder-sync-period": f"{volume_resync_s}s",
            "flex-volume-plugin-dir": self._workspace.folder / "plugins",  # It would create one under /usr.
        }
        manager = self._workspace.spawn("kube-controller-manager", command_line("kube-controller-manager", flags))
        manager.wait_until(lambda: answers(f"{self.controllers_url}/healthz", self.tls))

    def render_kubeconfig(self, user: Object, url: str) -> bytes:
        """A kubeconfig for `user`, who reaches the API server at `url`."""
        authority = base64.b64encode(self.authority.cert_pem.bytes()).decode()
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "sandbox", "cluster": {"server": url, "certificate-authority-data": authority}}],
            "users": [{"name": "sandbox", "user": user}],
            "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": "sandbox"}}],
            "current-context": "sandbox",
        }
        return yaml.safe_dump(config).encode()
