"""From the bytes of lists and watches to objects."""

from collections.abc import AsyncIterable, AsyncIterator
from typing import TypeVar

import msgspec
import structlog
from msgspec import Raw, Struct, field

from moorage.kube.errors import ApiError
from moorage.model.kinds import Kind
from moorage.model.meta import Object

_Envelope = TypeVar("_Envelope")

log = structlog.get_logger("shim.client")


class _PageMetadata(Struct, rename="camel"):
    resource_version: str
    continue_token: str = field(default="", name="continue")


class Page(Struct):
    metadata: _PageMetadata
    items: list[Raw] | None = None


class Notice(Struct, gc=False):
    """One line of a watch."""

    type: str
    object: Raw


class _Identity(Struct, rename="camel"):
    namespace: str = ""
    name: str = ""
    uid: str = ""
    resource_version: int = 0


class _Anything(Struct):
    metadata: _Identity


def unwrap(document: bytes | Raw, envelope: type[_Envelope]) -> _Envelope:
    """Decode the part of an answer that the server itself writes, whatever objects it carries."""
    try:
        return msgspec.json.decode(document, type=envelope, strict=False)
    except (ValueError, RecursionError) as error:
        raise ApiError(f"the answer is not an API server's: {error}") from None


def identify(document: Raw) -> Object:
    """What can be said of a bookmark, or of an object that cannot be decoded."""
    meta = unwrap(document, _Anything).metadata
    return Object(meta.namespace, meta.name, meta.uid, meta.resource_version)


def decode_or_skip(kind: Kind, document: Raw) -> Object | None:
    try:
        return kind.decode(document)
    except Exception as error:  # noqa: BLE001 - Not even a fault of ours may let one object stop all the others.
        log.warning("skipped an object that cannot be read", kind=kind.title, key=identify(document).key, cause=error)
        return None


async def lines(chunks: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
    """Whole lines of any length. One that the stream ends in the middle of is dropped."""
    unfinished: list[bytes] = []
    async for chunk in chunks:
        *finished, rest = chunk.split(b"\n")
        if finished:
            finished[0] = b"".join([*unfinished, finished[0]])
            unfinished.clear()
        unfinished.append(rest)
        for line in filter(None, finished):
            yield line
