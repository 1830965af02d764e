"""Reaching a running scheduler: at the address given, else on this machine, else through the API server."""

import asyncio
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import TypeVar

import msgspec
from yarl import URL

from moorage.kube.client import ApiClient, Call
from moorage.kube.credentials import Credentials, CredentialSource
from moorage.kube.discovery import find_credentials, find_namespace
from moorage.kube.errors import ApiError
from moorage.model.errors import UserError

LOCAL_SERVER = "http://127.0.0.1:9080"
SERVICE = "yunikorn-service:9080"
DEADLINE_S = 60

_Reply = TypeVar("_Reply")


@dataclass(frozen=True, slots=True)
class _Anonymous:
    server: str

    async def load(self, *, rejected: bool = False) -> Credentials:
        return Credentials(self.server)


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
            server = server_url(self.server, "--server")
            return _send(_Anonymous(server), call, reply_type, server)
        tried = []
        if self.kubeconfig is None:  # Whoever names a cluster does not mean some scheduler that runs here.
            try:
                return _send(_Anonymous(LOCAL_SERVER), call, reply_type, LOCAL_SERVER)
            except _NotThereError as error:
                tried.append(str(error))
        try:
            return self._ask_service(call, reply_type)
        except UserError as error:
            raise UserError("; ".join([*tried, str(error)])) from None

    def _ask_service(self, call: Call, reply_type: type[_Reply]) -> _Reply:
        namespace = find_namespace(self.namespace)
        proxied = msgspec.structs.replace(
            call, path=f"/api/v1/namespaces/{namespace}/services/{SERVICE}/proxy{call.path}"
        )
        try:
            return _send(find_credentials(self.kubeconfig), proxied, reply_type, f"the Service {namespace}/{SERVICE}")
        except _NotThereError as error:
            raise UserError(f"{error}; give --server or --scheduler-namespace") from None


def _send(source: CredentialSource, call: Call, reply_type: type[_Reply], where: str) -> _Reply:
    async def exchange() -> bytes:
        async with ApiClient.connect(source) as client:
            return await client.send(call, DEADLINE_S)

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
