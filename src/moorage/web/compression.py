"""Gzip, for clients that ask for it."""

import asyncio
import re
import zlib

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler

SIZE_MIN = 1400  # Less fits in one packet anyway.
INLINE_MAX = 128 * 2**10  # More goes to a thread, where zlib does not need the interpreter.

_REFUSED = re.compile(r"q=0(\.0*)?")


class Packer:
    def __init__(self) -> None:
        # These answers repeat themselves so much that slower levels gain little.
        self._stream = zlib.compressobj(zlib.Z_BEST_SPEED, wbits=16 + zlib.MAX_WBITS)

    def pack(self, data: bytes, *, is_last: bool) -> bytes:
        return self._stream.compress(data) + (self._stream.flush() if is_last else b"")


def is_accepted(request: web.Request) -> bool:
    offers = ",".join(request.headers.getall(hdrs.ACCEPT_ENCODING, ())).lower().replace(" ", "").split(",")
    return any(name == "gzip" and not _REFUSED.fullmatch(q) for name, _, q in (each.partition(";") for each in offers))


def begin(response: web.StreamResponse) -> Packer:
    response.headers[hdrs.CONTENT_ENCODING] = "gzip"
    response.headers.add(hdrs.VARY, hdrs.ACCEPT_ENCODING)
    return Packer()


@web.middleware
async def compressed(request: web.Request, handler: Handler) -> web.StreamResponse:
    """For complete answers. A stream compresses its own chunks."""
    response = await handler(request)
    if not isinstance(response, web.Response) or response.compression or hdrs.CONTENT_ENCODING in response.headers:
        return response
    if isinstance(body := response.body, bytes) and len(body) >= SIZE_MIN and is_accepted(request):
        pack = begin(response).pack
        is_small = len(body) <= INLINE_MAX
        response.body = pack(body, is_last=True) if is_small else await asyncio.to_thread(pack, body, is_last=True)
    return response
