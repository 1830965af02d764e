"""Which replica acts. Times are judged by this process's own clock alone, never against another's timestamps."""

import asyncio
import hashlib
import math
import re
import socket
import time
import uuid
from collections.abc import Collection
from dataclasses import dataclass
from typing import NoReturn

import structlog

from moorage.engine.events import Outcome
from moorage.kube.errors import ApiError
from moorage.kube.lease import Lease, LeaseClient, LeaseSpec
from moorage.kube.outages import PATIENCE_AFTER_OUTAGE_S, PATIENCE_S
from moorage.model.errors import UserError
from moorage.service.process import StoppedError

log = structlog.get_logger("shim.scheduler")


@dataclass(frozen=True, slots=True)
class Terms:
    duration_s: int = 15  # How long others wait for a holder that has fallen silent.
    deadline_s: float = 10  # How long the holder goes on starting writes.
    # When all its writes are over. The rest of the duration is a margin for the network and etcd.
    writes_end_s: float = 13
    renew_s: float = 2
    poll_s: float = 0.5
    request_s: float = 4


class DeposedError(StoppedError):
    """Another replica has acted since, so nothing that this one has begun can be trusted."""


class Leadership:
    def __init__(self, leases: LeaseClient, address: str, terms: Terms) -> None:
        self.elected = asyncio.Event()  # It stays set. A process leads once.
        self._leases, self._address, self._terms = leases, address, terms
        self._identity = f"{socket.gethostname()}_{uuid.uuid4()}"
        self._lease: Lease | None = None
        self._is_current = False  # The last request about it was our own successful write.
        self._seen: LeaseSpec | None = None
        self._expires_s = -math.inf  # For whoever else holds it.
        self._renewed_s = -math.inf  # When our last renewal was sent, which is before any standby saw it.
        self._has_been_answered = False
        self._refused_until_s: float | None = None
        self._trouble = ""

    def may_write(self) -> bool:
        return self.time_for_write_s() > 0

    def time_for_write_s(self) -> float:
        """How long a write that starts now may last, or 0 if none may start.

        To be asked before every write, since a process that was paused wakes up believing that it leads.
        """
        age_s = _now_s() - self._renewed_s
        return self._terms.writes_end_s - age_s if age_s < self._terms.deadline_s else 0

    @property
    def leaders_address(self) -> str:
        return self._lease.metadata.annotations.address if self._lease and self._lease.holder else ""

    async def run(self) -> NoReturn:
        """Raises `DeposedError`, or `UserError` if the Lease is forbidden from the start."""
        while True:
            await asyncio.sleep(self._terms.renew_s if self._is_current else self._terms.poll_s)
            await self.step()

    async def step(self) -> None:
        try:
            if not self._is_current:
                self._observe(await self._leases.read())
            if self._is_ours or _now_s() >= self._expires_s:
                await self._hold()
        except ApiError as error:
            self._is_current = False
            self._note_trouble(error)
        else:
            self._has_been_answered, self._trouble = True, ""

    async def resign(self) -> None:
        """Only once no write can still land: a successor starts at once."""
        was_leading, self._renewed_s = self.may_write(), -math.inf
        try:
            if was_leading and (lease := await self._leases.read()) and lease.holder == self._identity:
                await self._leases.release(lease)
        except ApiError as error:
            log.warning("could not give up the Lease, so a standby will wait for it to expire", cause=str(error))

    @property
    def _is_ours(self) -> bool:
        return self._lease is not None and self._lease.holder == self._identity

    def _observe(self, lease: Lease | None) -> None:
        self._lease = lease
        if self.elected.is_set() and not (self._is_ours or (lease is None and self.may_write())):
            raise DeposedError("stopped, because another replica has taken the Lease")
        if lease is None:  # If it has been deleted, its holder does not know yet, and the wait goes on.
            return
        if lease.spec != self._seen:
            if (
                lease.holder
                and not self._is_ours
                and (self._seen is None or self._seen.holder_identity != lease.holder)
            ):
                log.info("standing by", lease=self._leases.key, leader=lease.holder)
            duration_s = max(lease.spec.lease_duration_seconds or 0, self._terms.duration_s)
            self._seen, self._expires_s = lease.spec, _now_s() + duration_s if lease.holder else -math.inf

    async def _hold(self) -> None:
        sent_s, self._is_current = _now_s(), False
        self._lease = await self._leases.hold(
            self._lease, self._identity, self._address, self._terms.duration_s, time.time()
        )
        self._is_current, self._renewed_s, self._expires_s = True, sent_s, -math.inf
        if not self.elected.is_set():
            log.info("elected", lease=self._leases.key, identity=self._identity)
            self.elected.set()

    def _note_trouble(self, error: ApiError) -> None:
        if error.outcome is Outcome.CONFLICT:
            return
        if error.outcome in (Outcome.REFUSED, Outcome.MISSING) and not self._has_been_answered:
            patience_s = PATIENCE_AFTER_OUTAGE_S if self._trouble else PATIENCE_S
            self._refused_until_s = self._refused_until_s or _now_s() + patience_s
            if _now_s() >= self._refused_until_s:
                raise UserError(
                    f"cannot use the Lease {self._leases.key} ({error}); make sure that the namespace exists and grant "
                    "get, create and patch on leases there, or leave out --leader-elect"
                )
        elif str(error) != self._trouble:
            self._trouble = str(error)
            log.warning("cannot reach the Lease; no pod is written to while it is overdue", cause=self._trouble)


def lease_name(scheduler_names: Collection[str]) -> str:
    """Replicas must agree on it, in whatever order they were given their names."""
    name = "yunikorn" if "yunikorn" in scheduler_names else min(scheduler_names)
    is_valid = len(name) <= 200 and re.fullmatch(r"[a-z0-9]+([-.][a-z0-9]+)*", name)
    return f"moorage-{name if is_valid else hashlib.sha256(name.encode()).hexdigest()[:16]}"


def record_name(scheduler_names: Collection[str]) -> str:
    """That of the usage record's first ConfigMap. Whoever holds the Lease writes it."""
    return f"{lease_name(scheduler_names)}-usage"


def _now_s() -> float:
    """Unlike the monotonic clock, Linux's boot time goes on while the machine is suspended."""
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))
