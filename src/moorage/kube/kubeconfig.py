"""Credentials from kubeconfig files, which are only ever read."""

import base64
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from moorage.kube.credentials import Credentials, Tls, bearer
from moorage.kube.exec_plugin import PLUGIN_DEADLINE_S, ExecPlugin, Grant
from moorage.kube.kubeconfig_files import Context, read_context
from moorage.kube.proxy import is_http_url, proxy_for
from moorage.kube.waiting import in_thread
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
        if context.user.exec is None or credentials.authorization:
            return credentials, None
        return credentials, ExecPlugin(context.user.exec, context.user_file.parent, _cluster_info(context, credentials))


def _resolve(context: Context) -> Credentials:
    """Follow the entries to the files, inline data and identity providers that they name."""
    cluster = context.cluster
    server = cluster.server.rstrip("/")
    try:
        if not is_http_url(server) or "@" in server:
            raise UserError("the cluster's server is not a URL like https://HOST:6443; correct it")  # noqa: TRY301
        tls = _tls(context) if server.startswith("https") else Tls()
        return Credentials(server, tls, _authorization(context), proxy_for(server, cluster.proxy_url))
    except UserError as error:
        raise UserError(f"{context}: {error}") from None


def _tls(context: Context) -> Tls:
    cluster, user = context.cluster, context.user
    authority = _pem(cluster.certificate_authority_data, context.cluster_file.parent, cluster.certificate_authority)
    certificate = _pem(user.client_certificate_data, context.user_file.parent, user.client_certificate)
    key = _pem(user.client_key_data, context.user_file.parent, user.client_key)
    client_pem = b"\n".join(filter(None, (certificate, key)))
    return Tls(authority, client_pem, not cluster.insecure_skip_tls_verify, cluster.tls_server_name or None)


def _authorization(context: Context) -> str:
    user = context.user
    if user.auth_provider:
        from moorage.kube.auth_provider import provided_authorization  # noqa: PLC0415 - It takes 0.3 s and 20 MiB.

        if provided := provided_authorization(user.auth_provider):
            return provided
    token = user.token
    if user.token_file and not token:
        token = _read(context.user_file.parent / user.token_file).decode(errors="replace")
    if token:
        return bearer(token)
    if user.username and user.password:
        return f"Basic {base64.b64encode(f'{user.username}:{user.password}'.encode()).decode()}"
    return ""


def _pem(inline: str, folder: Path, file_name: str) -> bytes | None:
    if not inline:
        return _read(folder / file_name) if file_name else None
    try:
        return base64.b64decode(inline)
    except ValueError:
        raise UserError("a value whose key ends in -data is not base64; correct it") from None


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise UserError(f"cannot read {path} ({error.strerror}); correct its cluster or user entry") from None


def _cluster_info(context: Context, credentials: Credentials) -> dict[str, Any]:
    info = {
        "server": credentials.server,
        "certificate-authority-data": base64.b64encode(credentials.tls.authority_pem or b"").decode(),
        "tls-server-name": credentials.tls.server_name,
        "insecure-skip-tls-verify": not credentials.tls.verify,
        "proxy-url": context.cluster.proxy_url,
        "config": {each.name: each.extension for each in context.cluster.extensions}.get(_EXEC_EXTENSION),
    }
    return {key: value for key, value in info.items() if value}
