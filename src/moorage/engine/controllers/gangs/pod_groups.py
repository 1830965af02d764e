"""The dialects that have a PodGroup object. The real pods are the members, and all are placed in one step."""

import math
from collections.abc import Callable, Hashable, Iterable

from msgspec.structs import replace

from moorage.engine.cache.statement import Moment
from moorage.engine.commands import Read
from moorage.engine.controllers.gangs.origins import SUPERSEDED, Origins
from moorage.engine.controllers.gangs.runs import Runs
from moorage.engine.controllers.handle import Handle
from moorage.engine.core.gang import Gang
from moorage.engine.core.pod_info import BOUND, NOMINATED, WAITING_FOR_GANG, PodInfo
from moorage.engine.events import Outcome, Replied
from moorage.engine.writers.pod_group_status import StatusWriter
from moorage.model.kinds import POD_GROUPS
from moorage.model.meta import Object
from moorage.model.pod_groups import Dialect, PodGroup, Progress, Stage
from moorage.model.refusal import Reason, Refusal
from moorage.model.resources import NOTHING, Resources, sum_of
from moorage.queues.application import Application
from moorage.queues.quota import OverLimit

UNCLAIMED_S = 3  # If Volcano's own scheduler is there too, it will have taken up a group without pods by then.
ASK_AGAIN_S = 3


class PodGroupGang(Gang):
    def __init__(self, dialect: Dialect, subject: Object, handle: Handle, on_change: Callable[[Gang], None]) -> None:
        super().__init__(f"PodGroup {subject.name}", on_change)
        self.dialect, self.subject = dialect, subject
        self.group: PodGroup | None = None
        self._handle = handle
        self._status = StatusWriter(handle.clock, handle.outbox, self.changed)
        self._runs, self._origins = Runs(self, handle.outbox), Origins()
        self._is_ours = False  # It has had a member.
        self._is_unserved = False  # There is no such API to be had.
        self._has_been_asked = False
        self._reserve: tuple[Application | None, Resources] = None, NOTHING

    def follow(self, group: PodGroup | None) -> None:
        if group is not None and (self.group is None or self.group.uid != group.uid):
            self._runs.resume(group.progress)
            self._status = StatusWriter(self._handle.clock, self._handle.outbox, self.changed)
        self.group, self.gathering_max_s = group, (group and group.timeout_s) or math.inf
        self.minimum, self.minimum_by_role = (group.min_member, group.min_by_role) if group else (0, {})
        self.changed()

    def welcome(self, info: PodInfo) -> None:
        self._origins.add(info)
        self._runs.arrived(info.pod)
        self._is_ours = True
        super().welcome(info)

    def part_with(self, info: PodInfo) -> None:
        super().part_with(info)
        self._book_reserve()  # At once, since the application that is charged for it may end with this pod.
        self._origins.discard(info)
        self._runs.departed(info.pod, counts=self.group is not None and not info.is_superseded)

    @property
    def is_idle(self) -> bool:
        return not self.members and self.group is None

    def close(self) -> None:
        self._handle.clock.cancel(self)
        self._runs.close()

    @property
    def admission_state(self) -> Hashable:
        return self.is_open

    def admits(self, info: PodInfo) -> bool:
        return self.is_open and not info.is_superseded

    def why_not_in_line(self, info: PodInfo | None = None) -> Refusal:
        if info is not None and info.is_superseded:
            return SUPERSEDED
        if self.group is None:
            return Refusal(Reason.SKIPPED, f"Waiting for its {self.title} of {self.dialect}, which does not exist")
        short = self.shortfall(self.existing).count
        advice = f"It has {sum(self.existing.values()):,}, and needs {short:,} more." if short else ""
        return Refusal(Reason.SKIPPED, f"Waiting for the other pods of {self.title} to be created", advice=advice)

    def reconcile(self) -> None:
        if self.group is not None:
            self._runs.reconcile()
            self.is_open = not (self.shortfall(self.existing).count or self._runs.is_undecided)
        elif self._handle.ledger.cluster.is_available(POD_GROUPS[self.dialect]):
            self.is_open = self._has_been_asked = self._is_unserved = False
        else:
            self.is_open = self._is_unserved
            if not self._has_been_asked and self.members:
                self._ask_whether_served()
        self._book_reserve()

    # Quota for the members that do not exist yet.

    @property
    def reserve(self) -> tuple[Application | None, Resources]:
        return self._reserve

    @property
    def unused_minimum(self) -> Resources:
        if self.group is None or self._runs.current.has_used_minimum:
            return NOTHING
        return replace(self.group.min_resources.beyond(self.placed_total), pods=0)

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
        self._handle.min_resources.keep(self, amounts if self.is_half_started else NOTHING)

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
        self._handle.outbox.ask(Read(POD_GROUPS[self.dialect], self.subject), replied)

    def show_progress(self) -> None:
        group, clock = self.group, self._handle.clock
        if group is None:
            return
        if not self._is_ours:
            if group.dialect is not Dialect.VOLCANO or group.progress.stage or group.has_conditions:
                return
            if (young_s := group.created_s + UNCLAIMED_S - clock.now_s) > 0:
                clock.after(young_s, self, self.changed)
                return
        stage, run = self._stage, self._runs.current
        message = {Stage.PENDING: "Too few pods exist", Stage.QUEUED: "Waiting for room"}.get(stage, "")
        self._status.show(group, Progress(stage, len(self.at[BOUND]), run.succeeded, run.failed, message))

    @property
    def _stage(self) -> Stage:
        run = self._runs.current
        if not self.members and (run.succeeded or run.failed):
            return Stage.FAILED if run.failed and run.succeeded < self.minimum else Stage.SUCCEEDED
        if self.at[BOUND]:
            return Stage.BROKEN if self.missing else Stage.RUNNING
        return Stage.QUEUED if self.members and self.is_open else Stage.PENDING
