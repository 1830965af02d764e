"""What a queue, a user or a group may use, and how much of it is in use."""

from dataclasses import dataclass, field

from msgspec import Struct

from moorage.config.queues.schema import Amounts
from moorage.model.refusal import Reason, Refusal
from moorage.model.resources import Resources, Tally, format_amount


@dataclass(slots=True, eq=False, repr=False, kw_only=True)
class Allowance:
    holder: str = ""  # As a sentence would name it: "queue root.a", "user ada in queue root.a".
    maximum: Amounts = field(default_factory=dict)
    max_applications: int = 0  # Zero is no limit.
    allocated: Tally = field(default_factory=Tally)
    running: int = 0  # The applications that hold one of its slots.

    def check(self, request: Resources, *, needs_slot: bool) -> "OverLimit | None":
        if needs_slot and 0 < self.max_applications <= self.running:
            return OverLimit(self, "", 1, self.running, self.max_applications)
        for resource, limit in self.maximum.items():
            if (amount := request[resource]) and (used := self.allocated[resource]) + amount > limit:
                return OverLimit(self, resource, amount, used, limit)
        return None

    def copy(self) -> "Allowance":
        copied = Allowance(
            holder=self.holder, maximum=self.maximum, max_applications=self.max_applications, running=self.running
        )
        copied.allocated.add(self.allocated.total())
        return copied


class OverLimit(Struct, frozen=True):
    """More nodes would not help such a pod, so it must never be shown to an autoscaler."""

    allowance: Allowance
    resource: str  # Empty for the number of applications.
    wanted: int
    used: int
    limit: int

    def refusal(self, place: int, *, counting_others: bool = False) -> Refusal:
        """`counting_others` says that `used` includes pods ahead in line, which still lack a node."""
        holder, taken = self.allowance.holder, "in use or due to pods ahead of it" if counting_others else "in use"
        if self.resource:
            limit, wanted, used = (format_amount(self.resource, each) for each in (self.limit, self.wanted, self.used))
            over = format_amount(self.resource, self.used + self.wanted - self.limit)
            summary = f"Held by the maximum of {limit} {self.resource} for {holder}"
            detail = f"It asks for {wanted} with {used} {taken}, which is {over} too much."
        else:
            summary = f"Held by the maximum of {self.limit} running application{'s' * (self.limit > 1)} for {holder}"
            detail = f"Its application needs a slot, with {self.used} {taken}."
        if self.wanted > self.limit:
            return Refusal(Reason.SKIPPED, summary, advice=f"{detail} It cannot start unless that limit is raised.")
        if place == 1:  # Part of the summary, because reaching the front is worth a write and other moves are not.
            return Refusal(Reason.SKIPPED, f"{summary}, and is number 1 in line for it", advice=detail)
        return Refusal(Reason.SKIPPED, summary, advice=f"{detail} It is number {place} in line for it.")
