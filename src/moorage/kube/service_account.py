"""The credentials that Kubernetes mounts into a pod."""

import os
from dataclasses import dataclass
from pathlib import Path

from moorage.kube.credentials import Credentials, Tls, bearer
from moorage.kube.proxy import is_http_url, proxy_for
from moorage.kube.waiting import in_thread
from moorage.model.errors import UserError


@dataclass(frozen=True, slots=True)
class ServiceAccount:
    folder: Path = Path("/var/run/secrets/kubernetes.io/serviceaccount")

    def namespace(self) -> str | None:
        """The pod's own namespace, if this is a pod."""
        try:
            return (self.folder / "namespace").read_text().strip()
        except OSError:
            return None

    async def load(self, *, rejected: bool = False) -> Credentials:
        return await in_thread(self._read)

    def _read(self) -> Credentials:
        server = _server()
        authorization = bearer(self._content_of("token").decode(errors="replace"))
        return Credentials(server, Tls(self._content_of("ca.crt")), authorization, proxy_for(server))

    def _content_of(self, name: str) -> bytes:
        cause: str | None = "it is empty"
        try:
            if content := (self.folder / name).read_bytes():
                return content
        except OSError as error:
            cause = error.strerror
        raise UserError(
            f"cannot use {self.folder / name} of the pod's service account ({cause}); "
            "set automountServiceAccountToken: true, or pass --kubeconfig"
        )


def _server() -> str:
    host, port = os.environ.get("KUBERNETES_SERVICE_HOST", ""), os.environ.get("KUBERNETES_SERVICE_PORT", "")
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    if not (port and is_http_url(server)):
        raise UserError("$KUBERNETES_SERVICE_HOST and $KUBERNETES_SERVICE_PORT name no server; pass --kubeconfig")
    return server
