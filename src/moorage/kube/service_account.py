"""The credentials that Kubernetes mounts into a pod."""

from pathlib import Path

from moorage.kube.credentials import Credentials
from moorage.kube.file_source import FileSource


class ServiceAccount(FileSource[Credentials]):
    def __init__(self, folder: Path = Path("/var/run/secrets/kubernetes.io/serviceaccount")) -> None:
        self._folder = folder

    def namespace(self) -> str | None:
        """The pod's own namespace, if this is a pod."""
        try:
            return (self._folder / "namespace").read_text().strip()
        except OSError:
            return None

    async def load(self, *, rejected: bool = False) -> Credentials:
        return await self._read_off_loop()

    def _read(self) -> Credentials:
        from moorage.kube.official_loader import load_service_account  # noqa: PLC0415

        return load_service_account(self._folder)
