"""HTTP to one API server: connections, deadlines and credentials that stay fresh. Retrying is left to callers."""

import asyncio
import socket
from collections.abc import AsyncIterable, AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from http import HTTPStatus
from typing import Literal, NoReturn, Self

import aiohttp
import structlog
from aiohttp.http import HttpProcessingError
from msgspec import Struct
from yarl import URL

from moorage.kube.credentials import Credentials, CredentialSource
from moorage.kube.errors import ApiError, unanswered
from moorage.kube.traffic import UNANSWERED, Traffic
from moorage.kube.waiting import Wakeup, backoff_s
from moorage.model.errors import UserError

RELOAD_EVERY_S = 60
CONNECT_DEADLINE_S = 5
_KEEP_ALIVE = {"TCP_KEEPIDLE": 15, "TCP_KEEPINTVL": 5, "TCP_KEEPCNT": 3}  # A peer that vanished is missed in 30 s.

log = structlog.get_logger("shim.client")


class Call(Struct, frozen=True, gc=False):
    # aiohttp sends a PUT or DELETE again if its connection breaks, and the second answer would hide the first's fate.
    # So a PUT must carry a resourceVersion, and its caller must take a conflict to mean "read it again".
    method: Literal["GET", "POST", "PUT", "PATCH", "DELETE"]
    path: str  # With its query, already escaped.
    body: bytes | None = None
    content_type: str = "application/json"


class ApiClient:
    def __init__(self, source: CredentialSource, credentials: Credentials) -> None:
        self.traffic = Traffic()
        self._source = source
        self._credentials = credentials
        self._tls = credentials.tls.context()
        self._rejected = False
        self._reload = Wakeup()
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, socket_factory=_keep_alive_socket),
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    @classmethod
    @asynccontextmanager
    async def connect(cls, source: CredentialSource) -> AsyncIterator[Self]:
        client = cls(source, await source.load())
        async with client._session:
            yield client

    @property
    def server(self) -> str:
        return self._credentials.server

    async def send(self, call: Call, deadline_s: float) -> bytes:
        """The body of a successful answer. Raises `ApiError` for anything else."""
        with self._noticing_failure():
            async with await self._open(call, deadline_s, call.method) as response:
                return await response.read()

    @asynccontextmanager
    async def stream(self, path: str, deadline_s: float) -> AsyncIterator[AsyncIterable[bytes]]:
        """Like `send`, for an answer that arrives in chunks over time."""
        with self._noticing_failure():
            async with await self._open(Call("GET", path), deadline_s, "WATCH") as response:
                yield response.content.iter_any()

    async def keep_credentials_fresh(self, every_s: float = RELOAD_EVERY_S) -> NoReturn:
        """Reload on a timer and after a 401. Only this task does so, however many requests are rejected at once."""
        rejections, last_problem = 0, ""
        while True:
            await self._reload.wait(every_s)
            rejections = rejections + 1 if self._rejected else 0
            try:
                self._adopt(await self._source.load(rejected=self._rejected))
                last_problem = ""
            except UserError as problem:
                if str(problem) != last_problem:
                    log.warning("cannot reload the credentials, so the old ones stay in use", cause=str(problem))
                last_problem = str(problem)
            if rejections:
                await asyncio.sleep(backoff_s(rejections))

    def _adopt(self, credentials: Credentials) -> None:
        if credentials.server != self.server:
            raise UserError(f"the server is now {credentials.server}; restart Moorage to move there")
        if credentials.tls != self._credentials.tls:
            self._tls = credentials.tls.context()
        if credentials != self._credentials:
            log.info("reloaded the credentials")
        self._credentials, self._rejected = credentials, False

    async def _open(self, call: Call, deadline_s: float, counted_as: str) -> aiohttp.ClientResponse:
        credentials = self._credentials
        headers = {"User-Agent": "moorage", "Accept": "application/json", "Content-Type": call.content_type}
        if credentials.authorization:
            headers["Authorization"] = credentials.authorization
        request = self._session.request(
            call.method,
            URL(credentials.server + call.path, encoded=True),
            data=call.body,
            headers=headers,
            allow_redirects=False,
            timeout=aiohttp.ClientTimeout(total=deadline_s, connect=CONNECT_DEADLINE_S),
            ssl=self._tls,
            server_hostname=credentials.tls.server_name,
            proxy=credentials.proxy,
        )
        try:
            response = await request
        except Exception:
            self.traffic.statuses[counted_as, UNANSWERED] += 1
            raise
        self.traffic.statuses[counted_as, response.status] += 1
        if response.status < HTTPStatus.MULTIPLE_CHOICES:
            return response
        if response.status == HTTPStatus.UNAUTHORIZED and credentials is self._credentials:
            self._rejected = True
            self._reload.set()
        async with response:
            raise ApiError.answered(await response.read(), response.status, response.headers.get("Retry-After", ""))

    @contextmanager
    def _noticing_failure(self) -> Iterator[None]:
        tls = self._tls
        try:
            yield
        except (aiohttp.ClientError, HttpProcessingError, OSError) as error:
            # When one connection goes silent, the idle ones of its age probably have too. aiohttp pools connections
            # by TLS context, so a new context leaves those to expire, and breaks no request that is in flight.
            if isinstance(error, TimeoutError) and tls is self._tls:
                self._tls = self._credentials.tls.context()
            raise unanswered(error) from None


def _keep_alive_socket(address: aiohttp.AddrInfoType) -> socket.socket:
    family, kind, protocol, _, _ = address
    connection = socket.socket(family, kind, protocol)
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for option, value in _KEEP_ALIVE.items():
        if hasattr(socket, option):
            connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), value)
    return connection
