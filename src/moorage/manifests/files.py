"""The files, folders and standard input that the user named."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from moorage.manifests.documents import Document
from moorage.manifests.notes import Notes
from moorage.manifests.parsing import SIZE_MAX, UNKNOWN, objects_in
from moorage.manifests.snapshot import Snapshot, snapshot_in, unpacked
from moorage.model.errors import UserError

STANDARD_INPUT = Path("-")
_SUFFIXES = (".yaml", ".yml", ".json")


@dataclass(slots=True)
class Files:
    documents: list[Document] = field(default_factory=list)  # Those outside the snapshots.
    snapshots: list[Snapshot] = field(default_factory=list)
    left_out: Notes = field(default_factory=Notes)

    @property
    def all_documents(self) -> list[Document]:
        """The snapshots' come first, so that a manifest can replace one of their objects."""
        return [*(each for snapshot in self.snapshots for each in snapshot.documents), *self.documents]


def read(paths: Iterable[Path]) -> Files:
    """Raises `UserError`."""
    files = Files()
    try:
        for path in paths:
            for name, content in _contents(path):
                _add(files, name, unpacked(name, content))
    except OSError as error:
        raise UserError(f"cannot read {error.filename or 'standard input'}: {error.strerror}") from None
    return files


def _add(files: Files, name: str, content: bytes) -> None:
    if snapshot := snapshot_in(name, content):
        files.snapshots.append(snapshot)
        return
    for document in objects_in(name, content):
        if document.kind == UNKNOWN:
            files.left_out.add(_why_left_out(document), _name_of(document))
        else:
            files.documents.append(document)


def _why_left_out(document: Document) -> str:
    kind, api_version = document.body["kind"][:80], document.body["apiVersion"][:80]
    what = f"{kind} ({api_version})" if api_version else kind
    return f"Each {what} is left out, since Moorage does not know the kind. If it makes pods, give those instead."


def _name_of(document: Document) -> str:
    """Nothing else of the object is read, so a fault in it is no error."""
    metadata = document.body.get("metadata")
    if isinstance(metadata, dict) and (name := metadata.get("name") or metadata.get("generateName")):
        return "/".join(str(part)[:253] for part in (metadata.get("namespace"), name) if part)
    return f"{document.file}, line {document.line_at(document.route)}"


def _contents(path: Path) -> Iterator[tuple[str, bytes]]:
    if path != STANDARD_INPUT and path.is_dir():
        yield from ((str(file), _content(file)) for file in _files_under(path))
        return
    name, content = "standard input" if path == STANDARD_INPUT else str(path), _content(path)
    if not content or content.isspace():
        raise UserError(f"{name} is empty; check the command that wrote it")
    yield name, content


def _content(path: Path) -> bytes:
    """One byte past the limit is enough to refuse a file, and a pipe may have no end."""
    with nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else path.open("rb") as stream:
        return stream.read(SIZE_MAX + 1)


def _files_under(folder: Path) -> list[Path]:
    files = [
        path
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() in _SUFFIXES
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and path.is_file()
    ]
    if not files:
        raise UserError(f"the folder {folder} has no file that ends in {', '.join(_SUFFIXES)}")
    return files
