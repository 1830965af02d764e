"""The dialects that have a PodGroup object. The real pods are the members, and all are placed in one step."""

import math
from collections.abc import Callable, Hashable, Iterable
from functools import partial

from msgspec.structs import replace

from moorage.engine.cache.statement import Moment
from moorage.engine.commands import Read
from moorage.engine.controllers.gangs.objections import Objections
from moorage.engine.controllers.gangs.origins import SUPERSEDED, Origins
from moorage.engine.controllers.gangs.runs import Runs
from moorage.engine.controllers.gangs.subgroups import Subgroups, Transfer
from moorage.engine.controllers.handle import Handle
from moorage.engine.core.gang import Gang
from moorage.engine.core.pod_info import BOUND, NOMINATED, WAITING, WAITING_FOR_GANG, PodInfo
from moorage.engine.events import Outcome, Replied
from moorage.engine.placement.min_resources import LENT_AFTER_S, MinResources
from moorage.engine.writers.pod_group_status import StatusWriter
from moorage.model.kinds import GROUP_KINDS, Kind
from moorage.model.meta import Object
from moorage.model.pod_groups import Dialect, Disruption, GroupRef, PodGroup, Progress, Stage
from moorage.model.refusal import Reason, Refusal
from moorage.model.resources import NOTHING, Resources, sum_of
from moorage.queues.application import Application
from moorage.queues.quota import OverLimit

UNCLAIMED_S = 3  # If Volcano's own scheduler is there too, it will have taken up a group without pods by then.
ASK_AGAIN_S = 3
STUCK_AFTER_S = 5


class PodGroupGang(Gang):
    def __init__(
        self, namespace: str, ref: GroupRef, handle: Handle, on_change: Callable[[Gang], None], transfer: Transfer
    ) -> None:
        replica = "/".join(filter(None, (ref.entry, ref.replica)))
        is_entry = ref.dialect is Dialect.WORKLOAD
        super().__init__(f"group {replica} of Workload {ref.name}" if is_entry else f"PodGroup {ref.name}", on_change)
        self.ref, self.subject = ref, Object(namespace, ref.name, "", 0)
        self.group: PodGroup | None = None
        self.subgroups, self.objections = Subgroups(self, handle.clock, transfer), Objections(handle.outbox)
        self._handle, self._kind = handle, GROUP_KINDS[ref.dialect][0]
        self._status = StatusWriter(handle.clock, handle.outbox, self.changed)
        self._runs, self._origins = Runs(self, handle.outbox), Origins()
        self._is_ours = False  # It has had a member.
        self._is_unserved = False  # There is no such API to be had.
        self._has_been_asked = False
        self._reserve: tuple[Application | None, Resources] = None, NOTHING
        self._active_s = 0.0  # When a member last came, or was waiting.
        self._was_waiting = False
        self._short_since_s: float | None = None  # Since when it runs in part, while other members wait.

    def follow(self, kind: Kind, group: PodGroup | None) -> None:
        before, self.group, self._kind = self.group, group, kind
        if group is not None and (before is None or before.uid != group.uid):
            self._runs.resume(group.progress)
            self._status = StatusWriter(self._handle.clock, self._handle.outbox, self.changed)
            self.objections = Objections(self._handle.outbox)
        if _terms(before) != _terms(group):
            self.gathering_max_s = (group and group.timeout_s) or math.inf
            self.disruption = group.disruption if group else Disruption.BELOW_MINIMUM
            self.minimum, self.minimum_by_role = (group.min_member, group.min_by_role) if group else (0, {})
            self.subgroups.follow_group(group)
            for info in self.subgroups.members():
                self._review(info)
                self._handle.ledger.victim_index.note(info)
        self.changed()

    def welcome(self, info: PodInfo) -> None:
        self._origins.add(info)
        self._runs.arrived(info.pod)
        self._is_ours, self._active_s = True, self._handle.clock.now_s
        self._review(info)
        super().welcome(info)

    def part_with(self, info: PodInfo) -> None:
        super().part_with(info)
        self.note_departure(info)

    def note_departure(self, info: PodInfo) -> None:
        """Of its own member, or of a subgroup's."""
        self._book_reserve()  # At once, since the application that is charged for it may end with this pod.
        self._origins.discard(info)
        self.subgroups.forget(info)
        self.objections.forget(info)
        self._runs.departed(info.pod, counts=self.group is not None and not info.is_superseded)
        self.changed()

    def _review(self, info: PodInfo) -> None:
        self.subgroups.review(info, self.group)
        self.objections.review(info, self.group)

    @property
    def is_idle(self) -> bool:
        """A Workload can outlive any number of replicas, so the gang of each ends with its pods."""
        if self.members or self.subgroups.gangs:
            return False
        return self.group is None or (self.ref.dialect is Dialect.WORKLOAD and not self._runs.may_be_retried)

    @property
    def running(self) -> list[PodInfo]:
        """With its other subgroups, which are of no use without it."""
        return [*super().running, *(info for each in self.subgroups.gangs.values() for info in each.running)]

    def close(self) -> None:
        for timer in (self, (self, MinResources), (self, Stage.BROKEN)):
            self._handle.clock.cancel(timer)
        self._runs.close()

    @property
    def admission_state(self) -> Hashable:
        return self.is_open

    def admits(self, info: PodInfo) -> bool:
        return self.is_open and not (info.is_superseded or self.subgroups.has_yet_to_sort(info))

    def why_not_in_line(self, info: PodInfo | None = None) -> Refusal:
        if info is not None and info.is_superseded:
            return SUPERSEDED
        if self.group is not None:
            return self.objections.refusal or self.too_few_members()
        if self.ref.dialect.is_built_in and not self._is_readable:
            advice = f"Grant its account list and watch on {self._kind.plural} of {self._kind.group}."
            return Refusal(Reason.SKIPPED, f"Moorage cannot read its {self.title}", advice=advice)
        return Refusal(Reason.SKIPPED, f"Waiting for its {self.title} of {self._kind.group}, which does not exist")

    def reconcile(self) -> None:
        group = self.group
        if group is not None:
            # Kubernetes' status does not say how many ran, and a member that waits cannot have succeeded.
            present = len(self.members if group.dialect.is_built_in else self.at[BOUND])
            self._runs.reconcile(present, partial(self.subgroups.are_enough, group))
        self.subgroups.regroup(group)
        if group is not None:
            self.is_open = not (
                self.shortfall(self.existing).count or self._runs.is_undecided or self.objections.refusal
            )
        elif self._is_readable or self.ref.dialect.is_built_in:
            self.is_open = self._has_been_asked = self._is_unserved = False
        else:
            self.is_open = self._is_unserved
            if not self._has_been_asked and self.members:
                self._ask_whether_served()
        self.subgroups.follow_gang()
        self._book_reserve()

    @property
    def _is_readable(self) -> bool:
        return any(map(self._handle.ledger.cluster.is_available, GROUP_KINDS[self.ref.dialect]))

    # Quota for the members that do not exist yet.

    @property
    def reserve(self) -> tuple[Application | None, Resources]:
        return self._reserve

    @property
    def unused_minimum(self) -> Resources:
        if self.group is None or self._runs.current.has_used_minimum:
            return NOTHING
        unused = self.group.min_resources.beyond(self.placed_total)
        # Its other subgroups cannot draw on what is kept for it, so nothing is kept for the pods that they have.
        return replace(unused.beyond(self.subgroups.request) if self.is_half_started else unused, pods=0)

    def uncovered(self, info: PodInfo) -> Resources:
        holder, reserve = self._reserve
        return info.request.beyond(reserve) if holder is info.application else info.request

    def over_limit(self, info: PodInfo) -> OverLimit | None:
        """A limit can be lowered beneath the quota that is set aside."""
        over = super().over_limit(info)
        if over is None and self._reserve[0] is not None:
            return Moment.NOW.quota_view().over_limit(info.payer, info.request)
        return over

    def charges(self, infos: Iterable[PodInfo]) -> dict[Application, Resources]:
        charges = super().charges(infos)
        if self.members and (extra := self.unused_minimum.beyond(sum_of(charges.values()))) != NOTHING:
            payer = next(iter(self.members.values())).payer
            charges[payer] = sum_of((charges.get(payer, NOTHING), extra))
        return charges

    def _book_reserve(self) -> None:
        is_due = bool(self.members) and (self.is_half_started or (self.placed and not self.missing))
        amounts = self.unused_minimum if is_due else NOTHING
        if is_due and amounts == NOTHING and not (self.at[WAITING_FOR_GANG] or self.at[NOMINATED] or self.missing):
            self._runs.current.has_used_minimum = self.group is not None
        reserve = (next(iter(self.members.values())).payer if amounts != NOTHING else None), amounts
        if reserve != self._reserve:
            self._handle.ledger.set_aside(*self._reserve, -1)
            self._handle.ledger.set_aside(*reserve, 1)
            self._reserve = reserve
        expected = amounts if self.is_half_started else NOTHING
        self._handle.min_resources.keep(self, expected, is_lent=expected != NOTHING and self._has_stalled())

    def _has_stalled(self) -> bool:
        """Autoscalers cannot see room that is kept for pods to come, and so buy no node for the pods kept out."""
        clock = self._handle.clock
        if self._was_waiting or self.at[WAITING]:
            self._active_s, self._was_waiting = clock.now_s, bool(self.at[WAITING])
        if (wait_s := self._active_s + LENT_AFTER_S - clock.now_s) > 0 and not self._was_waiting:
            clock.after(wait_s, (self, MinResources), self.changed)
        return wait_s <= 0

    # What only the API server can say.

    def _ask_whether_served(self) -> None:
        """The API may have been installed since we last looked. If not, its label means nothing, as on YuniKorn."""

        def replied(reply: Replied) -> None:
            lacks_only_object = f'"{self.subject.name}" not found' in reply.detail
            self._is_unserved = reply.outcome in (Outcome.MISSING, Outcome.REFUSED) and not lacks_only_object
            if reply.outcome is Outcome.REFUSED and (first := next(iter(self.members.values()), None)):
                why = (
                    f"The pods of {self.title} are scheduled one by one, since Moorage may not read it: {reply.detail}"
                )
                self._handle.outbox.announce(first.pod, "Warning", "GangScheduling", why)
            if not (self._is_unserved or self.is_idle):
                self._handle.clock.after(ASK_AGAIN_S, self, ask_again)
            self.changed()

        def ask_again() -> None:
            self._has_been_asked = False
            self.changed()

        self._has_been_asked = True
        self._handle.outbox.ask(Read(self._kind, self.subject), replied)

    # The status.

    def show_progress(self) -> None:
        group, clock = self.group, self._handle.clock
        if group is None or group.dialect is Dialect.WORKLOAD or self._runs.is_reading_ends:
            return
        if not self._is_ours:
            if group.dialect is not Dialect.VOLCANO or group.progress.stage or group.conditions:
                return
            if (young_s := group.created_s + UNCLAIMED_S - clock.now_s) > 0:
                clock.after(young_s, self, self.changed)
                return
        bound = sum(len(gang.at[BOUND]) for gang in (self, *self.subgroups.gangs.values()))
        stage, run, refusal = self._stage(group, bound), self._runs.current, self.objections.refusal
        message = {Stage.PENDING: "Too few pods exist", Stage.QUEUED: "Waiting for room"}.get(stage, "")
        progress = Progress(stage, bound, run.succeeded, run.failed, refusal.summary if refusal else message)
        self._status.show(self._kind, group, progress)

    def _stage(self, group: PodGroup, bound: int) -> Stage:
        run = self._runs.current
        if self._is_stuck_in_part(group):
            return Stage.BROKEN
        if bound:
            return Stage.RUNNING
        if not (self.members or self.subgroups.gangs) and (run.succeeded or run.failed):
            return Stage.FAILED if run.failed and run.succeeded < group.min_member else Stage.SUCCEEDED
        return Stage.QUEUED if self.members and self.is_open else Stage.PENDING

    def _is_stuck_in_part(self, group: PodGroup) -> bool:
        """A Volcano Job may be set to restart when it is told so. A replacement that is about to start is no cause."""
        clock = self._handle.clock
        if not (self.at[BOUND] and self.at[WAITING] and self.missing):
            self._short_since_s = None
            return False
        if self._short_since_s is None:
            self._short_since_s = -math.inf if group.progress.stage is Stage.BROKEN else clock.now_s
        if (wait_s := self._short_since_s + STUCK_AFTER_S - clock.now_s) > 0:
            clock.after(wait_s, (self, Stage.BROKEN), self.changed)
        return wait_s <= 0


def _terms(group: PodGroup | None) -> PodGroup | None:
    """All but what a write to its status changes."""
    return group and replace(group, version=0, progress=Progress(None), conditions=())
