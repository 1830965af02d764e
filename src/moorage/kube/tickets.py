"""Tickets: how a user proves who they are to the scheduler without handing it a cluster credential.

A ticket is a short-lived token of a service account that has no rights. Its audiences spell out the user who asked
for it, and the chart's admission policy refuses any that do not. The API server is not among those audiences, so it
signs a ticket but never accepts one.
"""

import base64
from collections import defaultdict
from collections.abc import Iterable
from http import HTTPStatus
from typing import Self

import msgspec
from msgspec import Struct

from moorage.kube.client import ApiClient
from moorage.kube.decoding import unwrap
from moorage.kube.errors import ApiError
from moorage.kube.http import Call

HEADER = "X-Moorage-Ticket"  # The API server's proxy drops Authorization, and passes this on.
ACCOUNT = "moorage-ticket"
LIFETIME_S = 600  # The shortest that Kubernetes issues.
DEADLINE_S = 10

_AUTHENTICATION = "/apis/authentication.k8s.io/v1"


class User(Struct, frozen=True):
    username: str = ""
    uid: str = ""
    groups: tuple[str, ...] = ()
    extra: dict[str, list[str]] = {}

    @property
    def audiences(self) -> tuple[str, ...]:
        groups = (f"moorage/group={group}" for group in self.groups)
        extras = (f"moorage/extra={key}={value}" for key in sorted(self.extra) for value in self.extra[key])
        return f"moorage/user={self.username}", f"moorage/uid={self.uid}", *groups, *extras

    @classmethod
    def named_by(cls, audiences: Iterable[str]) -> Self:
        values, extra = defaultdict[str, list[str]](list), defaultdict[str, list[str]](list)
        for audience in audiences:
            name, _, value = audience.partition("=")
            values[name].append(value)
        for each in values["moorage/extra"]:
            key, _, value = each.partition("=")
            extra[key].append(value)
        username, uid = (next(iter(values[name]), "") for name in ("moorage/user", "moorage/uid"))
        return cls(username, uid, tuple(values["moorage/group"]), dict(extra))


class _Status(Struct, rename="camel"):
    """Of any of the three requests."""

    user_info: User = msgspec.field(default_factory=User)
    token: str = ""
    authenticated: bool = False
    user: User = msgspec.field(default_factory=User)
    audiences: tuple[str, ...] = ()


class _Reply(Struct):
    status: _Status


class _Claims(Struct):
    aud: tuple[str, ...]
    iat: int
    exp: int


class UnguardedError(Exception):
    """Nothing stops a user from asking for a ticket in another's name."""


async def request_ticket(client: ApiClient, namespace: str) -> str:
    """For the client's own user. Raises `ApiError`."""
    user = (await _post(client, f"{_AUTHENTICATION}/selfsubjectreviews", {})).user_info
    return await _issue(client, namespace, user)


async def holder_of(client: ApiClient, namespace: str, ticket: str) -> User | None:
    """None if it is no valid ticket. Raises `ApiError` or `UnguardedError`."""
    try:
        claims = msgspec.json.decode(base64.urlsafe_b64decode(ticket.split(".")[1] + "=="), type=_Claims)
    except (IndexError, ValueError, RecursionError):
        return None
    review = {"spec": {"token": ticket, "audiences": claims.aud}}
    status = await _post(client, f"{_AUTHENTICATION}/tokenreviews", review)
    holder = User.named_by(status.audiences)
    is_ours = status.authenticated and status.user.username == f"system:serviceaccount:{namespace}:{ACCOUNT}"
    # One that was issued while the policy was missing could otherwise last for years.
    if not (is_ours and holder.username and claims.exp - claims.iat <= LIFETIME_S):
        return None
    await _ensure_guarded(client, namespace)
    return holder


async def _ensure_guarded(client: ApiClient, namespace: str) -> None:
    """Kubernetes ignores a policy that is missing or unbound, so the only proof is to be refused by it."""
    try:
        await _issue(client, namespace, User("moorage:policy-check"))
    except ApiError as error:
        if error.status != HTTPStatus.UNPROCESSABLE_ENTITY:
            raise
    else:
        raise UnguardedError


async def _issue(client: ApiClient, namespace: str, user: User) -> str:
    path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{ACCOUNT}/token"
    return (await _post(client, path, {"spec": {"audiences": user.audiences, "expirationSeconds": LIFETIME_S}})).token


async def _post(client: ApiClient, path: str, body: object) -> _Status:
    return unwrap(await client.send(Call("POST", path, msgspec.json.encode(body)), DEADLINE_S), _Reply).status
