"""From a placement to a bound pod, or all the way back to the queue.

assumed ─▶ write claims ─▶ wait for them ─▶ bind ─▶ bound
                │                │           │ ╰─ unknown ─▶ fence ─╮
                ╰────────────────┴───────────┴──────────────────────┴─▶ roll back
"""

from functools import partial
from itertools import chain

from moorage.engine.commands import Bind, Create, Patch, Request, SetCondition
from moorage.engine.core.configuration import Configuration
from moorage.engine.core.decisions import Assuming
from moorage.engine.core.gang import Gang
from moorage.engine.core.outbox import Outbox
from moorage.engine.core.pod_info import ASSUMED, BACKOFF, BOUND, WAITING, PodInfo
from moorage.engine.events import Replied
from moorage.engine.facts import PodRolledBack
from moorage.engine.placement.bind_failures import BACKOFF_LONGEST_S
from moorage.engine.placement.finder import NodeFinder
from moorage.engine.writers.binding.attempt import RELEASE, TRIES_MAX, Attempt, Failure
from moorage.engine.writers.binding.claiming import Claiming
from moorage.engine.writers.binding.device_cleanup import DeviceCleanup
from moorage.engine.writers.binding.device_steps import DeviceSteps
from moorage.engine.writers.binding.device_writes import DeviceWrites
from moorage.engine.writers.binding.extended_steps import ExtendedSteps
from moorage.engine.writers.binding.steps import Broken, Wait
from moorage.engine.writers.conditions import Conditions, condition_for
from moorage.fit.changes import Subscriptions
from moorage.fit.choice import Choice
from moorage.model.kinds import DEVICE_CLAIM, NODE

GANG_FAILURES_MAX = 3  # Attempts of one member, after which a gang that has not started gives its room back.

_LOGGER = "shim.cache.task"


class Binder:
    """Each attempt has two timers: the pause before its next step, keyed by its pod, and its claims' deadline."""

    def __init__(
        self, configuration: Configuration, finder: NodeFinder, conditions: Conditions, outbox: Outbox
    ) -> None:
        ledger, clock = finder.ledger, outbox.clock
        self.attempts: dict[str, Attempt] = {}  # By UID: exactly the assumed pods.
        self._finder, self._failures = finder, finder.bind_failures
        self.device_writes = DeviceWrites(ledger.cluster.devices, ledger.cluster.changes)
        self.device_cleanup = DeviceCleanup(ledger, self.device_writes, clock, outbox)
        self._device_steps = DeviceSteps(ledger.cluster.table, ledger.cluster.devices, self.device_writes, clock)
        self._configuration, self._ledger, self._cluster = configuration, ledger, ledger.cluster
        self._conditions, self._clock, self._outbox = conditions, clock, outbox
        self._due: dict[Attempt, None] = {}
        self._waits = Subscriptions[Attempt]()

    def __bool__(self) -> bool:
        return bool(self._due or self.device_cleanup)

    def start(self, info: PodInfo, choice: Choice) -> None:
        for check in self._outbox.checkers:
            check(Assuming(info, choice.node))
        self._ledger.place(info, choice)
        attempt = self.attempts[info.pod.uid] = Attempt(info, choice.node)
        extended = ExtendedSteps.of(self._ledger, self._device_steps, info) if info.pod.extended else None
        if not (choice.grants or extended):
            self._send(attempt, Bind(info.pod, choice.node))
            return
        attempt.claiming = Claiming(choice.grants, self._cluster.storage, self._device_steps, extended)
        timeout_s = self._configuration.settings.volume_bind_timeout_s
        self._clock.after(timeout_s, attempt, lambda: self._time_out(attempt, timeout_s))
        self._claim(attempt, attempt.claiming)

    def conclude(self, info: PodInfo) -> None:
        """The pod has turned out to be bound, by us or by another, or to have ended."""
        pod = info.pod
        self._failures.forget(pod.uid)
        self._clock.cancel(info)
        if (attempt := self.attempts.get(pod.uid)) is None:
            return
        self._close(attempt)
        if pod.node == attempt.node:
            self._failures.clear(pod.node)
            self._outbox.announce(pod, "Normal", "Scheduled", f"Successfully assigned {pod.key} to node {pod.node}")
            self._outbox.info(_LOGGER, "pod bound", pod=pod.key, node=pod.node)

    def _replied(self, attempt: Attempt, reply: Replied) -> None:
        """Whatever the reply says about the object itself has been taken in already."""
        if isinstance(request := reply.request, Patch) and request.kind is DEVICE_CLAIM:
            self.device_writes.replied(request, reply.outcome)
        if attempt.request is request:
            attempt.request = None
            self._clock.after(attempt.note(reply), attempt.info, lambda: self._due.setdefault(attempt))

    def take_in_changes(self) -> None:
        """Look again at the attempts that are waiting for something that has changed."""
        self._due |= self._waits.touched_by(self._cluster.changes)
        self.device_cleanup.take_in_changes()

    def advance(self) -> None:
        due, self._due = self._due, {}
        for attempt in due:
            self._advance(attempt)
        self.device_cleanup.advance()

    def _advance(self, attempt: Attempt) -> None:
        self._waits.cancel(attempt)
        if attempt.reread is not None:
            read, attempt.reread = attempt.reread, None
            self._send(attempt, read)
            return
        # Time may have passed since the placement, and the pod, the node or its other pods may have changed.
        pod = attempt.info.pod
        if why_not := self._finder.objection(attempt.info, with_claims=attempt.claiming is None):
            attempt.give_up(why_not, blame_node=False)
        if attempt.claiming and not attempt.failure:
            self._claim(attempt, attempt.claiming)
        elif attempt.failure is None:
            self._send(attempt, Bind(pod, attempt.node))
        elif not attempt.in_doubt:
            self._roll_back(attempt, attempt.failure)
        elif why_not or attempt.failures % TRIES_MAX != TRIES_MAX - 1:
            fence = SetCondition(pod, condition_for(attempt.failure.refusal), self._clock.now_s, fence=True)
            self._send(attempt, fence)
        else:
            self._send(attempt, Bind(pod, attempt.node))  # If fences never get through, a binding still might.

    def _claim(self, attempt: Attempt, claiming: Claiming) -> None:
        node = self._cluster.node(attempt.node)
        assert node is not None
        match step := claiming.next_step(node):
            case Patch():
                if step.kind is DEVICE_CLAIM:
                    self.device_writes.sent(step)
                self._send(attempt, step)
            case Create():
                self._send(attempt, step)
            case Wait():
                self._waits.subscribe(attempt, (*step.wakes_on, (NODE, node.name)))
            case Broken():
                attempt.give_up(step.why, blame_node=step.blame_node)
                self._advance(attempt)
            case None:
                attempt.claiming, attempt.failures = None, 0
                self._clock.cancel(attempt)
                self._advance(attempt)

    def _time_out(self, attempt: Attempt, timeout_s: float) -> None:
        node = self._cluster.node(attempt.node)
        step = attempt.claiming.next_step(node) if attempt.claiming and node else None
        what = step.what if isinstance(step, Wait) else "its claims"
        attempt.give_up(f"gave up after {timeout_s:g} s of waiting for {what}", blame_node=True)
        assert attempt.failure is not None
        self._roll_back(attempt, attempt.failure)

    def _send(self, attempt: Attempt, request: Request) -> None:
        attempt.request = request
        self._outbox.ask(request, partial(self._replied, attempt))

    def _close(self, attempt: Attempt) -> None:
        del self.attempts[attempt.info.pod.uid]
        self._due.pop(attempt, None)
        attempt.request = None
        if attempt.claiming is not None:
            self._waits.cancel(attempt)
            self._clock.cancel(attempt)

    def _cannot_bind(self, info: PodInfo, gang: Gang) -> bool:
        """No member runs, and all that are trying have failed again and again."""
        trying = chain([info], gang.at[ASSUMED])
        if any(self._failures.count(each.pod.uid) < GANG_FAILURES_MAX for each in trying):
            return False
        return all(each.membership.is_placeholder or each.pod.deleting or each.is_superseded for each in gang.at[BOUND])

    def _roll_back(self, attempt: Attempt, failure: Failure) -> None:
        info, pod, message = attempt.info, attempt.info.pod, failure.refusal.message
        self._close(attempt)
        # If another pod took a member's room while it backs off, its gang would be left half started.
        keeps_room = info.gang and not info.membership.is_placeholder and self._cluster.node(attempt.node)
        self._ledger.move(info, BACKOFF, attempt.node if keeps_room else "")
        backoff_s = self._failures.failed(pod.uid, attempt.node, blame_node=failure.blame_node)
        if keeps_room and info.gang and self._cannot_bind(info, info.gang):
            backoff_s = BACKOFF_LONGEST_S  # Long enough for other jobs to take the room.
            for member in [each for each in info.gang.at[BACKOFF] if each.node]:
                self._ledger.move(member, BACKOFF)
        self._clock.after(backoff_s, info, lambda: self._ledger.move(info, WAITING))
        self._conditions.tell([pod.uid], failure.refusal)
        self.device_cleanup.deallocate(self._cluster.devices.claims_of(pod))
        self._outbox.announce(pod, "Warning", failure.event_reason, message)
        self._outbox.journal.note(PodRolledBack(info.payer, pod, attempt.node, failure.event_reason, message))
        self._outbox.warn(
            _LOGGER, "placement rolled back", pod=pod.key, node=attempt.node, release=RELEASE, why=message
        )
