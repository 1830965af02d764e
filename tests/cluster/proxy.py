"""A TLS proxy between the scheduler and the API server, for staging what networks and servers do on a bad day.

A fault picks its requests as `Call.matches` does, and lasts for `times` requests or until it is ended:

    with proxy.refuse("create pods/binding", 500, where=lambda call: call.json["target"]["name"] == "n1") as fault:
        eventually(lambda: fault.hits)
"""

import asyncio
import json
import math
import ssl
import threading
from dataclasses import dataclass, field
from http import HTTPStatus

import aiohttp
from aiohttp import web

from moorage.sandbox.workspace import LOOPBACK
from tests.cluster.calls import Call

BINDING = "create pods/binding"

_TICK_S = 0.01
_REQUEST_HEADERS = ("Accept", "Authorization", "Content-Type", "User-Agent")
_REPLY_HEADERS = ("Content-Type", "Retry-After")


@dataclass
class Fault:
    pattern: str
    name: str | None = None
    where: object = None
    times: float = math.inf
    hits: int = 0  # Requests that it has caught.
    statuses: list = field(default_factory=list)  # What the API server said to those that were forwarded.
    ended: bool = False

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.end()

    def end(self):
        self.ended = True

    def catches(self, call):
        caught = not self.ended and self.hits < self.times and call.matches(self.pattern, self.name, self.where)
        self.hits += caught
        return caught


@dataclass
class _Exchange:
    """One request, with all that is needed to forward it after its client has gone."""

    request: web.BaseRequest
    transport: asyncio.Transport
    headers: list
    call: Call


class Proxy:
    def __init__(self, plane):
        self.calls = []
        self._plane = plane
        self._faults = []  # Each with the coroutine function that handles a request which it catches.
        self._lags = {}  # By resource.
        self._expiries = {}  # By resource: the reply to its watches, until it is listed again.
        self._connections = {}  # Each transport, and the latest call on it.
        self._silent = set()
        self._rewrites, self._redirects = [], {}
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="proxy", daemon=True)

    def __enter__(self):
        self._thread.start()
        self._run(self._open())
        return self

    def __exit__(self, *_):
        self._run(self._close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def seen(self, pattern, **which):
        """The requests so far that match."""
        return [call for call in self.calls if call.matches(pattern, **which)]

    def count(self, pattern, **which):
        return len(self.seen(pattern, **which))

    def refuse(self, pattern, status, *, retry_after_s=None, **which):
        """Answer with an error. The API server never hears of the request."""

        async def handle(exchange, fault):
            headers = {} if retry_after_s is None else {"Retry-After": str(retry_after_s)}
            return web.json_response(_failure(status), status=status, headers=headers)

        return self._add(Fault(pattern, **which), handle)

    def hold(self, pattern, **which):
        """Keep requests back until the fault is ended. They are then forwarded, even if their client has gone."""

        async def handle(exchange, fault):
            await _while(lambda: not fault.ended)
            return await self._forward(exchange, fault)

        return self._add(Fault(pattern, **which), handle)

    def lose_reply(self, pattern, *, status=None, **which):
        """Let the API server act, then break the connection, or answer with `status` as a gateway would."""

        async def handle(exchange, fault):
            await self._forward(exchange, fault)
            return web.json_response(_failure(status), status=status) if status else _hang_up(exchange.transport)

        return self._add(Fault(pattern, **which), handle)

    def rewrite(self, old, new):
        """Replace these bytes in every answer, to stand in for a newer server."""
        self._rewrites.append((old, new))

    def redirect(self, api_version, stand_in):
        """Serve an API that the server lacks from another."""
        self._redirects[f"/apis/{api_version}/"] = f"/apis/{stand_in}/"

    def lag(self, resource):
        """Keep back what the watches on `resource` carry, and deliver it when the fault is ended."""
        self._lags[resource] = Fault(f"watch {resource}")
        return self._lags[resource]

    def cut(self, resource):
        """Break the watches on `resource`."""
        self._run(self._cut(resource))

    def expire(self, resource, *, in_stream=True):
        """Break the watches on `resource`, lose what lagged, and answer 410 until it is listed again.

        An API server can say so in two ways: as an ERROR event in the stream, or as the status of the reply.
        """
        gone = _failure(HTTPStatus.GONE) | {"reason": "Expired"}
        self._expiries[resource] = (200, {"type": "ERROR", "object": gone}) if in_stream else (410, gone)
        self.cut(resource)
        self._lags.pop(resource, None)

    def go_silent(self):
        """Pass nothing more on the connections used so far, yet keep them open. New ones work."""
        self._silent.update(list(self._connections))

    def _add(self, fault, handle):
        self._faults.append((fault, handle))
        return fault

    def _run(self, coroutine):
        asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _open(self):
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._plane.certificate.configure_cert(tls)
        self._plane.authority.configure_trust(tls)
        tls.verify_mode = ssl.CERT_OPTIONAL
        connector = aiohttp.TCPConnector(ssl=self._plane.tls, limit=0)
        self._upstream = aiohttp.ClientSession(self._plane.url, connector=connector, timeout=aiohttp.ClientTimeout())
        self._server = await self._loop.create_server(web.Server(self._handle), LOOPBACK, 0, ssl=tls)
        self.url = f"https://{LOOPBACK}:{self._server.sockets[0].getsockname()[1]}"

    async def _close(self):
        self._server.close()
        for transport in self._connections:
            transport.abort()
        handlers = asyncio.all_tasks() - {asyncio.current_task()}
        for handler in handlers:
            handler.cancel()
        await asyncio.gather(*handlers, return_exceptions=True)
        await self._upstream.close()

    async def _cut(self, resource):
        for transport, call in self._connections.items():
            if call.matches(f"watch {resource}"):
                transport.abort()

    async def _handle(self, request):
        transport = request.transport
        try:
            headers = self._upstream_headers(request)
            call = Call.parse(request.method, request.path, dict(request.query), await request.content.read())
            await _while(lambda: transport in self._silent)
            self._connections[transport] = call
            self.calls.append(call)
            reply = await self._answer(_Exchange(request, transport, headers, call))
            await _while(lambda: transport in self._silent)
        except (aiohttp.ClientError, ConnectionError):
            return _hang_up(transport)
        return reply

    async def _answer(self, exchange):
        call = exchange.call
        for fault, handle in self._faults:
            if fault.catches(call):
                return await handle(exchange, fault)
        if call.verb == "list":
            self._expiries.pop(call.resource, None)
        if call.verb == "watch" and call.resource in self._expiries:
            status, body = self._expiries[call.resource]
            return web.json_response(text=json.dumps(body) + "\n", status=status)
        return await self._forward(exchange)

    async def _forward(self, exchange, fault=None):
        request, call = exchange.request, exchange.call
        url = request.rel_url
        for old, new in self._redirects.items():
            url = url.with_path(url.path.replace(old, new), keep_query=True)
        async with self._upstream.request(request.method, url, data=call.body, headers=exchange.headers) as reply:
            if fault:
                fault.statuses.append(reply.status)
            headers = {name: reply.headers[name] for name in _REPLY_HEADERS if name in reply.headers}
            if call.verb == "watch" and reply.ok:
                return await self._stream(exchange, reply.content, headers)
            return web.Response(status=reply.status, headers=headers, body=self._rewritten(await reply.read()))

    async def _stream(self, exchange, content, headers):
        stream = web.StreamResponse(headers=headers)
        await stream.prepare(exchange.request)
        async for chunk in content if self._rewrites else content.iter_any():  # Whole lines, or whatever comes.
            await _while(lambda: exchange.transport in self._silent or self._is_lagging(exchange.call.resource))
            await stream.write(self._rewritten(chunk))
        return stream

    def _rewritten(self, body):
        for old, new in self._rewrites:
            body = body.replace(old, new)
        return body

    def _is_lagging(self, resource):
        lag = self._lags.get(resource)
        return lag is not None and not lag.ended

    def _upstream_headers(self, request):
        headers = [(name, request.headers[name]) for name in _REQUEST_HEADERS if name in request.headers]
        if certificate := request.get_extra_info("peercert"):
            # A client's certificate cannot be passed on, so the administrator stands in for its subject.
            subject = dict(attribute for (attribute,) in certificate["subject"])
            headers += [
                ("Authorization", f"Bearer {self._plane.admin_token}"),
                ("Impersonate-User", subject["commonName"]),
                ("Impersonate-Group", subject["organizationName"]),
            ]
        return [*headers, ("Accept-Encoding", "identity")]


async def _while(condition):
    # Polled, because tests change faults from another thread.
    while condition():  # noqa: ASYNC110
        await asyncio.sleep(_TICK_S)


def _hang_up(transport):
    if transport:
        transport.abort()
    return web.Response()


def _failure(status):
    return {
        "apiVersion": "v1",
        "kind": "Status",
        "status": "Failure",
        "code": status,
        "reason": HTTPStatus(status).phrase.replace(" ", ""),
        "message": "staged by the test's proxy",
    }
