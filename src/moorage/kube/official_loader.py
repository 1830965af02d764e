"""The official `kubernetes` package's loaders, with errors of one line that quote no secret.

Importing this takes over 0.1 s, so it is imported where it is first used.
"""

# mypy: allow-untyped-calls

import binascii
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from kubernetes.config import ConfigException
from kubernetes.config.incluster_config import InClusterConfigLoader
from kubernetes.config.kube_config import ConfigNode, KubeConfigLoader

from moorage.kube.credentials import Credentials, Tls
from moorage.kube.kubeconfig_files import Context, Entry
from moorage.kube.proxy import is_http_url, proxy_for
from moorage.model.errors import UserError


@dataclass
class _Settings:
    """What a loader fills in. The package's own `Configuration` would bring a proxy chosen by other rules."""

    host: str = ""
    api_key: dict[str, str] = field(default_factory=dict)
    ssl_ca_cert: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    verify_ssl: bool = True
    tls_server_name: str | None = None
    proxy: str | None = None

    def credentials(self) -> Credentials:
        if not is_http_url(self.host) or "@" in self.host:
            raise UserError("the server is not a URL like https://HOST:6443; correct it")
        authority = Path(self.ssl_ca_cert).read_bytes() if self.ssl_ca_cert else None
        client = b"\n".join(Path(name).read_bytes() for name in (self.cert_file, self.key_file) if name)
        scheme, _, secret = self.api_key.get("BearerToken", "").partition(" ")
        authorization = scheme and f"{scheme.capitalize()} {secret.strip()}"  # A token file may end in a newline.
        tls = Tls(authority, client, self.verify_ssl, self.tls_server_name)
        return Credentials(self.host, tls, authorization, proxy_for(self.host, self.proxy))


def load_context(context: Context) -> Credentials:
    """Follow a kubeconfig's entries to the files, inline data and identity providers that they name."""
    config = {
        "current-context": "chosen",
        "contexts": [{"name": "chosen", "context": {"cluster": "chosen", "user": "chosen"}}],
        "clusters": [_node("cluster", context.cluster)],
        "users": [_node("user", context.user)],
    }
    settings = _Settings()
    # The loader writes inline keys to files, and would leave them there until the process exits.
    with _explained(str(context), "correct its cluster or user entry"), TemporaryDirectory() as folder:
        KubeConfigLoader(config, config_base_path=None, temp_file_path=folder).load_and_set(settings)
        return settings.credentials()


def load_service_account(folder: Path) -> Credentials:
    settings = _Settings()
    remedy = "set automountServiceAccountToken: true, or pass --kubeconfig"
    with _explained(f"cannot use the pod's service account in {folder}", remedy):
        InClusterConfigLoader(folder / "token", folder / "ca.crt", try_refresh_token=False).load_and_set(settings)
        return settings.credentials()


def _node(section: str, entry: Entry) -> ConfigNode:
    fields: dict[str, Any] = {key: value for key, value in entry.fields.items() if key != "exec"}  # See `exec_plugin`.
    if isinstance(name := fields.get("tokenFile"), str) and name and os.access(entry.file.parent / name, os.R_OK):
        fields.pop("token", None)  # The loader would prefer it, and unlike kubectl would never see the file rotate.
    return ConfigNode("", {"name": "chosen", section: fields}, str(entry.file))


@contextmanager
def _explained(subject: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"{subject}: {error}") from None
    except Exception as error:  # noqa: BLE001 - The loader checks little, so a bad value can raise anything.
        raise UserError(f"{subject}: {_cause(error)}; {remedy}") from None


def _cause(error: Exception) -> str:
    match error:
        case ConfigException():
            return str(error).partition("\n")[0].rstrip(".")  # Later lines may quote a command and its output.
        case binascii.Error():
            return "a value whose key ends in -data is not base64"
        case OSError(filename=str(name)):
            return f"cannot read {name} ({error.strerror})"
        case FileNotFoundError():
            return "there is no writable temporary folder, which $TMPDIR can name"
        case _:
            return f"loading it failed with {type(error).__name__}"
