"""The files, folders and standard input that the user named."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path

from moorage.manifests.documents import Document
from moorage.manifests.parsing import SIZE_MAX, documents_in
from moorage.manifests.snapshot import Snapshot, snapshot_in, unpacked
from moorage.model.errors import UserError

STANDARD_INPUT = Path("-")
_SUFFIXES = (".yaml", ".yml", ".json")


def read(paths: Iterable[Path]) -> list[Document]:
    """Raises `UserError`."""
    sources = read_sources(paths)
    return [each for source in sources for each in (source.documents if isinstance(source, Snapshot) else source)]


def read_sources(paths: Iterable[Path]) -> list[Snapshot | list[Document]]:
    """Like `read`, with each file apart."""
    try:
        contents = ((name, unpacked(name, content)) for path in paths for name, content in _contents(path))
        return [snapshot_in(name, content) or documents_in(name, content) for name, content in contents]
    except OSError as error:
        raise UserError(f"cannot read {error.filename or 'standard input'}: {error.strerror}") from None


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
