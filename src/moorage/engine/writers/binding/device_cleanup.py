"""The way back from a write to a ResourceClaim.

Kubernetes' claim controller tidies up after pods that end. What is left for us is the claims of pods that still wait,
and the writes that went unanswered. As with claiming, what to do follows from the claim as it is now.
"""

from collections.abc import Iterable
from functools import partial

from moorage.engine.cache.ledger import Ledger
from moorage.engine.commands import Patch, Read
from moorage.engine.core.clock import Clock, back_off
from moorage.engine.core.outbox import Outbox
from moorage.engine.events import Outcome, Replied
from moorage.engine.writers.binding.device_steps import status_patch
from moorage.engine.writers.binding.device_writes import DeviceWrites
from moorage.model.device_claims import Consumer, DeviceClaim
from moorage.model.kinds import DEVICE_CLAIM
from moorage.model.pod import Pod

FENCE = "moorage/fenced-version"
RETRY_FIRST_S, RETRY_LONGEST_S = 0.25, 10


class DeviceCleanup:
    def __init__(self, ledger: Ledger, writes: DeviceWrites, clock: Clock, outbox: Outbox) -> None:
        self._pods, self._inventory, self._changes = ledger.pods, ledger.cluster.devices, ledger.cluster.changes
        self._writes, self._clock, self._outbox = writes, clock, outbox
        self._due: dict[str, None] = {}  # Claim keys, here and below.
        self._unwanted: set[str] = set()
        self._failures: dict[str, int] = {}

    def __bool__(self) -> bool:
        return bool(self._due)

    def review(self, pod: Pod) -> None:
        """It has been refused, and must not keep its reservations."""
        self._due |= dict.fromkeys(self._inventory.claims_of(pod))

    def deallocate(self, claims: Iterable[str]) -> None:
        """The allocations of these have failed a pod. They go, unless another pod has a use for them."""
        for key in claims:
            self._unwanted.add(key)
            self._due[key] = None

    def take_in_changes(self) -> None:
        if self._inventory.claims or self._writes:
            topics = (topic for topic in self._changes.topics if isinstance(topic, tuple))
            self._due |= {topic[1]: None for topic in topics if topic[0] is DEVICE_CLAIM}

    def advance(self) -> None:
        due, self._due = self._due, {}
        for key in due:
            self._writes.settle(key)
            self._tidy(key)

    def _replied(self, patch: Patch, reply: Replied) -> None:
        self._writes.replied(patch, reply.outcome)
        key = patch.subject.key
        if reply.outcome is Outcome.DONE:
            self._due[key] = None
            return
        if reply.outcome in (Outcome.CONFLICT, Outcome.MISSING):
            self._outbox.send(Read(DEVICE_CLAIM, patch.subject))
        failures = self._failures[key] = self._failures.get(key, 0) + 1
        delay_s = max(reply.retry_after_s, back_off(failures, RETRY_FIRST_S, RETRY_LONGEST_S))
        self._clock.after(delay_s, (DeviceCleanup, key), lambda: self._due.setdefault(key))

    def _tidy(self, key: str) -> None:
        claim = self._inventory.claims.get(key)
        if claim is None or (patch := self._release(claim) or self._fence(claim)) is None:
            self._unwanted.discard(key)
            self._failures.pop(key, None)
            self._clock.cancel((DeviceCleanup, key))
        elif not self._writes.is_in_flight(claim) and not self._clock.is_set((DeviceCleanup, key)):
            self._writes.sent(patch)
            self._outbox.ask(patch, partial(self._replied, patch))

    def _release(self, claim: DeviceClaim) -> Patch | None:
        """The allocation goes with the last reservation, as it does when a pod ends."""
        kept = [consumer for consumer in claim.reserved_for if not self._was_turned_away(consumer)]
        shrinks = len(kept) < len(claim.reserved_for)
        is_idle = claim.allocation is not None and not kept and not self._inventory.grants_of(claim)
        if is_idle and (shrinks or claim.key in self._unwanted):
            return status_patch(claim, {"reservedFor": None, "allocation": None, "devices": None})
        return status_patch(claim, {"reservedFor": kept or None}) if shrinks else None

    def _fence(self, claim: DeviceClaim) -> Patch | None:
        """Any change will do. This patch differs from all earlier patches, so it must advance the version."""
        if not self._writes.is_in_doubt(claim):
            return None
        return Patch(DEVICE_CLAIM, claim, {"metadata": {"annotations": {FENCE: str(claim.version)}}})

    def _was_turned_away(self, consumer: Consumer) -> bool:
        """A pod that merely has not had its turn since a restart keeps its place: its binding may be on its way."""
        info = self._pods.get(consumer.uid)
        return info is not None and info.is_pending and not info.grants and info.refusal is not None
