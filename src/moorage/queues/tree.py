"""Queues and the applications in them: who has what, and who asks for more."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum

from moorage.model.resources import Tally
from moorage.queues.priorities import Priorities

ROOT = "root"
STATE_LOG_MAX = 100  # A namespace's shared application can go between Running and Completing for years.


@dataclass(slots=True, eq=False, kw_only=True)
class Account:
    """Totals over the pods of an application, or of all the applications below a queue."""

    allocated: Tally = field(default_factory=Tally)
    pending: Tally = field(default_factory=Tally)
    priorities: Priorities = field(default_factory=Priorities)  # Of the pending pods.


@dataclass(slots=True, eq=False, repr=False)
class Queue(Account):
    path: str
    parent: "Queue | None" = None
    is_leaf: bool = False
    is_dynamic: bool = False
    children: dict[str, "Queue"] = field(default_factory=dict)
    applications: dict["Application", None] = field(default_factory=dict)
    lineage: tuple["Queue", ...] = field(init=False)  # From this queue up to the root.

    def __post_init__(self) -> None:
        self.lineage = (self, *(self.parent.lineage if self.parent else ()))

    def walk(self) -> Iterator["Queue"]:
        yield self
        for child in self.children.values():
            yield from child.walk()


class State(StrEnum):
    ACCEPTED = "Accepted"
    RUNNING = "Running"
    COMPLETING = "Completing"
    COMPLETED = "Completed"


@dataclass(slots=True, eq=False, repr=False)
class Application(Account):
    id: str
    namespace: str
    queue: Queue
    user: str
    groups: tuple[str, ...]
    originator: str  # The UID of its first pod.
    submitted_s: int
    pods: dict[str, None] = field(default_factory=dict)  # UIDs.
    peak: Tally = field(default_factory=Tally)
    started_s: float | None = None
    state_log: list[tuple[float, State]] = field(default_factory=list)
    accounts: tuple[Account, ...] = field(init=False)  # All that its pods are charged to.

    def __post_init__(self) -> None:
        self.accounts = (self, *self.queue.lineage)

    @property
    def state(self) -> State:
        return self.state_log[-1][1]

    def note_peak(self) -> None:
        for resource, amount in self.allocated.items():
            self.peak[resource] = max(amount, self.peak[resource])

    def enter(self, state: State, now_s: float) -> None:
        self.state_log.append((now_s, state))
        del self.state_log[:-STATE_LOG_MAX]
        if state is State.RUNNING:
            self.started_s = now_s


class QueueTree:
    """YuniKorn's built-in configuration: below the root, a leaf for each namespace that has applications."""

    def __init__(self) -> None:
        self.root = Queue(ROOT)

    def find(self, path: str) -> Queue | None:
        first, *names = path.lower().split(".")
        queue = self.root if first == ROOT else None
        for name in names:
            queue = queue.children.get(name) if queue else None
        return queue

    def leaf_for(self, namespace: str) -> Queue:
        if namespace not in self.root.children:
            self.root.children[namespace] = Queue(f"{ROOT}.{namespace}", self.root, is_leaf=True, is_dynamic=True)
        return self.root.children[namespace]

    def prune(self, queue: Queue) -> None:
        """Remove a dynamic queue if nothing is in it, and then its parents likewise."""
        for unused in queue.lineage:
            if unused.parent is None or not unused.is_dynamic or unused.applications or unused.children:
                return
            unused.parent.children.pop(unused.path.rpartition(".")[2], None)
