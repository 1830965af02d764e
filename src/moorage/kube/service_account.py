"""The credentials that Kubernetes mounts into a pod."""

# mypy: allow-untyped-calls

from dataclasses import dataclass
from pathlib import Path

from kubernetes.config import ConfigException
from kubernetes.config.incluster_config import SERVICE_TOKEN_FILENAME, InClusterConfigLoader

from moorage.kube.credentials import Credentials
from moorage.kube.loader import Loaded, in_thread
from moorage.model.errors import UserError


@dataclass(frozen=True, slots=True)
class ServiceAccount:
    folder: Path = Path(SERVICE_TOKEN_FILENAME).parent

    def namespace(self) -> str | None:
        """The pod's own namespace, if this is a pod."""
        try:
            return (self.folder / "namespace").read_text().strip()
        except OSError:
            return None

    async def load(self, *, rejected: bool = False) -> Credentials:
        return await in_thread(self._read)

    def _read(self) -> Credentials:
        loaded = Loaded()
        try:
            InClusterConfigLoader(str(self.folder / "token"), str(self.folder / "ca.crt")).load_and_set(loaded)
            return loaded.credentials()
        except (ConfigException, OSError) as error:
            raise UserError(
                f"cannot use the pod's service account in {self.folder} ({error}); "
                "set automountServiceAccountToken: true, or pass --kubeconfig"
            ) from None
