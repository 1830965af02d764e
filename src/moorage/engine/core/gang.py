"""The one model of a gang. A dialect says who its members are, how many it needs, and when they may get in line."""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import ClassVar

from msgspec import Struct

from moorage.engine.core.pod_info import (
    ASSUMED,
    BOUND,
    FORMING,
    WAITING,
    WAITING_FOR_GANG,
    Phase,
    PodInfo,
    total_request,
)
from moorage.engine.core.shortfall import Shortfall, vital_roles
from moorage.fit.choice import NoChoice
from moorage.fit.demand import Demand, demand_of
from moorage.model.counts import Counts
from moorage.model.pod_groups import Disruption
from moorage.model.refusal import Reason, Refusal
from moorage.model.resources import NOTHING, Resources, Tally
from moorage.queues.application import Application
from moorage.queues.policies import pod_key
from moorage.queues.quota import OverLimit
from moorage.queues.quota_view import QuotaView
from moorage.queues.scheduling_queue import Batch

NOT_WHOLE = "Its gang does not fit whole"


class Entry(Struct, frozen=True, gc=False):
    """How a member was last counted."""

    phase: Phase
    stays: bool  # It is not being deleted, nor left over from an earlier run.
    request: Resources | None  # If it stays and holds a node.
    demand: Demand | None  # If it is in line.


class Gang(ABC):
    """The ledger files each change to a member here, so no question about a gang needs a walk over its members."""

    has_placeholders: ClassVar[bool] = False

    def __init__(self, title: str, on_change: Callable[["Gang"], None]) -> None:
        self.title = title  # As a sentence would name it.
        self.members: dict[str, PodInfo] = {}  # By UID.
        self.minimum = 0
        self.minimum_by_role: Mapping[str, int] = {}
        self.excused = 0  # Members that have succeeded, and so are not missing.
        self.disruption = Disruption.SINGLE if self.has_placeholders else Disruption.BELOW_MINIMUM
        self.is_open = False  # Enough members exist to make it whole.
        self.leads = False  # It has the first turn at room that comes free, and may take placeholders one by one.
        self.has_plan = False  # Room is kept for it.
        self.gathering_max_s = math.inf  # How long at a stretch.
        self.is_in_doubt = False  # An unfinished preemption counts some members out, and may yet be dropped.
        self.backoff_until_s = 0.0  # After a costly search for its nodes has failed.
        self.last_miss: tuple[object, NoChoice] | None = None  # The state in which that search failed, and why.
        self.vital_roles = frozenset[str]()  # To lose a member in one of these breaks it, or leaves a remnant.
        self.expected = NOTHING  # The room that the cluster keeps free for members that it has yet to create.
        self.unsorted: dict[PodInfo, None] = {}  # Members that have come since `admits` was last asked.

        self.at = defaultdict[Phase, dict[PodInfo, None]](dict)
        self.existing = Counts[str]()  # By role: the members that are not being deleted.
        self.placed = Counts[str]()  # Those of them that hold a node.
        self.placed_count = 0
        self.placed_total = Tally()
        self.demands = Counts[Demand]()  # Of those in line.
        self.batches: dict[Batch, None] = {}
        self._entries: dict[PodInfo, Entry] = {}
        self._lacking: tuple[object, list[PodInfo]] = None, []  # With the minimum that it was worked out for.
        self.on_change = on_change

    @abstractmethod
    def reconcile(self) -> None:
        """Do whatever follows from the members as they are now."""

    @abstractmethod
    def admits(self, info: PodInfo) -> bool:
        """Whether a member may be in line."""

    @property
    @abstractmethod
    def admission_state(self) -> Hashable:
        """A value that changes whenever `admits` could give another answer for the same member."""

    @abstractmethod
    def why_not_in_line(self, info: PodInfo) -> Refusal | None: ...

    @abstractmethod
    def uncovered(self, info: PodInfo) -> Resources:
        """As much of a member's request as no quota has been kept for."""

    @abstractmethod
    def close(self) -> None:
        """Cancel its timers. It is about to be forgotten."""

    def welcome(self, info: PodInfo) -> None:
        self.members[info.pod.uid] = info

    def part_with(self, info: PodInfo) -> None:
        """The pod has ended."""
        self.release(info)

    def release(self, info: PodInfo) -> None:
        del self.members[info.pod.uid]
        info.gang = None
        self.file(info)

    def file(self, info: PodInfo) -> None:
        self._lacking = None, []
        if (old := self._entries.pop(info, None)) is not None:
            self.count(info, old, -1)
        if info.gang is self:
            entry = self._entries[info] = entry_for(info)
            self.count(info, entry, 1)
        self.on_change(self)

    def count(self, info: PodInfo, entry: Entry, sign: int) -> None:
        if sign > 0:
            self.at[entry.phase][info] = None
            if entry.phase is WAITING or entry.phase is FORMING:
                self.unsorted[info] = None
        else:
            del self.at[entry.phase][info]
            self.unsorted.pop(info, None)
        if entry.stays:
            self.existing.add(info.membership.role, sign)
        if entry.request is not None:
            self.placed.add(info.membership.role, sign)
            self.placed_count += sign
            self.placed_total.add(entry.request, sign)
        if entry.demand is not None:
            self.demands.add(entry.demand, sign)

    def changed(self) -> None:
        self.on_change(self)

    def is_filed_rightly(self) -> bool:
        return self._entries == {info: entry_for(info) for info in self.members.values()}

    @property
    def is_idle(self) -> bool:
        return not self.members

    @property
    def is_contending(self) -> bool:
        """Whether its waiting members can start only together."""
        return self.is_open and self.missing > 0

    @property
    def missing(self) -> int:
        if self.minimum_by_role:
            return self.shortfall().count
        short = self.minimum - self.placed_count - self.excused  # The same, and far more often asked.
        return short if short > 0 else 0  # noqa: FURB136

    @property
    def progress(self) -> tuple[int, int]:
        """How many of the members that it needs have a node, and how many it needs."""
        needed = max(self.minimum, sum(self.minimum_by_role.values()))
        return max(needed - self.missing, 0), needed

    def shortfall(self, present: Mapping[str, int] | None = None) -> Shortfall:
        return Shortfall(self.minimum, self.minimum_by_role, self.placed if present is None else present, self.excused)

    def lacking(self) -> list[PodInfo]:
        """The waiting members that would make it whole, as far as they exist. The caller must not change the list."""
        if self._lacking[0] != (terms := (self.minimum, self.minimum_by_role, self.excused)):
            self._lacking = terms, self.shortfall().take(sorted(self.at[WAITING], key=lambda info: pod_key(info.pod)))
        return self._lacking[1]

    def find_vital_roles(self, gone: Mapping[str, int]) -> frozenset[str]:
        present = {role: count - gone.get(role, 0) for role, count in self.placed.items()}
        if self.disruption is Disruption.ALL:
            return frozenset(present)
        if self.disruption is Disruption.SINGLE and self.shortfall(present).count:
            return frozenset()
        return vital_roles(self.minimum, self.minimum_by_role, present, self.excused)

    def is_broken(self, present: Mapping[str, int] | None = None) -> bool:
        """Whether the members that a preemption has left must go too."""
        return self.disruption is Disruption.ALL or self.shortfall(present).count > 0

    def too_few_members(self) -> Refusal:
        short = self.shortfall(self.existing).count
        advice = f"It has {sum(self.existing.values()):,}, and needs {short:,} more." if short else ""
        return Refusal(Reason.SKIPPED, f"Waiting for the other pods of {self.title} to be created", advice=advice)

    @property
    def revocable(self) -> list[PodInfo]:
        """The part that it could give up without any work being lost."""
        infos = (*self.at[ASSUMED], *self.at[BOUND]) if self.has_placeholders else self.at[WAITING_FOR_GANG]
        return [info for info in infos if not info.leaving]

    @property
    def running(self) -> list[PodInfo]:
        """The members that are bound or being bound, and count towards its minimum."""
        infos = *self.at[BOUND], *self.at[ASSUMED]
        return [info for info in infos if self._entries[info].stays]

    @property
    def is_half_started(self) -> bool:
        return not self.has_placeholders and bool(self.at[BOUND] or self.at[ASSUMED])

    @property
    def is_committed(self) -> bool:
        """Whether any member is on a node for good, and not only waiting there for the others."""
        return self.placed_count > len(self.at[WAITING_FOR_GANG])

    @property
    def is_favoured(self) -> bool:
        """Whether its members can have room that is kept from other pods of their signature."""
        return self.leads or self.has_plan or self.expected != NOTHING

    @property
    def deadline_s(self) -> float | None:
        """When the gang gives up its placeholders, unless it is whole by then."""
        return None

    def placeholder_for(self, info: PodInfo) -> PodInfo | None:
        """The first placeholder that the member could take over."""
        return None

    def over_limit(self, info: PodInfo) -> OverLimit | None:
        return info.payer.over_limit(self.uncovered(info))

    def charges(self, infos: Iterable[PodInfo]) -> dict[Application, Resources]:
        """The quota that it takes to start these members. They need not all be of one application."""
        by_payer = defaultdict[Application, list[PodInfo]](list)
        for info in infos:
            by_payer[info.payer].append(info)
        return {payer: total_request(members) for payer, members in by_payer.items()}

    @property
    def reserve(self) -> tuple[Application | None, Resources]:
        """Quota that is kept for it and belongs to no member, with the application that is charged for it."""
        return None, NOTHING

    def over_quota(self, infos: Iterable[PodInfo], quota_view: QuotaView | None = None) -> OverLimit | None:
        """The limit that forbids these members to start together. If there is none, the view is charged for them."""
        (holder, reserve), over, quota_view = self.reserve, None, quota_view or QuotaView()
        if holder is not None:
            quota_view.refund(holder, reserve)
        for payer, charge in self.charges(infos).items():
            if (over := quota_view.over_limit(payer, charge)) is not None:
                break
            quota_view.charge(payer, charge)
        if over is not None and holder is not None:
            quota_view.refund(holder, reserve, -1)
        return over


def entry_for(info: PodInfo) -> Entry:
    pod = info.pod
    stays = not (info.leaving or info.is_discarded or info.is_superseded or pod.deleting)
    demand = demand_of(pod) if info.phase is WAITING else None
    return Entry(info.phase, stays, info.request if stays and info.node else None, demand)
