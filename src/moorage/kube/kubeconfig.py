"""Credentials from kubeconfig files, which are only ever read."""

# mypy: allow-untyped-calls

import base64
import binascii
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from kubernetes.config import ConfigException
from kubernetes.config.kube_config import ConfigNode, KubeConfigLoader

from moorage.kube.credentials import Credentials
from moorage.kube.exec_plugin import PLUGIN_DEADLINE_S, ExecPlugin, Grant
from moorage.kube.kubeconfig_files import Context, read_context
from moorage.kube.loader import Loaded, in_thread
from moorage.model.errors import UserError

_EXEC_EXTENSION = "client.authentication.k8s.io/exec"


class Kubeconfig:
    def __init__(self, paths: Sequence[Path], *, plugin_deadline_s: float = PLUGIN_DEADLINE_S) -> None:
        self._paths = paths
        self._plugin_deadline_s = plugin_deadline_s
        self._context_name = ""  # Kept from the first load: `kubectl config use-context` must not move a scheduler.
        self._plugin: ExecPlugin | None = None
        self._grant = Grant()  # What that plugin last gave.

    async def load(self, *, rejected: bool = False) -> Credentials:
        credentials, plugin = await in_thread(self._read)
        if plugin is None:
            return credentials
        if rejected or plugin != self._plugin or self._grant.expiring:
            self._plugin, self._grant = plugin, await plugin.run(self._plugin_deadline_s)
        return self._grant.added_to(credentials)

    def _read(self) -> tuple[Credentials, ExecPlugin | None]:
        context = read_context(self._paths, self._context_name)
        self._context_name = context.name
        credentials = _resolve(context)
        if context.exec is None or credentials.authorization:
            return credentials, None
        return credentials, ExecPlugin(context.exec, context.user.path.parent, _cluster_info(context, credentials))


def _resolve(context: Context) -> Credentials:
    """Have the official loader follow the entries to the files, inline data and identity providers they name."""
    cluster, user = context.cluster, context.user
    config = {
        "current-context": "it",
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        "clusters": [ConfigNode("the cluster", {"name": "it", "cluster": cluster.fields}, str(cluster.path))],
        "users": [ConfigNode("the user", {"name": "it", "user": user.fields}, str(user.path))],
    }
    loaded = Loaded()
    try:
        with TemporaryDirectory() as private_folder:  # Or inline keys would lie about until the process exits.
            KubeConfigLoader(config, config_base_path=None, temp_file_path=private_folder).load_and_set(loaded)
            return loaded.credentials()
    except UserError as error:
        raise UserError(f"{context}: {error}") from None
    except Exception as error:  # noqa: BLE001 - The loader checks little, so a bad value can raise anything.
        raise UserError(f"{context}: {_without_secrets(error)}; correct its cluster or user entry") from None


def _without_secrets(error: Exception) -> str:
    match error:
        case OSError(filename=str(name)):
            return f"cannot read {name} ({error.strerror})"
        case binascii.Error():
            return "a value whose key ends in -data is not base64"
        case ConfigException():
            return str(error).partition("\n")[0]
        case _:
            return f"its credentials cannot be loaded ({type(error).__name__})"


def _cluster_info(context: Context, credentials: Credentials) -> dict[str, Any]:
    info = {
        "server": credentials.server,
        "certificate-authority-data": base64.b64encode(credentials.tls.authority_pem or b"").decode(),
        "tls-server-name": credentials.tls.server_name,
        "insecure-skip-tls-verify": not credentials.tls.verify,
        "proxy-url": context.cluster.fields.get("proxy-url"),
        "config": context.extensions.get(_EXEC_EXTENSION),
    }
    return {key: value for key, value in info.items() if value}
