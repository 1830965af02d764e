"""The file that `moorage snapshot` writes. docs/simulating.md has its format."""

import gzip
import json
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from moorage.manifests.documents import Document, Manifest
from moorage.manifests.parsing import documents_in
from moorage.model.errors import UserError
from moorage.model.meta import Wire, timestamp

FORMAT = "moorage-snapshot"
VERSION = 2  # Raised only when an older reader would misread the file. Every earlier version must still open.

_MARK = re.compile(rb'"format"\s*:\s*"' + FORMAT.encode() + b'"')
_AGAIN = "take it again with `moorage snapshot`"


@dataclass(frozen=True, slots=True)
class Snapshot:
    file: str
    taken_s: int
    scheduler_names: tuple[str, ...]
    unreadable: dict[str, str]  # The kinds that the server would not show, with its reasons.
    documents: list[Document]


class _Head(Wire, frozen=True):
    format: object = None
    version: object = None


class _Content(Wire, frozen=True):
    """Version 2 differs only in that its items can hold a usage record."""

    taken_at: Annotated[datetime, Meta(tz=True)]
    items: msgspec.Raw
    scheduler_names: tuple[str, ...] = ()
    unreadable: dict[str, str] = {}


def encode_snapshot(
    items: Iterable[Manifest], taken_s: float, scheduler_names: Iterable[str], unreadable: Mapping[str, str]
) -> bytes:
    """One object on each line, so that `grep` and `diff` are of use, and an error can name a line."""
    head: dict[str, Any] = {"format": FORMAT, "version": VERSION, "takenAt": timestamp(taken_s)}
    head |= {"schedulerNames": sorted(scheduler_names), "unreadable": dict(unreadable)}
    lines = b",\n".join(msgspec.json.encode(item) for item in items)
    return json.dumps(head).removesuffix("}").encode() + b', "items": [\n' + lines + b"\n]}\n"


def write_snapshot(path: Path, content: bytes) -> None:
    """Whole or not at all, and for its owner's eyes only. Raises `UserError`."""
    if path.suffix.lower() == ".gz":
        content = gzip.compress(content, compresslevel=6, mtime=0)
    try:
        if path.exists() and not path.is_file():  # A rename would put a file in the place of a pipe or a device.
            path.write_bytes(content)
        else:
            _replace(path.resolve(), content)
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}; choose another place") from None


def _replace(path: Path, content: bytes) -> None:
    with NamedTemporaryFile(dir=path.parent, prefix=".snapshot-", delete=False) as draft:
        try:
            draft.write(content)
            draft.flush()
            os.fsync(draft.fileno())
            Path(draft.name).replace(path)
        finally:
            Path(draft.name).unlink(missing_ok=True)


def snapshot_in(file: str, content: bytes) -> Snapshot | None:
    """None if the content is something else. Raises `UserError`."""
    if not (content.lstrip().startswith(b"{") and _MARK.search(content)):
        return None
    try:
        head = msgspec.json.decode(content, type=_Head)
        if head.format != FORMAT:
            return None
        _check_version(file, head.version)
        read = msgspec.json.decode(content, type=_Content)
    except (ValueError, RecursionError) as error:
        raise UserError(f"the snapshot {file} is damaged ({error}); {_AGAIN}") from None
    items = bytes(read.items)
    documents = documents_in(file, b"\n" * content.count(b"\n", 0, content.find(items)) + items)  # Lines keep numbers.
    return Snapshot(file, int(read.taken_at.timestamp()), read.scheduler_names, read.unreadable, documents)


def _check_version(file: str, version: object) -> None:
    if type(version) is not int or version < 1:
        raise UserError(f"the snapshot {file} has the unknown version {str(version)[:20]!r}; {_AGAIN}")
    if version > VERSION:
        raise UserError(
            f"the snapshot {file} has version {version}, and this Moorage reads up to version {VERSION}; "
            "upgrade Moorage, or take the snapshot with this one"
        )
