"""The files, folders and standard input that the user named."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from moorage.manifests.content import STANDARD_INPUT, name_of, unpacked_content_of
from moorage.manifests.documents import Document
from moorage.manifests.naming import number_namesakes
from moorage.manifests.notes import Notes
from moorage.manifests.parsing import SIZE_MAX, UNKNOWN, objects_in
from moorage.manifests.snapshot import Snapshot, snapshot_in
from moorage.model.errors import UserError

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
        for name, content in (each for path in paths for each in _contents(path)):
            _add(files, name, content)
    except OSError as error:  # In looking through a folder.
        raise UserError(f"cannot read {error.filename}: {error.strerror}") from None
    number_namesakes(files.documents)
    return files


def _add(files: Files, name: str, content: bytes) -> None:
    if snapshot := snapshot_in(name, content):
        files.snapshots.append(snapshot)
        return
    for document in objects_in(name, content):
        if document.kind == UNKNOWN:
            files.left_out.add(_why_left_out(document), _title_of(document))
        else:
            files.documents.append(document)


def _why_left_out(document: Document) -> str:
    kind, api_version = document.body["kind"][:80], document.body["apiVersion"][:80]
    what = f"{kind} ({api_version})" if api_version else kind
    return f"Each {what} is left out, since Moorage does not know the kind. If it makes pods, give those instead."


def _title_of(document: Document) -> str:
    """Nothing else of the object is read, so a fault in it is no error."""
    metadata = document.body.get("metadata")
    if isinstance(metadata, dict) and (name := metadata.get("name") or metadata.get("generateName")):
        return "/".join(str(part)[:253] for part in (metadata.get("namespace"), name) if part)
    return f"{document.file}, line {document.line_at(document.route)}"


def _contents(path: Path) -> Iterator[tuple[str, bytes]]:
    if path != STANDARD_INPUT and path.is_dir():
        yield from ((str(file), unpacked_content_of(file, SIZE_MAX)) for file in _files_under(path))
        return
    content = unpacked_content_of(path, SIZE_MAX)
    if not content or content.isspace():
        raise UserError(f"{name_of(path)} is empty; check the command that wrote it")
    yield name_of(path), content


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
