"""Sending an answer of any size, without holding up the scheduler or keeping the answer in memory."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, closing
from functools import wraps
from typing import NamedTuple

from aiohttp import hdrs, web

from moorage.web import compression
from moorage.web.pacing.steps import STEP_S, Steps, line_of_json
from moorage.web.responses import HEADERS, RequestError

CHUNK_MAX = 128 * 2**10  # Compressing this much takes less than a step.
FREE_STEPS = 5  # An answer that is ready after so many is small, and never waits behind large ones.
READERS_MAX = 4  # Of large answers. Each holds a few lists of all pods.
WAITERS_MAX = 16
WAIT_MAX_S = 30
PATIENCE_S = 10  # How far a reader may fall behind the following rate before it is cut off.
BYTES_PER_S_MIN = 128 * 2**10

Route = Callable[[web.Request], Steps[object]]


class _Chunk(NamedTuple):
    data: bytes
    is_last: bool


class Readers:
    def __init__(self) -> None:
        self._places, self._turn = asyncio.Semaphore(READERS_MAX), asyncio.Lock()
        self._waiters = 0

    async def serve(self, request: web.Request, route: Route) -> web.StreamResponse:
        """The status is sent with the first bytes, so `route` can still raise a `RequestError` after many steps."""
        with closing(line_of_json(route(request))) as pieces:
            # These steps run without a pause, so that many readers cannot all build lists before any is counted.
            head = await self._take_turn(request, pieces, FREE_STEPS)
            if head.is_last:
                return web.Response(body=head.data, headers=HEADERS)
            if not self._places.locked():
                async with self._places:
                    return await self._stream(request, head, pieces)
        # A request that must wait starts over, so that it keeps no lists for the garbage collector to walk.
        async with self._awaited_place():
            with closing(line_of_json(route(request))) as pieces:
                return await self._stream(request, _Chunk(b"", is_last=False), pieces)

    async def _take_turn(self, request: web.Request, pieces: Iterator[bytes], steps: int = 1) -> _Chunk:
        """However many readers there are, only one takes a step in each round of the event loop."""
        gathered = b""
        async with self._turn:
            for _ in range(steps):
                if request.transport is None:
                    raise ConnectionResetError
                data, is_last = _next_chunk(pieces)
                gathered += data
                await asyncio.sleep(0)
                if is_last:
                    break
        return _Chunk(gathered, is_last)

    @asynccontextmanager
    async def _awaited_place(self) -> AsyncIterator[None]:
        busy = RequestError(503, "Too many large answers are being read; try again shortly")
        if self._waiters >= WAITERS_MAX:
            raise busy
        self._waiters += 1
        try:
            async with asyncio.timeout(WAIT_MAX_S):
                await self._places.acquire()
        except TimeoutError:
            raise busy from None
        finally:
            self._waiters -= 1
        try:
            yield
        finally:
            self._places.release()

    async def _stream(self, request: web.Request, chunk: _Chunk, pieces: Iterator[bytes]) -> web.StreamResponse:
        while not (chunk.data or chunk.is_last):
            chunk = await self._take_turn(request, pieces)
        response = web.StreamResponse(headers=HEADERS)
        packer = compression.begin(response) if compression.is_accepted(request) else None
        await response.prepare(request)
        if request.method == hdrs.METH_HEAD:
            return response
        is_whole, patience_s = False, float(PATIENCE_S)
        try:
            while not is_whole:
                data = packer.pack(chunk.data, is_last=chunk.is_last) if packer else chunk.data
                began_s = time.monotonic()
                async with asyncio.timeout(patience_s):
                    await (response.write_eof if chunk.is_last else response.write)(data)
                patience_s = min(patience_s + len(data) / BYTES_PER_S_MIN - (time.monotonic() - began_s), PATIENCE_S)
                if not (is_whole := chunk.is_last):
                    chunk = await self._take_turn(request, pieces)
        except (TimeoutError, ConnectionError):
            pass
        finally:
            if not is_whole and request.transport is not None:
                request.transport.abort()  # The client must not take a part for the whole.
        return response


READERS = web.AppKey("readers", Readers)


def in_steps(route: Route) -> Callable[[web.Request], Awaitable[web.StreamResponse]]:
    """Make a handler of a generator that returns a document."""

    @wraps(route, assigned=("__name__", "__qualname__"))
    async def handle(request: web.Request) -> web.StreamResponse:
        try:
            return await request.app[READERS].serve(request, route)
        except ConnectionError:
            return web.Response(status=499)  # The client has gone, and will not see this.

    return handle


def _next_chunk(pieces: Iterator[bytes]) -> _Chunk:
    end_s, data = time.perf_counter() + STEP_S, bytearray()
    for piece in pieces:
        data += piece
        if len(data) >= CHUNK_MAX or time.perf_counter() >= end_s:
            return _Chunk(bytes(data), is_last=False)
    return _Chunk(bytes(data), is_last=True)
