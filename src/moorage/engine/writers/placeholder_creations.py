"""Creating placeholders, and making sure that each comes to exist once."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from moorage.engine.commands import Create, Delete, Read
from moorage.engine.core.clock import Clock, back_off
from moorage.engine.core.outbox import Outbox
from moorage.engine.events import Outcome, Replied
from moorage.model.counts import Counts
from moorage.model.kinds import POD
from moorage.model.pod import Pod

OPEN_MAX = 32  # Bindings share the lane, and must not queue behind a thousand creations.
RETRY_FIRST_S, RETRY_LONGEST_S = 0.2, 15


@dataclass(slots=True, eq=False)
class _Creation:
    role: str
    request: Create
    failures: int = 0


class PlaceholderCreations:
    """An order is open until the watch shows its pod. Meanwhile it is sent again and again under the same name."""

    def __init__(self, clock: Clock, outbox: Outbox, on_change: Callable[[], None]) -> None:
        self.by_role = Counts[str]()
        self.refusal = ""  # What the API server said, if it will not have one of them.
        self._open: dict[str, _Creation] = {}  # By the pod's name.
        self._due: dict[_Creation, None] = {}
        self._clock, self._outbox, self._on_change = clock, outbox, on_change

    @property
    def room(self) -> int:
        return OPEN_MAX - len(self._open)

    def place(self, role: str, request: Create) -> None:
        order = self._open[request.subject.name] = _Creation(role, request)
        self.by_role.add(role, 1)
        self._due[order] = None

    def send(self) -> None:
        for order in self._due:
            self._outbox.ask(order.request, partial(self._created, order))
        self._due.clear()

    def close(self, name: str) -> None:
        if (order := self._open.pop(name, None)) is not None:
            self.by_role.add(order.role, -1)
            self._due.pop(order, None)
            self._clock.cancel(order)
            if not self._open:
                self.refusal = ""

    def close_all(self) -> None:
        for name in list(self._open):
            self.close(name)

    def _is_open(self, order: _Creation) -> bool:
        return self._open.get(order.request.subject.name) is order

    def _created(self, order: _Creation, reply: Replied) -> None:
        if not self._is_open(order):
            return
        if reply.outcome is Outcome.CONFLICT:
            self._outbox.ask(Read(POD, order.request.subject), partial(self._found, order))
            return
        if reply.outcome is Outcome.REFUSED:
            self.refusal = reply.detail
            self._on_change()
        self._retry(order, reply)

    def _found(self, order: _Creation, reply: Replied) -> None:
        """The name is taken: by an earlier try, or by a pod that has failed and that the watch does not show."""
        if not self._is_open(order):
            return
        pod = reply.subject
        if not isinstance(pod, Pod) or (pod.is_placeholder and not pod.finished and not pod.deleting):
            self._retry(order, reply)
            return
        if pod.is_placeholder and pod.finished:
            self._outbox.send(Delete(pod))
        self.close(pod.name)
        self._on_change()

    def _retry(self, order: _Creation, reply: Replied) -> None:
        def again() -> None:
            self._due[order] = None
            self._on_change()

        order.failures += 1
        is_done = reply.outcome is Outcome.DONE
        delay_s = RETRY_LONGEST_S if is_done else back_off(order.failures, RETRY_FIRST_S, RETRY_LONGEST_S)
        self._clock.after(max(delay_s, reply.retry_after_s), order, again)
