"""The one model of a gang. A dialect says who its members are, how many it needs, and when they may get in line."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import ClassVar

from msgspec import Struct

from moorage.engine.gangs.shortfall import Shortfall
from moorage.engine.record import BOUND, FORMING, HELD, PLACED, WAITING, Phase, Record, total_request
from moorage.fit.headcount import Demand, demand_of
from moorage.fit.table import NodeTable
from moorage.model.counts import Counts
from moorage.model.pod import Pod
from moorage.model.refusal import Refusal
from moorage.model.resources import NOTHING, Resources, Tally
from moorage.queues.allowance import OverLimit
from moorage.queues.application import Application
from moorage.queues.policies import pod_rank
from moorage.queues.promises import Promises
from moorage.queues.turns import Batch


class Entry(Struct, frozen=True, gc=False):
    """How a member was last counted."""

    phase: Phase
    stays: bool  # It is not being deleted.
    seat: Resources | None  # Its request, if it stays and holds a node.
    demand: Demand | None  # If it is in line.


class Gang(ABC):
    """The ledger files each change to a member here, so no question about a gang needs a walk over its members."""

    has_placeholders: ClassVar[bool] = False  # Its part is then bound, and otherwise only held.

    def __init__(self, title: str, on_change: Callable[["Gang"], None]) -> None:
        self.title = title  # As a sentence would name it.
        self.members: dict[str, Record] = {}  # By UID.
        self.minimum = 0
        self.minimum_by_role: Mapping[str, int] = {}
        self.excused = 0
        self.is_open = False  # Enough members exist to make it whole.
        self.leads = False  # It may hold a part while it waits for the rest.
        self.has_plan = False  # Backfill keeps room for it instead.
        self.is_in_doubt = False  # An unfinished preemption plan counts some members out, and may yet be dropped.
        self.yields_to: Gang | None = None  # It has given up a part to that one, and takes none while that leads.
        self.rival = ""  # The title of the leader that it lost the last election to.
        self.rests_until_s = 0.0  # After a costly trial has failed.
        self.vital_roles = frozenset[str]()  # It is whole, and would not be without a member in one of these.
        self.expected = NOTHING  # Its reserve, once it runs. The cluster as a whole is kept from running short of that.
        self.known_rights: Hashable = None  # What its sleeping batches last knew of it.
        self.known_needs: Hashable = None
        self.gate: Hashable = None  # What its members were last sorted by.
        self.unsorted: dict[Record, None] = {}  # Those that have come to the gate since.

        self.at = defaultdict[Phase, dict[Record, None]](dict)
        self.existing = Counts[str]()  # By role: the members that are not being deleted.
        self.seated = Counts[str]()  # Those of them that hold a node.
        self.seated_count = 0
        self.seated_total = Tally()
        self.wanting = Counts[Demand]()
        self.batches: dict[Batch, None] = {}
        self._entries: dict[Record, Entry] = {}
        self._on_change = on_change

    @abstractmethod
    def reconcile(self) -> None:
        """Do whatever follows from the members as they are now."""

    @abstractmethod
    def admits(self, record: Record) -> bool:
        """Whether a member may be in line."""

    @property
    @abstractmethod
    def policy_at_gate(self) -> Hashable:
        """Changes whenever `admits` may answer otherwise for a member that has not changed."""

    @abstractmethod
    def why_not_in_line(self, record: Record) -> Refusal | None: ...

    @abstractmethod
    def uncovered(self, record: Record) -> Resources:
        """As much of a member's request as no quota has been kept for."""

    @abstractmethod
    def close(self) -> None:
        """It is about to be forgotten."""

    def welcome(self, record: Record) -> None:
        self.members[record.pod.uid] = record

    def part_with(self, record: Record) -> None:
        del self.members[record.pod.uid]
        record.gang = None
        self.file(record)

    def file(self, record: Record) -> None:
        if (old := self._entries.pop(record, None)) is not None:
            self.count(record, old, -1)
        if record.gang is self:
            entry = self._entries[record] = entry_for(record)
            self.count(record, entry, 1)
        self._on_change(self)

    def count(self, record: Record, entry: Entry, sign: int) -> None:
        if sign > 0:
            self.at[entry.phase][record] = None
            if entry.phase is WAITING or entry.phase is FORMING:
                self.unsorted[record] = None
        else:
            del self.at[entry.phase][record]
            self.unsorted.pop(record, None)
        if entry.stays:
            self.existing.add(record.part.role, sign)
        if entry.seat is not None:
            self.seated.add(record.part.role, sign)
            self.seated_count += sign
            self.seated_total.add(entry.seat, sign)
        if entry.demand is not None:
            self.wanting.add(entry.demand, sign)

    def changed(self) -> None:
        self._on_change(self)

    def is_filed_rightly(self) -> bool:
        return self._entries == {record: entry_for(record) for record in self.members.values()}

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
        short = self.minimum - self.seated_count - self.excused  # The same, and far more often asked.
        return short if short > 0 else 0  # noqa: FURB136

    def shortfall(self, present: Mapping[str, int] | None = None) -> Shortfall:
        return Shortfall(self.minimum, self.minimum_by_role, self.seated if present is None else present, self.excused)

    def lacking(self) -> list[Record]:
        """The waiting members that would make it whole, as far as they exist."""
        return self.shortfall().take(sorted(self.at[WAITING], key=lambda record: pod_rank(record.pod)))

    def find_vital_roles(self, gone: Mapping[str, int]) -> frozenset[str]:
        present = {role: count - gone.get(role, 0) for role, count in self.seated.items()}
        if self.shortfall(present).count:
            return frozenset()
        return frozenset(role for role in present if self.shortfall(present | {role: present[role] - 1}).count)

    @property
    def revocable(self) -> list[Record]:
        """The part that it could give up without any work being lost."""
        records = (*self.at[PLACED], *self.at[BOUND]) if self.has_placeholders else self.at[HELD]
        return [record for record in records if not record.leaving]

    @property
    def is_half_started(self) -> bool:
        return not self.has_placeholders and bool(self.at[BOUND] or self.at[PLACED])

    @property
    def is_committed(self) -> bool:
        """Whether it has members on nodes for more than a hold."""
        return self.seated_count > len(self.at[HELD])

    @property
    def is_favoured(self) -> bool:
        """Whether its members can have room that is kept from other pods of their shape."""
        return self.leads or self.has_plan or self.expected != NOTHING

    def placeholder_for(self, record: Record) -> Record | None:
        """The first that the member could take over."""
        return None

    def may_reserve(self, record: Record) -> bool:
        return self.leads or not self.is_contending

    def crowded_nodes(self, table: NodeTable, pod: Pod) -> Iterator[str]:
        """Those where its own part leaves no room for this member, however long it waits."""
        taken, wanted = defaultdict[str, Tally](Tally), pod.request.named().items()
        for record in self.revocable:
            taken[record.node].add(record.pod.request)
        for node, own in taken.items():
            whole = table.hosts[node].allocatable
            if any(whole[name] - own[name] < amount for name, amount in wanted):
                yield node

    def over_limit(self, record: Record) -> OverLimit | None:
        return record.payer.over_limit(self.uncovered(record))

    def charges(self, records: Iterable[Record]) -> dict[Application, Resources]:
        """The quota that it takes to start these members. They need not all be of one application."""
        by_payer = defaultdict[Application, list[Record]](list)
        for record in records:
            by_payer[record.payer].append(record)
        return {payer: total_request(members) for payer, members in by_payer.items()}

    @property
    def reserve(self) -> tuple[Application | None, Resources]:
        """Quota that is kept for it and belongs to no member, with the application that is charged for it."""
        return None, NOTHING

    def admit(self, promises: Promises, records: Iterable[Record]) -> OverLimit | None:
        """Promise it the quota to start these members, unless a limit forbids that."""
        (holder, reserve), over = self.reserve, None
        if holder is not None:
            promises.give_back(holder, reserve)
        for payer, charge in self.charges(records).items():
            if (over := promises.over_limit(payer, charge)) is not None:
                break
            promises.make(payer, charge)
        if over is not None and holder is not None:
            promises.give_back(holder, reserve, -1)
        return over


def entry_for(record: Record) -> Entry:
    pod = record.pod
    stays = not (record.leaving or record.is_doomed or pod.deleting)
    demand = demand_of(pod) if record.phase is WAITING else None
    return Entry(record.phase, stays, record.request if stays and record.node else None, demand)
