"""YuniKorn's dialect: placeholders take the room, and then each real pod replaces one.

new ─▶ forming ─▶ running ─▶ over
▲▼        ╰─ timed out ──────╯
flawed
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from enum import Enum, auto
from itertools import chain

from moorage.engine.controllers.applications.lifecycle import COMPLETING_S
from moorage.engine.controllers.gangs.declaration import flaw_in_words, objection_to
from moorage.engine.controllers.gangs.origins import SUPERSEDED, Origins
from moorage.engine.controllers.gangs.placeholders import Placeholders
from moorage.engine.controllers.handle import Handle
from moorage.engine.core.gang import Entry, Gang
from moorage.engine.core.outbox import Severity
from moorage.engine.core.pod_info import ASSUMED, BOUND, REJECTED, PodInfo
from moorage.model.meta import YEAR_9999_S, timestamp
from moorage.model.pod import Pod
from moorage.model.refusal import Reason, Refusal
from moorage.model.resources import Resources, format_amount
from moorage.model.task_groups import PolicyParameters, TaskGroupsError, read_policy, read_task_groups
from moorage.model.words import counted, in_words
from moorage.queues.application import Application, State
from moorage.queues.placement import no_queue

_TIMED_OUT = "Scheduling has timed out due to insufficient resources"  # YuniKorn's words, which operators match.


class Stage(Enum):
    NEW = auto()
    FLAWED = auto()  # A Hard gang whose annotation cannot be read, or a gang of replicas that its queue does not take.
    FORMING = auto()
    RUNNING = auto()  # It was whole. Placeholders that are left wait for their pods.
    OVER = auto()  # No placeholder has a purpose any more.


class TaskGroupGang(Gang):
    """Every pod of the application is a member, but only those that name a declared group count."""

    has_placeholders = True

    def __init__(self, application: Application, handle: Handle, on_change: Callable[[Gang], None]) -> None:
        super().__init__(f"the gang of application {application.id}", on_change)
        self.application = application
        self.stage = Stage.NEW
        self.placeholders = Placeholders(application, handle, self.changed)
        self._handle = handle
        self._real: dict[PodInfo, bool] = {}  # The pods that are no placeholders, and whether each has had a node.
        self._current: dict[PodInfo, None] = {}  # Those of them that are not being deleted, nor superseded.
        self._origins = Origins()
        self._outgrown = set[PodInfo]()  # Those that have been told that they are larger than their placeholder.
        self._declarer: Pod | None = None
        self._policy = PolicyParameters()
        self.flaw: Refusal | None = None  # Why it cannot form.
        self._is_clock_announced = False
        self._deserted_s = 0.0  # When its last real pod went.

    def welcome(self, info: PodInfo) -> None:
        super().welcome(info)
        if info.membership.is_placeholder:
            self.placeholders.arrived(info)
            return
        self._origins.add(info)
        if not self._current and info.pod.annotations.task_groups:  # A new run, under the same application id.
            self.stage = Stage.NEW
            self.placeholders.used.clear()
        self._real[info], self._current[info] = False, None

    def part_with(self, info: PodInfo) -> None:
        super().part_with(info)
        if info.membership.is_placeholder:
            self.placeholders.departed(info)
        else:
            del self._real[info]
            self._current.pop(info, None)
            self._origins.discard(info)
            self._outgrown.discard(info)
            self._deserted_s = self._handle.clock.now_s

    def count(self, info: PodInfo, entry: Entry, sign: int) -> None:
        super().count(info, entry, sign)
        if info.membership.is_placeholder:
            self.placeholders.count(info, entry, sign)
        elif sign > 0 and not entry.stays:
            self._current.pop(info, None)
        elif sign > 0 and info.node and not self._real[info]:
            self._real[info] = True
            if self.stage is Stage.FORMING:  # Someone else has bound it, so there is no holding the gang back.
                self.stage = Stage.RUNNING
            if info.membership.role in self.minimum_by_role:
                self.placeholders.used.add(info.membership.role, 1)

    def admits(self, info: PodInfo) -> bool:
        if info.membership.is_placeholder:
            return not info.is_discarded and (self.is_open or self.stage is Stage.RUNNING)
        return self.stage in (Stage.RUNNING, Stage.OVER) and not info.is_superseded

    def why_not_in_line(self, info: PodInfo) -> Refusal | None:
        if info.is_superseded:
            return SUPERSEDED
        if self.stage is Stage.FLAWED:
            return self.flaw
        if refusal := self.placeholders.creations.refusal:
            return Refusal(Reason.SKIPPED, "A placeholder of its gang cannot be created", advice=refusal)
        if info.membership.is_placeholder:
            return None
        return Refusal(Reason.SKIPPED, f"Waiting until all the placeholders of {self.title} are bound")

    def placeholder_for(self, info: PodInfo) -> PodInfo | None:
        return (
            None if info.membership.is_placeholder else next(iter(self.placeholders.bound[info.membership.role]), None)
        )

    def uncovered(self, info: PodInfo) -> Resources:
        placeholder, request = self.placeholder_for(info), info.request
        return request.beyond(placeholder.pod.request) if placeholder else request

    def warn_if_outgrown(self, info: PodInfo, placeholder: PodInfo) -> None:
        """Otherwise nothing would show why the pod waits, or runs elsewhere, although its gang is whole."""
        wanted, kept = info.pod.request, placeholder.pod.request
        if info in self._outgrown or not (larger := wanted.beyond(kept).named()):
            return
        self._outgrown.add(info)
        sizes = [
            f"{format_amount(name, wanted[name])} {name} instead of {format_amount(name, kept[name])}"
            for name in larger
        ]
        note = (
            f"The pod is larger than its placeholder: it asks for {in_words(sizes)}. No room is kept for the "
            f"difference, so raise the minResource of task group {info.membership.role}."
        )
        self._handle.outbox.announce(info.pod, "Warning", "GangScheduling", note, action="PlaceholderTooSmall")

    def close(self) -> None:
        self.placeholders.stop()
        self._handle.clock.cancel(self)

    def reconcile(self) -> None:
        placeholders, application = self.placeholders, self.application
        if not self._real and self.stage is not Stage.RUNNING:
            self.stage = Stage.OVER
        if self.stage in (Stage.NEW, Stage.FLAWED):
            self._begin()
        if self.stage is Stage.FORMING:
            self._form()
        if self.stage is Stage.RUNNING and self._has_passed(self._end_s):
            if placeholders.live:
                self._announce("Warning", "PlaceholderTimeOut", "The placeholders that no pod has used are deleted")
            self.stage = Stage.OVER
        self.is_open = self.stage is Stage.FORMING and (self.is_open or placeholders.all_exist)
        if self.stage is Stage.OVER:
            self.close()
        elif self._declarer is not None and self._real:
            placeholders.top_up(self._originator.pod, self._declarer)
        placeholders.trim()
        if application.state is State.RESUMING and not placeholders:
            self._handle.applications.enter(application, State.ACCEPTED)

    @property
    def admission_state(self) -> Hashable:
        return self.stage, self.is_open

    @property
    def progress(self) -> tuple[int, int]:
        """Once it has been whole, its members may come and go."""
        placed, needed = super().progress
        return placed if self.stage is Stage.FORMING else needed, needed * (self.stage is not Stage.OVER)

    @property
    def _originator(self) -> PodInfo:
        """Kubernetes deletes a placeholder whose owner is gone, so the next pod stands in."""
        first = self.members.get(self.application.originator)
        return first if first is not None and first in self._current else next(iter(self._current or self._real))

    @property
    def deadline_s(self) -> float | None:
        """Time in line costs nothing, and the timestamp is the placeholder's own, so a restart changes nothing."""
        first_bound_s = self.placeholders.first_bound_s
        return first_bound_s and first_bound_s + self._policy.timeout_s

    @property
    def _end_s(self) -> float:
        ends = self.deadline_s, None if self._real else self._deserted_s + COMPLETING_S
        return min(filter(None, ends), default=self._handle.clock.now_s)

    def _has_passed(self, moment_s: float) -> bool:
        """If not, the gang is looked at again then."""
        clock = self._handle.clock
        if moment_s > clock.now_s:
            clock.after(moment_s - clock.now_s, self, self.changed)
        return moment_s <= clock.now_s

    def _begin(self) -> None:
        placeholders, handle = self.placeholders, self._handle
        real = self._current or self._real
        running = [info for info in real if info.node]
        before, self.flaw = self.flaw, None
        current_first = (each.pod for each in chain(real, self.members.values()))
        self._declarer = next((pod for pod in current_first if pod.annotations.task_groups), None)
        placeholders.stop()
        if self._declarer is not None and not handle.configuration.settings.gang_scheduling_disabled:
            self._read(self._declarer, before.summary if before else "", may_wait=not running)
            if self.flaw:
                return
        self.minimum_by_role = {group.name: group.min_member for group in placeholders.groups}
        if not placeholders.groups:
            self.stage = Stage.OVER
        elif running:  # Nothing tells a placeholder that was lost from one whose pod has come and gone.
            self.stage, pods = Stage.RUNNING, Counter((each.membership.role, bool(each.node)) for each in real)
            for role, count in self.minimum_by_role.items():
                placeholders.used[role] = max(
                    pods[role, True], count - len(placeholders.live[role]) - pods[role, False]
                )
        else:
            placeholders.used.clear()
            self._excuse_successes(real)
            if placeholders:
                self.stage = Stage.FORMING
            else:
                self._start_forming()

    def _excuse_successes(self, real: Iterable[PodInfo]) -> None:
        """A Job that has nearly finished needs no placeholders for the pods that it will never create again."""
        one_of_each = {(info.membership.role, info.pod.origin): info.pod for info in real}
        for (role, _), pod in one_of_each.items():
            self.placeholders.used.add(role, self._handle.jobs.never_coming(pod, self.minimum_by_role.get(role, 0)))

    def _read(self, declarer: Pod, known_flaw: str, *, may_wait: bool) -> None:
        self._policy = read_policy(declarer.annotations.scheduling_policy)
        try:
            self.placeholders.groups = read_task_groups(declarer.annotations.task_groups)
        except TaskGroupsError as error:
            flaw = flaw_in_words(error)
            if self._policy.is_hard and may_wait:
                self.stage = Stage.FLAWED
                self.flaw = Refusal(Reason.SKIPPED, flaw, advice="A Hard gang waits until that is corrected.")
            if flaw != known_flaw:
                sequel = "The pods wait" if self.flaw else "The pods are scheduled one by one"
                self._announce("Warning", "TaskGroupsError", f"{flaw}. {sequel}")

    def _start_forming(self) -> None:
        assert self._declarer is not None
        groups, policy = self.placeholders.groups, self._policy
        age_s = self._handle.clock.now_s - self._declarer.created_s - 1  # Timestamps are rounded down.
        if (objection := objection_to(groups, self.application)) and self._declarer.is_replica:
            self.placeholders.stop()
            self.stage, self.flaw = Stage.FLAWED, no_queue(objection)
        elif objection:
            self._fail(Refusal(Reason.REJECTED, f"application rejected: {objection}"))
        elif policy.is_explicit and age_s >= policy.timeout_s:
            self._time_out("PlaceholderTimeout", "before any placeholder was created")
        else:
            self.stage = Stage.FORMING
            count = sum(map(self.placeholders.wanted, groups))
            self._announce("Normal", "CreatingPlaceholders", f"Creating {counted(count, 'placeholder')}")

    def _form(self) -> None:
        placeholders = self.placeholders
        if not placeholders.bound:
            placeholders.first_bound_s, self._is_clock_announced = None, False
        if placeholders.all_bound:
            self.stage = Stage.RUNNING
            self._handle.applications.pod_bound(self.application)
            self._announce("Normal", "GangReservationComplete", "All placeholders are bound, so the pods can start")
        elif placeholders.creations.refusal and not self._policy.is_hard:
            refusal = placeholders.creations.refusal
            why = f"A placeholder cannot be created, so the pods are scheduled one by one: {refusal}"
            self._announce("Warning", "PlaceholderCreateFailed", why)
            self.stage = Stage.OVER
        elif (deadline_s := self.deadline_s) and self._has_passed(deadline_s):
            bound, wanted = sum(map(len, placeholders.bound.values())), sum(self.minimum_by_role.values())
            self._time_out("PlaceholderTimeOut", f"with {bound:,} of {wanted:,} placeholders bound")
        elif deadline_s and not self._is_clock_announced:
            self._is_clock_announced = True
            self._announce(
                "Normal",
                "PlaceholderAllocated",
                f"The other placeholders have until {timestamp(min(deadline_s, YEAR_9999_S))}",
            )

    def _time_out(self, action: str, when: str) -> None:
        self._announce("Warning", action, f"The gang's {self._policy.timeout_s:,} s ran out {when}")
        if self._policy.is_hard:
            self._fail(Refusal(Reason.TIMED_OUT, _TIMED_OUT))
            return
        self.stage = Stage.OVER
        self._handle.applications.enter(self.application, State.RESUMING)
        self._announce("Warning", "GangSchedulingFailed", "The gang is Soft, so its pods are scheduled one by one")

    def _fail(self, refusal: Refusal) -> None:
        handle, self.stage = self._handle, Stage.OVER
        rejection = refusal.summary if refusal.reason is Reason.REJECTED else ""
        handle.applications.fail(self.application, self._originator.pod, rejection)
        # The pods of an earlier run may still be stopping, and hold their room until they have gone.
        for info in [each for each in self._real if each.phase not in (ASSUMED, BOUND)]:
            handle.ledger.move(info, REJECTED)
            handle.conditions.tell([info.pod.uid], refusal)
            handle.outbox.announce(info.pod, "Warning", "ApplicationFailed", refusal.summary)

    def _announce(self, severity: Severity, action: str, note: str) -> None:
        outbox = self._handle.outbox
        if self._real:
            outbox.announce(self._originator.pod, severity, "GangScheduling", f"{note.rstrip('.')}.", action=action)
        outbox.info("shim.cache.placeholder", note, application=self.application.id)
