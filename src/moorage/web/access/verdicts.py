"""A short-lived cache of Kubernetes' verdicts on callers, and the limits on asking for them."""

import asyncio
import hashlib
import math
import time
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterator
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import NamedTuple, TypeVar

from moorage.engine.view import ADMINISTRATOR, Viewer
from moorage.kube.errors import ApiError
from moorage.kube.reviews import EVERYWHERE, MayListPods, Reviews, Ticket, Token, UnauthenticatedError
from moorage.kube.tickets import User
from moorage.web.responses import RequestError

KEPT_S = 10
CREDENTIALS_MAX = 1000  # For good and bad credentials each, so that a flood of bad ones evicts no user.

# A new credential takes a slot while it is reviewed. A bad one keeps the slot for a while, which allows 20 a second.
NEWCOMER_PLACES, PENALTY_S = 4, 0.2
NEWCOMERS_MAX, NEWCOMERS_PER_ADDRESS_MAX = 128, 16

# Kubernetes cannot list where a user has a right, so a tenant costs a review for each namespace: 400 a second in all.
REVIEW_PLACES, REVIEW_S_MIN = 8, 0.02
RENEWALS_PER_S = 10  # For each tenant. Verdicts are kept longer where there are too many to renew at this rate.
DENIALS_RENEWED_MAX = 100  # For one request. An old denial is safe to go on with.
TENANTS_MAX, SURVEYS_MAX = 256, 32

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


class _Verdict(NamedTuple):
    holder: User | None  # Known only for a ticket. Nothing is kept about a token's user.
    sees_all: bool
    at_s: float


@dataclass(slots=True)
class _Tenant:
    """When each namespace was last asked about."""

    allowed: dict[str, float] = field(default_factory=dict)
    denied: dict[str, float] = field(default_factory=dict)
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)

    def due(self, namespaces: Collection[str], now_s: float) -> list[str]:
        for known in (self.allowed, self.denied):
            for name in [name for name in known if name not in namespaces]:
                del known[name]
        new = [name for name in namespaces if name not in self.allowed and name not in self.denied]
        return [*_outdated(self.allowed, now_s), *new, *_outdated(self.denied, now_s)[:DENIALS_RENEWED_MAX]]

    def note(self, namespace: str, now_s: float, *, is_allowed: bool) -> None:
        for known in (self.allowed, self.denied):
            known.pop(namespace, None)
        (self.allowed if is_allowed else self.denied)[namespace] = now_s


class Verdicts:
    def __init__(
        self, reviews: Reviews, namespaces: Callable[[], Collection[str]], clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._reviews, self._namespaces, self._clock = reviews, namespaces, clock
        self._good: dict[bytes, _Verdict] = {}  # By the credential's digest, here and below.
        self._bad: dict[bytes, tuple[str, float]] = {}
        self._under_way: dict[bytes, asyncio.Task[_Verdict]] = {}
        self._newcomers = Counter[str]()  # By address.
        self._newcomer_places = asyncio.Semaphore(NEWCOMER_PLACES)
        self._tenants: dict[Hashable, _Tenant] = {}
        self._review_places, self._surveys = asyncio.Semaphore(REVIEW_PLACES), 0

    async def viewer_of(self, credential: Token | Ticket, address: str) -> Viewer:
        """Raises `RequestError`."""
        digest = hashlib.sha256(f"{type(credential).__name__} {credential.text}".encode()).digest()
        try:
            verdict = await self._verdict(credential, digest, address)
            if verdict.sees_all:
                return ADMINISTRATOR
            if verdict.holder is not None:  # Each run of a command brings a new ticket.
                return await self._tenant(verdict.holder, verdict.holder.audiences)
            return await self._tenant(Token(credential.text), digest)
        except UnauthenticatedError as error:
            raise RequestError(HTTPStatus.UNAUTHORIZED, str(error)) from None
        except ApiError as error:
            why = f"Kubernetes could not be asked what you may see: {error}"
            raise RequestError(HTTPStatus.SERVICE_UNAVAILABLE, why) from None

    async def _verdict(self, credential: Token | Ticket, digest: bytes, address: str) -> _Verdict:
        since_s = self._clock() - KEPT_S
        if (verdict := self._good.get(digest)) and verdict.at_s > since_s:
            return verdict
        why, refused_s = self._bad.get(digest, ("", -math.inf))
        if refused_s > since_s:
            raise UnauthenticatedError(why)
        if digest not in self._under_way:
            judging = self._judge(credential, digest) if verdict else self._judge_newcomer(credential, digest, address)
            task = self._under_way[digest] = asyncio.create_task(judging)
            task.add_done_callback(lambda _: self._under_way.pop(digest))
        return await asyncio.shield(self._under_way[digest])

    async def _judge_newcomer(self, credential: Token | Ticket, digest: bytes, address: str) -> _Verdict:
        if self._newcomers[address] >= NEWCOMERS_PER_ADDRESS_MAX or self._newcomers.total() >= NEWCOMERS_MAX:
            raise RequestError(HTTPStatus.TOO_MANY_REQUESTS, "Too many new tokens await a verdict. Try again shortly.")
        self._newcomers[address] += 1
        try:
            async with self._newcomer_places:
                try:
                    return await self._judge(credential, digest)
                except (UnauthenticatedError, ApiError):
                    await asyncio.sleep(PENALTY_S)
                    raise
        finally:
            self._newcomers -= Counter([address])

    async def _judge(self, credential: Token | Ticket, digest: bytes) -> _Verdict:
        try:
            caller = await self._reviews.holder_of(credential) if isinstance(credential, Ticket) else credential
            async with self._reviews.about(caller) as may_list_pods:
                sees_all = await may_list_pods(EVERYWHERE)
        except UnauthenticatedError as error:
            self._good.pop(digest, None)
            _keep(self._bad, digest, (str(error), self._clock()), CREDENTIALS_MAX)
            raise
        verdict = _Verdict(caller if isinstance(caller, User) else None, sees_all, self._clock())
        return _keep(self._good, digest, verdict, CREDENTIALS_MAX)

    async def _tenant(self, caller: Token | User, key: Hashable) -> Viewer:
        tenant = _keep(self._tenants, key, self._tenants.get(key) or _Tenant(), TENANTS_MAX)
        async with tenant.turn:
            if due := tenant.due(self._namespaces(), self._clock()):
                await self._survey(caller, tenant, due)
            return Viewer(frozenset(tenant.allowed))

    async def _survey(self, caller: Token | User, tenant: _Tenant, namespaces: list[str]) -> None:
        if self._surveys >= SURVEYS_MAX:
            raise RequestError(HTTPStatus.TOO_MANY_REQUESTS, "Too many users await a verdict. Try again shortly.")
        self._surveys += 1
        try:
            async with self._reviews.about(caller) as may_list_pods, asyncio.TaskGroup() as group:
                remaining = iter(namespaces)
                for _ in namespaces[:REVIEW_PLACES]:
                    group.create_task(self._review_each(may_list_pods, tenant, remaining))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        finally:
            self._surveys -= 1

    async def _review_each(self, may_list_pods: MayListPods, tenant: _Tenant, namespaces: Iterator[str]) -> None:
        for namespace in namespaces:
            async with self._review_places:
                is_allowed, _ = await asyncio.gather(may_list_pods(namespace), asyncio.sleep(REVIEW_S_MIN))
            tenant.note(namespace, self._clock(), is_allowed=is_allowed)


def _outdated(asked_s: dict[str, float], now_s: float) -> list[str]:
    since_s = now_s - max(KEPT_S, len(asked_s) / RENEWALS_PER_S)
    return [name for name, at_s in asked_s.items() if at_s <= since_s]


def _keep(cache: dict[_Key, _Value], key: _Key, value: _Value, most: int) -> _Value:
    """Evict the oldest entry if the cache is full."""
    cache.pop(key, None)
    cache[key] = value
    if len(cache) > most:
        del cache[next(iter(cache))]
    return value
