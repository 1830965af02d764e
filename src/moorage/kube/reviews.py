"""Asking the API server where a caller of the scheduler's HTTP port may list pods."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from http import HTTPStatus

import msgspec
from msgspec import Struct

from moorage.kube import tickets
from moorage.kube.client import ApiClient
from moorage.kube.credentials import Credentials, bearer
from moorage.kube.decoding import unwrap
from moorage.kube.errors import ApiError
from moorage.kube.http import Call

EVERYWHERE = ""

_AUTHORIZATION = "/apis/authorization.k8s.io/v1"

MayListPods = Callable[[str], Awaitable[bool]]  # In a namespace, or `EVERYWHERE`.


@dataclass(frozen=True, slots=True)
class Token:
    text: str = field(repr=False)


@dataclass(frozen=True, slots=True)
class Ticket:
    text: str = field(repr=False)


class UnauthenticatedError(Exception):
    """The credential proves nothing. The message is for the caller."""


class _Status(Struct):
    allowed: bool = False


class _Review(Struct):
    status: _Status


@dataclass(frozen=True, slots=True)
class _Fixed:
    credentials: Credentials

    async def load(self, *, rejected: bool = False) -> Credentials:
        return self.credentials


class Reviews:
    """Its methods raise `UnauthenticatedError`, or `ApiError` if the API server gives no verdict."""

    def __init__(self, client: ApiClient, namespace: str) -> None:
        self._client, self._namespace = client, namespace

    async def holder_of(self, ticket: Ticket) -> tickets.User:
        try:
            holder = await tickets.holder_of(self._client, self._namespace, ticket.text)
        except tickets.UnguardedError:
            raise UnauthenticatedError(
                "Tickets are refused, because the chart's admission policy for them is not in force."
            ) from None
        if holder is None:
            raise UnauthenticatedError("The ticket is not valid in this cluster, or has expired.")
        return holder

    @asynccontextmanager
    async def about(self, caller: Token | tickets.User) -> AsyncIterator[MayListPods]:
        if isinstance(caller, tickets.User):
            subject = {"user": caller.username, "uid": caller.uid, "groups": caller.groups, "extra": caller.extra}
            yield partial(_review, self._client, "subjectaccessreviews", subject)
            return
        async with ApiClient.connect(_Fixed(self._credentials_with(caller))) as client:
            yield partial(_review_self, client)

    def _credentials_with(self, token: Token) -> Credentials:
        """Asking with the caller's own token takes no right of the scheduler's, so YuniKorn's roles are enough."""
        own = self._client.credentials
        if not own.server.startswith("https:"):  # That is `kubectl proxy` or its like, which adds its own identity.
            raise UnauthenticatedError("Tokens are refused, because the scheduler reaches Kubernetes without TLS.")
        # The API server prefers a certificate to a token, and would take every caller for the scheduler.
        return Credentials(own.server, replace(own.tls, client_pem=b""), bearer(token.text), own.proxy)


async def _review_self(client: ApiClient, namespace: str) -> bool:
    try:
        return await _review(client, "selfsubjectaccessreviews", {}, namespace)
    except ApiError as error:
        if error.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            raise UnauthenticatedError("Kubernetes does not accept the token.") from None
        raise


async def _review(client: ApiClient, resource: str, subject: Mapping[str, object], namespace: str) -> bool:
    spec = {**subject, "resourceAttributes": {"verb": "list", "resource": "pods", "namespace": namespace}}
    call = Call("POST", f"{_AUTHORIZATION}/{resource}", msgspec.json.encode({"spec": spec}))
    return unwrap(await client.send(call, tickets.DEADLINE_S), _Review).status.allowed
