"""What a queue, a user or a group may use, and how much of it is in use."""

import math
from dataclasses import dataclass, field

from msgspec import Struct

from moorage.config.queues.schema import Amounts
from moorage.model.refusal import Reason, Refusal
from moorage.model.resources import CPU, MEMORY, PODS, Resources, Tally, format_amount
from moorage.model.words import counted


class _Ceiling(Struct, frozen=True):
    """A maximum, laid out like `Resources` so that each decision can test several."""

    cpu: float = math.inf
    memory: float = math.inf
    pods: float = math.inf


@dataclass(slots=True, eq=False, repr=False, kw_only=True)
class Usage:
    allocated: Tally = field(default_factory=Tally)  # All that counts against limits.
    nominated: Tally = field(default_factory=Tally)  # The part of that which is kept for pods that have yet to start.
    leaving: Tally = field(default_factory=Tally)  # The part whose pods are on their way out.

    @property
    def in_use(self) -> dict[str, int]:
        return dict(self.allocated.total().beyond(self.nominated).named()) if self.nominated else self.allocated.named()

    @property
    def tallies(self) -> tuple[Tally, ...]:
        return self.allocated, self.nominated, self.leaving

    def staying(self, resource: str) -> int:
        return self.allocated[resource] - self.nominated[resource] - self.leaving[resource]

    def include(self, part: "Usage", sign: int = 1) -> None:
        for tally, amounts in zip(self.tallies, part.tallies, strict=True):
            if amounts:
                tally.add(amounts.total(), sign)


@dataclass(slots=True, eq=False, repr=False, kw_only=True)
class Quota(Usage):
    holder: str = ""  # As a sentence would name it: "queue root.a", "user ada in queue root.a".
    running: int = 0  # The applications that have one of its slots.
    maximum: Amounts = field(init=False, default_factory=dict)
    max_applications: int = field(init=False, default=0)  # Zero is no limit.
    _ceiling: _Ceiling = field(init=False, default_factory=_Ceiling)

    def limit_to(self, maximum: Amounts, max_applications: int) -> None:
        self.maximum, self.max_applications = maximum, max_applications
        self._ceiling = _Ceiling(*(maximum.get(name, math.inf) for name in (CPU, MEMORY, PODS)))

    def check(self, request: Resources, *, needs_slot: bool) -> "OverLimit | None":
        """Only what the pod asks for counts: a queue that is over on CPU still takes a pod that needs none."""
        if needs_slot and 0 < self.max_applications <= self.running:
            return OverLimit(self, "", 1, self.running, self.max_applications)
        used, ceiling = self.allocated, self._ceiling
        if request.cpu and used.cpu + request.cpu > ceiling.cpu:
            return self._over(CPU, request)
        if request.memory and used.memory + request.memory > ceiling.memory:
            return self._over(MEMORY, request)
        if request.pods and used.pods + request.pods > ceiling.pods:
            return self._over(PODS, request)
        for resource, amount in request.others:
            if used.others[resource] + amount > self.maximum.get(resource, math.inf):
                return self._over(resource, request)
        return None

    def check_size(self, request: Resources) -> "OverLimit | None":
        """Whether it would be too much even with nothing else in use."""
        sizes = request.named().items()
        return next((self._over(name, request) for name, size in sizes if size > self.maximum.get(name, size)), None)

    def copy(self) -> "Quota":
        copied = Quota(holder=self.holder, running=self.running)
        copied.limit_to(self.maximum, self.max_applications)
        copied.allocated.add(self.allocated.total())
        return copied

    def _over(self, resource: str, request: Resources) -> "OverLimit":
        return OverLimit(self, resource, request[resource], self.allocated[resource], self.maximum[resource])


class OverLimit(Struct, frozen=True):
    """More nodes would not help such a pod, so it must never be shown to an autoscaler."""

    quota: Quota
    resource: str  # Empty for the number of applications.
    wanted: int
    used: int
    limit: int
    counts_waiting: bool = False  # `used` includes pods ahead in line that still lack a node.

    def refusal(self, place: int | None, subject: str = "It") -> Refusal:
        holder, taken = self.quota.holder, "in use or due to pods ahead of it" if self.counts_waiting else "in use"
        if self.resource:
            limit, wanted, used = (format_amount(self.resource, each) for each in (self.limit, self.wanted, self.used))
            over = format_amount(self.resource, self.used + self.wanted - self.limit)
            summary = f"Held by the maximum of {limit} {self.resource} for {holder}"
            detail = f"{subject} asks for {wanted} {self.resource} with {used} {taken}, which is {over} too much."
        else:
            summary = f"Held by the maximum of {counted(self.limit, 'running application')} for {holder}"
            detail = f"Its application needs a slot, with {self.used} {taken}."
        if self.wanted > self.limit:
            return Refusal(Reason.SKIPPED, summary, advice=f"{detail} It cannot start unless that limit is raised.")
        # Part of the summary, because reaching the front is worth rewriting the condition, and other moves are not.
        if place == 1:
            return Refusal(Reason.SKIPPED, f"{summary}, and is number 1 in line for it", advice=detail)
        return Refusal(
            Reason.SKIPPED, summary, advice=f"{detail} It is number {place} in line for it." if place else detail
        )
