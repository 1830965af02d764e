"""How a PodGroup's members have ended, and whether a new pod belongs to the same run.

A member that has succeeded is not missing, so that the retry of another can start alone. That must not carry over into
the job's next run, which has to be whole again. How long the group was without pods tells nothing either way.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from moorage.engine.commands import Read
from moorage.engine.core.clock import back_off
from moorage.engine.core.gang import Gang
from moorage.engine.core.outbox import Outbox
from moorage.engine.core.pod_info import GONE
from moorage.engine.events import Outcome, Replied
from moorage.model.counts import Counts
from moorage.model.kinds import POD
from moorage.model.origin import Origin
from moorage.model.pod import Pod
from moorage.model.pod_groups import Progress

SIBLINGS_S = 3  # Pods that a controller creates together are at most this far apart.
RETRY_FIRST_S, RETRY_LONGEST_S = 0.5, 30


@dataclass(slots=True, eq=False)
class Run:
    successes: Counts[Origin | None] = field(default_factory=Counts)  # None for those that only the status tells of.
    failed: int = 0
    unseen: int = 0  # They ended while no scheduler was watching. They may have succeeded, and then never come back.
    has_lost_member: bool = False  # A member has failed or been deleted, so a retry may come.
    last_success: Pod | None = None
    has_used_minimum: bool = False  # Its pods have once used all of `minResources`.

    @property
    def succeeded(self) -> int:
        return sum(self.successes.values())


class Runs:
    """It keeps the gang's `excused` up."""

    def __init__(self, gang: Gang, outbox: Outbox) -> None:
        self.current = Run()
        self._gang, self._outbox, self._clock = gang, outbox, outbox.clock
        self._ran_before = 0  # By the status that we found.
        self._latest_origin: Origin | None = None
        self._newcomer: Pod | None = None  # The last pod to come while no member ran, until its run is known.
        self._siblings_until_s = 0.0
        self._is_reading = False
        self._unread_ends = set[str]()  # By UID.

    @property
    def is_reading_ends(self) -> bool:
        """A member has ended, and it is not yet known how."""
        return bool(self._unread_ends)

    @property
    def may_be_retried(self) -> bool:
        """Whether a later pod might need to know of this run's successes."""
        return self.is_reading_ends or (self.current.has_lost_member and self._gang.excused > 0)

    @property
    def is_undecided(self) -> bool:
        """The members may be retries, or the first pods of a new run."""
        return self._newcomer is not None and self._gang.excused > 0

    def resume(self, progress: Progress) -> None:
        """The PodGroup is new to us, and its status is all that is known of its past."""
        run = Run(failed=progress.failed, has_lost_member=progress.failed > 0)
        run.successes.add(None, max(progress.succeeded, 0))
        self._ran_before = progress.running
        self._switch_to(run)

    def arrived(self, pod: Pod) -> None:
        run, origin = self.current, pod.origin
        if origin is not None and origin != self._latest_origin:
            self._latest_origin = origin
            for earlier in list(filter(origin.replaces, run.successes)):
                del run.successes[earlier]
        if pod.node and run.unseen:  # It had not ended, but was waiting for its queue.
            run.unseen -= 1
        self._switch_to(run)
        if not self._gang.is_committed:
            self._newcomer, self._siblings_until_s = pod, min(pod.created_s, self._clock.now_s) + SIBLINGS_S

    def departed(self, pod: Pod, *, counts: bool) -> None:
        """With `counts`, how it ended matters."""
        if not self._gang.members:
            self._newcomer = None
        if counts and pod.node and not pod.deleting:
            self._learn_end(self.current, pod, 0)
        elif counts:
            self.current.has_lost_member = True

    def reconcile(self, present: int, are_enough: Callable[[], bool]) -> None:
        """`present` is how many of the members that the status counted can still be seen.

        `are_enough` says whether the members would be whole without any successes.
        """
        gang, run = self._gang, self.current
        if self._ran_before > present:
            run.unseen, run.has_lost_member = self._ran_before - present, True
            self._switch_to(run)
        self._ran_before = 0
        if (pod := self._newcomer) is None:
            return
        if gang.is_committed or (pod.is_of_job and pod.origin in run.successes):
            self._newcomer = None
        elif are_enough() or (self._is_complete and not pod.is_of_job):
            self._begin_anew()
        elif self.is_undecided and not self._is_reading:
            self._await_siblings(pod)

    def close(self) -> None:
        self._clock.cancel(self)

    @property
    def _is_complete(self) -> bool:
        return not (self._gang.missing or self.current.has_lost_member)

    def _await_siblings(self, pod: Pod) -> None:
        """If none come, the pod is a retry, unless the pods that succeeded have been cleared away for a restart."""
        if (wait_s := self._siblings_until_s - self._clock.now_s) > 0:
            self._clock.after(wait_s, self, self._gang.changed)
        elif (success := self.current.last_success) is None:
            self._newcomer = None
        else:
            self._is_reading = True
            self._outbox.ask(Read(POD, success), partial(self._looked_for, success, pod))

    def _looked_for(self, success: Pod, newcomer: Pod, reply: Replied) -> None:
        self._is_reading, found = False, reply.subject
        is_replaced = isinstance(found, Pod) and (found.uid != success.uid or found.deleting)
        if newcomer is self._newcomer and (is_replaced or reply.outcome is Outcome.MISSING):
            self._begin_anew()
        elif newcomer is self._newcomer:
            self._newcomer = None
        self._gang.changed()

    def _learn_end(self, run: Run, pod: Pod, failures: int) -> None:
        """The watch shows a pod that has ended as deleted."""

        def replied(reply: Replied) -> None:
            found = reply.subject
            is_forgotten = self._gang.is_idle
            self._unread_ends.discard(pod.uid)
            if is_forgotten:
                return
            self._gang.changed()
            if run is not self.current:
                return
            if reply.outcome in (Outcome.DEFERRED, Outcome.UNKNOWN):
                self._unread_ends.add(pod.uid)
                delay_s = back_off(failures + 1, RETRY_FIRST_S, RETRY_LONGEST_S)
                self._clock.after(delay_s, (self, pod.uid), partial(self._learn_end, run, pod, failures + 1))
            elif isinstance(found, Pod) and found.uid == pod.uid and found.finished:
                self._note_end(found)
            else:
                run.has_lost_member = True

        if pod.finished and pod.version != GONE:
            self._note_end(pod)
        else:
            self._unread_ends.add(pod.uid)
            self._outbox.ask(Read(POD, pod), replied)

    def _note_end(self, pod: Pod) -> None:
        run, latest = self.current, self._latest_origin
        if pod.failed:
            run.failed, run.has_lost_member = run.failed + 1, True
        elif latest is None or latest == pod.origin or not latest.replaces(pod.origin):
            run.successes.add(pod.origin, 1)
            run.last_success = pod
        self._switch_to(run)
        self._gang.changed()

    def _begin_anew(self) -> None:
        self._newcomer = None
        self._switch_to(Run())

    def _switch_to(self, run: Run) -> None:
        self.current, self._gang.excused = run, run.succeeded + run.unseen
