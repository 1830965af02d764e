"""Picking one context out of a list of kubeconfig files.

The official loader's merge is not used: it lets the last `current-context` win where kubectl takes the first, and
its errors quote whole entries, tokens included. No message here quotes anything but names.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import yaml
from msgspec import Struct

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


class _Cluster(Struct, rename="kebab"):
    """The fields that the official loader would pass on whatever their type. To it, "false" is true."""

    server: str
    insecure_skip_tls_verify: bool = False
    tls_server_name: str = ""
    proxy_url: str = ""
    extensions: list[_Named] = []


class _User(Struct):
    exec: ExecConfig | None = None


@dataclass(frozen=True, slots=True, repr=False)
class Entry:
    path: Path  # The file that defines it, where its relative paths start.
    title: str
    fields: _Fields

    def read_as(self, shape: type[_Shape]) -> _Shape:
        return _convert(self.fields, shape, f"{self.path}: {self.title}")


@dataclass(frozen=True, slots=True, repr=False)
class Context:
    name: str
    cluster: Entry
    user: Entry  # Without its `exec`.
    exec: ExecConfig | None
    extensions: _Fields  # The cluster's, by name.

    def __str__(self) -> str:
        return f"{self.cluster.path}: context {self.name!r}"


def read_context(paths: Sequence[Path], name: str = "") -> Context:
    """The context called `name`, or else the current one. The first definition of anything wins."""
    files = {path.absolute(): _read(path) for path in paths}
    name = name or next((file.current_context for file in files.values() if file.current_context), "")
    if not name:
        raise UserError(f"{_listed(files)} has no current-context; choose one with `kubectl config use-context NAME`")
    choice = _find(files, "context", name).read_as(_Choice)
    cluster = _find(files, "cluster", choice.cluster)
    user = _find(files, "user", choice.user) if choice.user else Entry(cluster.path, "no user", {})
    if user.fields.get("as"):
        raise UserError(f"{user.path}: {user.title} impersonates another, which is not supported; remove `as`")
    plugin = user.read_as(_User).exec
    user.fields.pop("exec", None)
    extensions = {each.name: each.extension for each in cluster.read_as(_Cluster).extensions}
    return Context(name, cluster, user, plugin, extensions)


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


def _find(files: dict[Path, _File], section: str, name: str) -> Entry:
    for path, file in files.items():
        for each in getattr(file, f"{section}s") or ():
            if each.name == name:
                fields = getattr(each, section) or {}
                return Entry(path, f"{section} {name!r}", {k: v for k, v in fields.items() if v not in (None, "")})
    raise UserError(f"{_listed(files)} has no {section} named {name!r}; add it, or choose another context")


def _convert(document: object, shape: type[_Shape], subject: str) -> _Shape:
    try:
        return msgspec.convert(document, shape)
    except msgspec.ValidationError as error:
        raise UserError(f"{subject} is malformed ({error}); correct it, or fetch it again") from None


def _listed(paths: Iterable[Path]) -> str:
    return f"the kubeconfig {':'.join(map(str, paths))}"
