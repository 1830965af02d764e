"""A standby's routes. Its own engine knows nothing, so it passes questions about the cluster on to the leader."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

import aiohttp
from aiohttp import web
from aiohttp.typedefs import Handler
from yarl import URL

from moorage.engine.view import SyncState
from moorage.web.access.gate import RELAYED, is_local
from moorage.web.responses import RequestError, errors_as_json, readiness

CONNECT_DEADLINE_S = 2
WRITE_TIME_MAX_S = 30

_OWN = frozenset(("/healthz", "/metrics", "/ws/v1/metrics", "/debug/stack", "/ws/v1/validate-conf"))
_ADDRESS = re.compile(r"(\[[0-9a-fA-F:.]+\]|[\w.-]+):\d{1,5}")
_OF_THE_HOP = frozenset(("connection", "keep-alive", "transfer-encoding", "host", "upgrade", "te", "expect"))


class StandingBy(NamedTuple):
    sync_state: SyncState
    leaders_address: Callable[[], str]
    leaders_key: Callable[[], str]


class Relay:
    def __init__(self, app: web.Application, fingerprint: Callable[[], bytes] | None) -> None:
        """If the port serves TLS, `fingerprint` gives that of the certificate which the leader must show."""
        self.standing_by: StandingBy | None = None
        self._fingerprint = fingerprint
        self._session: aiohttp.ClientSession | None = None
        app.middlewares.insert(0, self._route)
        app.cleanup_ctx.append(self._lifetime)

    async def _lifetime(self, _app: web.Application) -> AsyncIterator[None]:
        timeout = aiohttp.ClientTimeout(total=None, sock_connect=CONNECT_DEADLINE_S)
        async with aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),  # The leader has its own limits, and says so.
            timeout=timeout,
            auto_decompress=False,
            skip_auto_headers=("Accept-Encoding", "Accept", "Content-Type"),
            cookie_jar=aiohttp.DummyCookieJar(),
        ) as self._session:
            yield

    @web.middleware
    async def _route(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if self.standing_by is None or request.path in _OWN:
            return await handler(request)
        if request.path == "/readyz":
            return readiness(self.standing_by.sync_state.unseen)
        return await errors_as_json(request, self._pass_on)

    async def _pass_on(self, request: web.Request) -> web.StreamResponse:
        assert self.standing_by is not None
        address = self.standing_by.leaders_address()
        # Two replicas that each take the other for the leader must not pass a request round.
        if RELAYED in request.headers or not _ADDRESS.fullmatch(address):
            raise RequestError(503, "This replica is a standby, and no leader is ready. Try again shortly.")
        assert self._session is not None
        # The leader judges credentials itself, but cannot see that a caller is local.
        voucher = self.standing_by.leaders_key() if is_local(request) else ""
        scheme = "https" if self._fingerprint else "http"
        try:
            answer = await self._session.request(
                request.method,
                URL(f"{scheme}://{address}{request.rel_url.raw_path_qs}", encoded=True),
                headers=[*_passed_on(request.headers.items()), (RELAYED, voucher or "remote")],
                data=request.content if request.body_exists else None,
                allow_redirects=False,
                ssl=aiohttp.Fingerprint(self._fingerprint()) if self._fingerprint else True,
            )
        except (aiohttp.ClientError, OSError, ValueError):
            raise RequestError(
                503, f"This replica is a standby, and the leader at {address} does not answer."
            ) from None
        async with answer:
            return await _copy(answer, request)


async def _copy(answer: aiohttp.ClientResponse, request: web.Request) -> web.StreamResponse:
    response = web.StreamResponse(status=answer.status, headers=_passed_on(answer.headers.items()))
    with suppress(aiohttp.ClientError, OSError):
        await response.prepare(request)
        async for chunk in _while_wanted(answer, request):
            async with asyncio.timeout(WRITE_TIME_MAX_S):
                await response.write(chunk)
        return response
    if request.transport is not None:
        request.transport.abort()  # An answer that was cut short must not look whole.
    return response


async def _while_wanted(answer: aiohttp.ClientResponse, request: web.Request) -> AsyncIterator[bytes]:
    """A quiet stream would otherwise keep its place at the leader long after its client has gone."""
    while request.transport is not None and not request.transport.is_closing():
        try:
            chunk = await asyncio.wait_for(answer.content.readany(), 1)
        except TimeoutError:
            continue
        if not chunk:
            return
        yield chunk


def _passed_on(headers: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    return [(name, value) for name, value in headers if name.lower() not in _OF_THE_HOP]
