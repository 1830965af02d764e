"""The bytes of a file that the user named."""

import gzip
import sys
import zlib
from contextlib import nullcontext
from io import BytesIO
from pathlib import Path

from moorage.model.errors import UserError

STANDARD_INPUT = Path("-")
_GZIP_MAGIC = b"\x1f\x8b"


def name_of(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


def content_of(path: Path, size_max: int) -> bytes:
    """One byte past the limit is enough to refuse a file, and a pipe may have no end. Raises `UserError`."""
    try:
        with nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else path.open("rb") as stream:
            return stream.read(size_max + 1)
    except OSError as error:
        raise UserError(f"cannot read {name_of(path)}: {error.strerror}") from None


def unpacked_content_of(path: Path, size_max: int) -> bytes:
    """Goes by the content, since a download may unpack a file and keep its name. Raises `UserError`."""
    content = content_of(path, size_max)
    if not content.startswith(_GZIP_MAGIC):
        return content
    try:
        return gzip.GzipFile(fileobj=BytesIO(content)).read(size_max + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"{name_of(path)} cannot be unpacked ({error}); copy it again") from None
