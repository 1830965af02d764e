"""A small HTTP/1.1 client for the scheduler's writes: one request at a time on each of some kept-alive connections.

It is written by hand because it is seven times cheaper than aiohttp's client: 20 microseconds of CPU for a write,
against 150. Every pod takes two writes, so aiohttp would cost more than the engine does. A request here is a string
template, and llhttp parses the answer. All other requests, and any that must pass a proxy, go through aiohttp.
"""

import asyncio
import re
import ssl
from http import HTTPStatus
from typing import NamedTuple, cast

from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser
from yarl import URL

from moorage.engine.events import Outcome
from moorage.kube.credentials import Credentials
from moorage.kube.errors import ApiError, unanswered, unconnected
from moorage.kube.http import CONNECT_DEADLINE_S, Call, headers_for, keep_alive, with_timeout

IDLE_MAX_S = 15  # Load balancers drop idle connections without a word, and a write that meets that is in doubt.
ANSWER_MAX_BYTES = 32 * 2**20
_PATH = re.compile("/[!-~]*")  # A space or a line break would end the request, and could begin another.


class Answer(NamedTuple):
    status: int
    body: bytes
    retry_after: str


class WriteClient:
    """For one set of credentials."""

    def __init__(self, credentials: Credentials, tls: ssl.SSLContext) -> None:
        self._url = url = URL(credentials.server, encoded=True)
        self._prefix = url.raw_path.rstrip("/")
        headers = {"Host": url.host_port_subcomponent} | headers_for(credentials)
        self._headers = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        self._tls = tls if url.scheme == "https" else None
        self._server_name = (credentials.tls.server_name or url.raw_host) if self._tls else None
        self._idle: dict[_Connection, float] = {}  # Each with the time of its last answer.
        self._is_closed = False

    @staticmethod
    def can_carry(credentials: Credentials) -> bool:
        return credentials.proxy is None and URL(credentials.server, encoded=True).raw_user is None

    async def send(self, call: Call, deadline_s: float) -> Answer:
        """Raises `ApiError` if there is none. Nothing is ever sent twice."""
        if not _PATH.fullmatch(call.path):
            raise ApiError(f"{call.path[:200]!r} is not a path", Outcome.REFUSED)
        loop, body = asyncio.get_running_loop(), call.body or b""
        started_s = loop.time()
        connection = self._take_idle(started_s) or await self._connect(min(deadline_s, CONNECT_DEADLINE_S))
        if (left_s := started_s + deadline_s - loop.time()) <= 0:  # The process was paused while it connected.
            connection.close()
            raise unconnected(TimeoutError(), "")
        head = (
            f"{call.method} {self._prefix}{with_timeout(call.path, left_s)} HTTP/1.1\r\n{self._headers}"
            f"Content-Type: {call.content_type}\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        timer = loop.call_later(left_s, connection.fail, TimeoutError())
        try:
            return await connection.ask(head.encode() + body)
        finally:
            timer.cancel()
            if connection.is_reusable and not self._is_closed:
                self._idle[connection] = loop.time()
            else:
                connection.close()

    def close(self) -> None:
        """The requests that are in flight go on."""
        self._is_closed = True
        while self._idle:
            self._idle.popitem()[0].close()

    def _take_idle(self, now_s: float) -> "_Connection | None":
        while self._idle:
            connection, since_s = self._idle.popitem()
            if connection.is_reusable and now_s - since_s < IDLE_MAX_S:
                return connection
            connection.close()
        return None

    async def _connect(self, deadline_s: float) -> "_Connection":
        host, port = self._url.raw_host or "", self._url.port or 0
        try:
            async with asyncio.timeout(deadline_s):
                _, connection = await asyncio.get_running_loop().create_connection(
                    _Connection, host, port, ssl=self._tls, server_hostname=self._server_name
                )
        except OSError as error:
            raise unconnected(error, host) from None
        if not connection.is_reusable:
            raise unconnected(ConnectionError(), host)
        return connection


class _Connection(asyncio.Protocol):
    """The `on_` methods are the parser's callbacks."""

    def __init__(self) -> None:
        self._is_free = False
        self._parser = HttpResponseParser(self)
        self._answer: asyncio.Future[Answer] | None = None
        self._body, self._retry_after = bytearray(), b""

    @property
    def is_reusable(self) -> bool:
        return self._is_free and not self._transport.is_closing()

    def ask(self, request: bytes) -> asyncio.Future[Answer]:
        self._is_free, self._answer = False, asyncio.get_running_loop().create_future()
        self._transport.write(request)
        return self._answer

    def fail(self, cause: Exception) -> None:
        self._is_free = False
        if self._answer is not None and not self._answer.done():
            self._answer.set_exception(unanswered(cause))

    def close(self) -> None:
        self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport, self._is_free = cast("asyncio.Transport", transport), True
        if (connected := transport.get_extra_info("socket")) is not None:
            keep_alive(connected)

    def connection_lost(self, exc: Exception | None) -> None:
        self.fail(ConnectionError())

    def eof_received(self) -> None:
        self.fail(ConnectionError())

    def data_received(self, data: bytes) -> None:
        if self._answer is None or self._answer.done() or len(self._body) > ANSWER_MAX_BYTES:
            self.fail(ConnectionError())  # Such as the 408 with which a load balancer ends an idle connection.
            self.close()
            return
        try:
            self._parser.feed_data(data)
        except (HttpParserError, HttpParserUpgrade) as error:
            self.fail(error)

    def on_message_begin(self) -> None:
        self._is_free, self._body, self._retry_after = False, bytearray(), b""

    def on_header(self, name: bytes, value: bytes) -> None:
        if name.lower() == b"retry-after":
            self._retry_after = value

    def on_body(self, chunk: bytes) -> None:
        self._body += chunk

    def on_message_complete(self) -> None:
        status = self._parser.get_status_code()
        if status >= HTTPStatus.OK and self._answer is not None and not self._answer.done():
            self._is_free = self._parser.should_keep_alive()
            self._answer.set_result(Answer(status, bytes(self._body), self._retry_after.decode("ascii", "replace")))
