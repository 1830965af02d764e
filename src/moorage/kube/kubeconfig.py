"""Credentials from kubeconfig files, which are only ever read."""

import base64
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct, field

from moorage.kube.credentials import Credentials
from moorage.kube.exec_plugin import PLUGIN_DEADLINE_S, ExecConfig, ExecPlugin, Grant
from moorage.kube.file_source import FileSource
from moorage.kube.kubeconfig_files import read_context
from moorage.model.errors import UserError

_EXEC_EXTENSION = "client.authentication.k8s.io/exec"


class _Extension(Struct):
    name: str
    extension: Any = None


class _Cluster(Struct, rename="kebab"):
    """The fields that we read ourselves, or that the official loader would misread."""

    server: str
    insecure_skip_tls_verify: bool = False  # The loader takes the string "false" for true.
    tls_server_name: str = ""
    proxy_url: str = ""
    extensions: list[_Extension] = []


class _User(Struct):
    exec: ExecConfig | None = None
    impersonates: str = field(default="", name="as")  # The loader ignores it, and so would act with too many rights.


class _Reading(NamedTuple):
    context_name: str
    credentials: Credentials
    plugin: ExecPlugin | None


class Kubeconfig(FileSource[_Reading]):
    def __init__(self, paths: Sequence[Path], *, plugin_deadline_s: float = PLUGIN_DEADLINE_S) -> None:
        self._paths = paths
        self._plugin_deadline_s = plugin_deadline_s
        self._context_name = ""  # Kept from the first load: `kubectl config use-context` must not move a scheduler.
        self._plugin: ExecPlugin | None = None
        self._grant = Grant()  # What that plugin last gave.

    async def load(self, *, rejected: bool = False) -> Credentials:
        self._context_name, credentials, plugin = await self._read_off_loop()
        if plugin is None:
            return credentials
        if rejected or plugin != self._plugin or self._grant.expiring:
            self._plugin, self._grant = plugin, await plugin.run(self._plugin_deadline_s)
        return self._grant.added_to(credentials)

    def _read(self) -> _Reading:
        from moorage.kube.official_loader import load_context  # noqa: PLC0415

        context = read_context(self._paths, self._context_name)
        cluster, user = context.cluster.checked(_Cluster), context.user.checked(_User)
        if user.impersonates:
            raise UserError(f"{context}: the user impersonates another, which is not supported; remove `as`")
        credentials, plugin = load_context(context), None
        if user.exec and not credentials.authorization:
            plugin = ExecPlugin(user.exec, context.user.file.parent, _cluster_info(cluster, credentials))
        return _Reading(context.name, credentials, plugin)


def _cluster_info(cluster: _Cluster, credentials: Credentials) -> dict[str, Any]:
    info = {
        "server": credentials.server,
        "certificate-authority-data": base64.b64encode(credentials.tls.authority_pem or b"").decode(),
        "tls-server-name": cluster.tls_server_name,
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
        "proxy-url": cluster.proxy_url,
        "config": {each.name: each.extension for each in cluster.extensions}.get(_EXEC_EXTENSION),
    }
    return {key: value for key, value in info.items() if value}
