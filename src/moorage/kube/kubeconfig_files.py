"""Picking one context out of a list of kubeconfig files.

The official loader is not used: it lets the last `current-context` win where kubectl takes the first, and
its errors quote whole entries, tokens included. No message here quotes anything but names.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import yaml
from msgspec import Struct, field

from moorage.kube.exec_plugin import ExecConfig
from moorage.model.errors import UserError

_Shape = TypeVar("_Shape")
_Fields = dict[str, Any]
_YamlLoader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)  # Only libyaml takes JSON that is indented with tabs.


class _Named(Struct):
    name: str
    context: _Fields | None = None
    cluster: _Fields | None = None
    user: _Fields | None = None
    extension: Any = None


class _File(Struct, rename="kebab"):
    current_context: str | None = None
    contexts: list[_Named] | None = None
    clusters: list[_Named] | None = None
    users: list[_Named] | None = None


class _Choice(Struct):
    cluster: str
    user: str = ""


class Cluster(Struct, rename="kebab"):
    server: str
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str = ""
    proxy_url: str = ""
    extensions: list[_Named] = []


class User(Struct, rename="kebab"):
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    token: str = ""
    token_file: str = field(default="", name="tokenFile")
    username: str = ""
    password: str = ""
    exec: ExecConfig | None = None
    auth_provider: _Fields = {}
    impersonates: str = field(default="", name="as")


@dataclass(frozen=True, slots=True, repr=False)
class Context:
    name: str
    cluster: Cluster
    cluster_file: Path  # Relative paths start at the file that has the entry.
    user: User
    user_file: Path

    def __str__(self) -> str:
        return f"{self.cluster_file}: context {self.name!r}"


def read_context(paths: Sequence[Path], name: str = "") -> Context:
    """The context called `name`, or else the current one. The first definition of anything wins."""
    files = {path.absolute(): _read(path) for path in paths}
    name = name or next((file.current_context for file in files.values() if file.current_context), "")
    if not name:
        raise UserError(f"{_listed(files)} has no current-context; choose one with `kubectl config use-context NAME`")
    choice, _ = _find(files, "context", name, _Choice)
    cluster, cluster_file = _find(files, "cluster", choice.cluster, Cluster)
    user, user_file = _find(files, "user", choice.user, User) if choice.user else (User(), cluster_file)
    if user.impersonates:
        raise UserError(f"{user_file}: user {choice.user!r} impersonates another, which is not supported; remove `as`")
    return Context(name, cluster, cluster_file, user, user_file)


def _read(path: Path) -> _File:
    try:
        document = yaml.load(path.read_bytes(), _YamlLoader)  # noqa: S506 - Both loaders are safe ones.
    except OSError as error:
        raise UserError(f"cannot read the kubeconfig {path} ({error.strerror}); name one with --kubeconfig") from None
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        raise UserError(f"the kubeconfig {path} is not valid YAML{where}; correct it, or fetch it again") from None
    return _convert(document or {}, _File, f"the kubeconfig {path}")


def _find(files: dict[Path, _File], section: str, name: str, shape: type[_Shape]) -> tuple[_Shape, Path]:
    for path, file in files.items():
        for each in getattr(file, f"{section}s") or ():
            if each.name == name:
                fields = getattr(each, section) or {}
                given = {key: value for key, value in fields.items() if value not in (None, "")}
                return _convert(given, shape, f"{path}: {section} {name!r}"), path
    raise UserError(f"{_listed(files)} has no {section} named {name!r}; add it, or choose another context")


def _convert(document: object, shape: type[_Shape], subject: str) -> _Shape:
    try:
        return msgspec.convert(document, shape)
    except msgspec.ValidationError as error:
        raise UserError(f"{subject} is malformed ({error}); correct it, or fetch it again") from None


def _listed(paths: Iterable[Path]) -> str:
    return f"the kubeconfig {':'.join(map(str, paths))}"
