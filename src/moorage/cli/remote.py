"""Reaching a running scheduler: at the address given, else on this machine, else through the API server."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import TypeVar

import msgspec
from yarl import URL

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


class _ServiceSpec(Wire, frozen=True):
    ports: tuple[_Port, ...] = ()


class _Service(Wire, frozen=True):
    spec: _ServiceSpec


class _NotThereError(UserError):
    """Nothing answered, or nothing that knows the route."""


@dataclass(frozen=True, slots=True)
class Remote:
    server: str | None
    kubeconfig: Path | None
    namespace: str | None  # The scheduler's own.

    def ask(self, call: Call, reply_type: type[_Reply]) -> _Reply:
        """Raises `UserError`."""
        if self.server is not None:
            return _ask_directly(server_url(self.server, "--server"), call, reply_type)
        tried = []
        if self.kubeconfig is None:  # Whoever names a cluster does not mean some scheduler that runs here.
            try:
                return _ask_directly(LOCAL_SERVER, call, reply_type)
            except _NotThereError as error:
                tried.append(str(error))
        try:
            return self._ask_service(call, reply_type)
        except UserError as error:
            raise UserError("; ".join([*tried, str(error)])) from None

    def _ask_service(self, call: Call, reply_type: type[_Reply]) -> _Reply:
        namespace = find_namespace(self.namespace)
        service = f"/api/v1/namespaces/{namespace}/services/{SERVICE}"

        async def through_proxy(client: ApiClient) -> bytes:
            path = f"{service}:{await _port_of(client, service)}/proxy{call.path}"
            return await client.send(msgspec.structs.replace(call, path=path), DEADLINE_S)

        try:
            return _ask(
                find_credentials(self.kubeconfig), through_proxy, reply_type, f"the Service {namespace}/{SERVICE}"
            )
        except _NotThereError as error:
            raise UserError(f"{error}; give --server or --scheduler-namespace") from None


async def _port_of(client: ApiClient, service: str) -> int | str:
    try:
        ports = msgspec.json.decode(await client.send(Call("GET", service), DEADLINE_S), type=_Service).spec.ports
    except ApiError as error:
        if error.status != HTTPStatus.FORBIDDEN:
            raise
        return PORT_NAME  # The right to use the proxy does not include reading the Service.
    likeliest = min(ports, key=lambda port: (port.name != PORT_NAME, port.target_port != USUAL_PORT), default=None)
    return likeliest.port if likeliest else PORT_NAME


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
        raise UserError(f"{where} answered {error}") from None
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
