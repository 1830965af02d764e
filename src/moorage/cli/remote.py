"""Reaching a running scheduler: at the address given, else on this machine, else through the API server."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlencode

import msgspec
from yarl import URL

from moorage.kube import tickets
from moorage.kube.client import ApiClient
from moorage.kube.credentials import Credentials, CredentialSource
from moorage.kube.discovery import find_credentials, find_namespace
from moorage.kube.errors import ApiError
from moorage.kube.http import Call
from moorage.model.errors import UserError
from moorage.model.meta import Wire

USUAL_PORT = 9080
LOCAL_SERVER = f"http://127.0.0.1:{USUAL_PORT}"
SERVICE = "yunikorn-service"
PORT_NAME = "yunikorn-core"  # What the chart calls the Service's port for the REST API, whatever its number.
DEADLINE_S = 60

_Reply = TypeVar("_Reply")


@dataclass(frozen=True, slots=True)
class _Anonymous:
    server: str

    async def load(self, *, rejected: bool = False) -> Credentials:
        return Credentials(self.server)


class _Port(Wire, frozen=True):
    port: int
    name: str = ""
    target_port: int | str = ""
    app_protocol: str = ""


class _ServiceSpec(Wire, frozen=True):
    ports: tuple[_Port, ...] = ()


class _Service(Wire, frozen=True):
    spec: _ServiceSpec


class _NotThereError(UserError):
    """Nothing answered, or nothing that knows the route."""


class _UnauthorizedError(UserError):
    """The answer was 401."""


@dataclass(slots=True)
class Remote:
    """The user's credentials go to the API server alone. A scheduler that asks who is calling gets a ticket."""

    server: str | None
    kubeconfig: Path | None
    namespace: str | None  # The scheduler's own.
    _ticket: str = field(default="", init=False, repr=False)  # A watch uses it until it expires.

    def ask(self, call: Call, reply_type: type[_Reply]) -> _Reply:
        """Raises `UserError`."""
        if self.server is not None:
            return self._with_ticket(partial(_ask_directly, server_url(self.server, "--server")), call, reply_type)
        tried = []
        if self.kubeconfig is None:  # Whoever names a cluster does not mean some scheduler that runs here.
            try:
                return _ask_directly(LOCAL_SERVER, call, reply_type)
            except _NotThereError as error:
                tried.append(str(error))
        try:
            return self._with_ticket(self._ask_service, call, reply_type)
        except UserError as error:
            raise UserError("; ".join([*tried, str(error)])) from None

    def _with_ticket(self, ask: Callable[[Call, type[_Reply]], _Reply], call: Call, reply_type: type[_Reply]) -> _Reply:
        def attempt() -> _Reply:
            headers = ((tickets.HEADER, self._ticket),) if self._ticket else ()
            return ask(msgspec.structs.replace(call, headers=headers), reply_type)

        try:
            return attempt()
        except _UnauthorizedError:
            self._ticket = asyncio.run(self._new_ticket())
        return attempt()

    async def _new_ticket(self) -> str:
        namespace = find_namespace(self.namespace)
        try:
            async with ApiClient.connect(find_credentials(self.kubeconfig)) as client:
                return await tickets.request_ticket(client, namespace)
        except UserError as error:
            raise UserError(f"the scheduler asks who you are, which takes a kubeconfig: {error}") from None
        except ApiError as error:
            if error.status == HTTPStatus.UNAUTHORIZED:
                raise UserError(f"the cluster does not accept your credentials ({error}); sign in again") from None
            raise UserError(
                f"the scheduler asks who you are, and the cluster gives you no ticket to show it ({error}); "
                f"{_ways_in(namespace)}"
            ) from None

    def _ask_service(self, call: Call, reply_type: type[_Reply]) -> _Reply:
        namespace = find_namespace(self.namespace)
        services = f"/api/v1/namespaces/{namespace}/services"

        async def through_proxy(client: ApiClient) -> bytes:
            path = f"{services}/{await _proxy_name(client, services)}/proxy{call.path}"
            try:
                return await client.send(msgspec.structs.replace(call, path=path), DEADLINE_S)
            except ApiError as error:
                if error.status == HTTPStatus.FORBIDDEN and "services/proxy" in str(error):
                    raise UserError(f"you may not reach the scheduler ({error}); {_ways_in(namespace)}") from None
                raise

        try:
            return _ask(
                find_credentials(self.kubeconfig), through_proxy, reply_type, f"the Service {namespace}/{SERVICE}"
            )
        except _NotThereError as error:
            raise UserError(f"{error}; give --server or --scheduler-namespace") from None


def _ways_in(namespace: str) -> str:
    return (
        "ask to be among the chart's http.readers, "
        f"or run `kubectl -n {namespace} port-forward service/{SERVICE} {USUAL_PORT}` and leave out --kubeconfig"
    )


async def _proxy_name(client: ApiClient, services: str) -> str:
    """The Service with its scheme and port, as the API server's proxy wants them."""
    try:
        body = await client.send(Call("GET", f"{services}/{SERVICE}"), DEADLINE_S)
    except ApiError as error:
        if error.status != HTTPStatus.FORBIDDEN:
            raise
        return f"{SERVICE}:{PORT_NAME}"  # The right to use the proxy does not include reading the Service.
    ports = msgspec.json.decode(body, type=_Service).spec.ports
    likeliest = min(ports, key=lambda port: (port.name != PORT_NAME, port.target_port != USUAL_PORT), default=None)
    if likeliest is None:
        return f"{SERVICE}:{PORT_NAME}"
    return f"{'https:' if likeliest.app_protocol == 'https' else ''}{SERVICE}:{likeliest.port}"


def _ask_directly(server: str, call: Call, reply_type: type[_Reply]) -> _Reply:
    return _ask(_Anonymous(server), lambda client: client.send(call, DEADLINE_S), reply_type, server)


def _ask(
    source: CredentialSource, send: Callable[[ApiClient], Awaitable[bytes]], reply_type: type[_Reply], where: str
) -> _Reply:
    async def exchange() -> bytes:
        async with ApiClient.connect(source) as client:
            return await send(client)

    try:
        return msgspec.json.decode(asyncio.run(exchange()), type=reply_type)
    except ApiError as error:
        if error.status in (0, HTTPStatus.NOT_FOUND):
            raise _NotThereError(f"found no Moorage at {where} ({error})") from None
        failure = _UnauthorizedError if error.status == HTTPStatus.UNAUTHORIZED else UserError
        raise failure(f"{where} answered {error}") from None
    except msgspec.DecodeError:
        raise _NotThereError(f"what answers at {where} is not this version of Moorage") from None


def server_url(text: str, flag: str) -> str:
    try:
        url = URL(text if "://" in text else f"http://{text}")
        if url.scheme in ("http", "https") and url.host and url.port and not (url.query or url.user):
            return str(url).rstrip("/")
    except ValueError:
        pass
    raise UserError(f"{flag} is not a URL such as {LOCAL_SERVER}")


def question(path: str, query: Mapping[str, str | list[str]], body: bytes | None = None) -> Call:
    """A value that is empty is left out."""
    given = urlencode({name: value for name, value in query.items() if value}, doseq=True, errors="replace")
    return Call("GET" if body is None else "POST", f"{path}?{given}", body)
