"""Picking one context out of a list of kubeconfig files.

The official package's merger does not follow kubectl: it lets the last `current-context` win, refuses an empty file,
and goes on anonymously if the user is missing. Its errors also quote whole entries, tokens included.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec
import yaml
from msgspec import Struct

from moorage.model.errors import UserError

_Shape = TypeVar("_Shape")
_Fields = dict[str, Any]
_YamlLoader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)  # Only libyaml takes JSON that is indented with tabs.


class _File(Struct, rename="kebab"):
    current_context: str | None = None
    contexts: list[_Fields] | None = None
    clusters: list[_Fields] | None = None
    users: list[_Fields] | None = None


class _Choice(Struct):
    cluster: str
    user: str = ""


@dataclass(frozen=True, slots=True, repr=False)  # Its fields hold secrets.
class Entry:
    title: str
    file: Path  # Relative paths start at the file that has the entry.
    fields: _Fields

    def checked(self, shape: type[_Shape]) -> _Shape:
        return _convert(self.fields, shape, f"{self.file}: {self.title}")


class Context(NamedTuple):
    name: str
    cluster: Entry
    user: Entry

    def __str__(self) -> str:
        return f"{self.cluster.file}: context {self.name!r}"


def read_context(paths: Sequence[Path], name: str = "") -> Context:
    """The context called `name`, or else the current one. The first definition of anything wins."""
    files = {path.absolute(): _read(path) for path in paths}
    listed = f"the kubeconfig {':'.join(map(str, files))}"

    def find(section: str, wanted: str) -> Entry:
        for path, file in files.items():
            for each in getattr(file, f"{section}s") or ():
                if each.get("name") == wanted:
                    title = f"{section} {wanted!r}"
                    fields = _convert(each.get(section) or {}, _Fields, f"{path}: {title}")
                    return Entry(title, path, {key: value for key, value in fields.items() if value not in (None, "")})
        raise UserError(f"{listed} has no {section} named {wanted!r}; add it, or choose another context")

    name = name or next((file.current_context for file in files.values() if file.current_context), "")
    if not name:
        raise UserError(f"{listed} has no current-context; choose one with `kubectl config use-context NAME`")
    choice = find("context", name).checked(_Choice)
    cluster = find("cluster", choice.cluster)
    return Context(name, cluster, find("user", choice.user) if choice.user else Entry("no user", cluster.file, {}))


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


def _convert(document: object, shape: type[_Shape], subject: str) -> _Shape:
    try:
        return msgspec.convert(document, shape)
    except msgspec.ValidationError as error:
        raise UserError(f"{subject} is malformed ({error}); correct it, or fetch it again") from None
