"""Queues and the applications in them: who has what, and who asks for more."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum

from moorage.model.pod import Pod
from moorage.model.resources import Resources, Tally
from moorage.queues.priorities import NO_PRIORITY, Priorities

ROOT = "root"
STATE_LOG_MAX = 100  # A namespace's shared application can go between Running and Completing for years.


@dataclass(slots=True, eq=False, repr=False)
class Queue:
    path: str
    parent: "Queue | None" = None
    is_leaf: bool = False
    is_dynamic: bool = False
    children: dict[str, "Queue"] = field(default_factory=dict)
    applications: dict["Application", None] = field(default_factory=dict)
    allocated: Tally = field(default_factory=Tally)
    demand: int = 0  # All pending amounts in one number. If a queue asks for more of everything, this is larger.
    priorities: Priorities = field(default_factory=Priorities)  # The highest of each application or child.
    lineage: tuple["Queue", ...] = field(init=False)  # From this queue up to the root.

    def __post_init__(self) -> None:
        self.lineage = (self, *(self.parent.lineage if self.parent else ()))

    @property
    def pending(self) -> Tally:
        """No decision needs this, so it is summed only when someone asks."""
        total = Tally()
        for queue in self.walk():
            for application in queue.applications:
                total.add(application.pending.total())
        return total

    def pass_up(self, old: int, new: int) -> None:
        """The highest priority of one of its applications or children has changed."""
        highest = self.priorities.highest
        self.priorities.replace(old, new)
        if self.parent is not None and self.priorities.highest != highest:
            self.parent.pass_up(highest, self.priorities.highest)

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
class Application:
    id: str
    namespace: str
    queue: Queue
    user: str
    groups: tuple[str, ...]
    originator: str  # The UID of its first pod.
    submitted_s: int
    pods: dict[str, None] = field(default_factory=dict)  # UIDs.
    allocated: Tally = field(default_factory=Tally)
    pending: Tally = field(default_factory=Tally)
    priorities: Priorities = field(default_factory=Priorities)  # Of its pending pods.
    peak: dict[str, int] = field(default_factory=dict)
    started_s: float | None = None
    state_log: list[tuple[float, State]] = field(default_factory=list)

    @property
    def state(self) -> State:
        return self.state_log[-1][1]

    def allocate(self, request: Resources, sign: int) -> None:
        """Charge a pod that holds a node, or with a sign of -1 take that back."""
        self.allocated.add(request, sign)
        for queue in self.queue.lineage:
            queue.allocated.add(request, sign)

    def ask(self, pod: Pod, sign: int) -> None:
        """Count a pod as pending, or with a sign of -1 take that back."""
        request = pod.request
        self.pending.add(request, sign)
        size = request.cpu + request.memory + request.pods
        for _, amount in request.others:
            size += amount
        for queue in self.queue.lineage:
            queue.demand += sign * size
        highest = self.priorities.highest
        if sign > 0:
            self.priorities.replace(NO_PRIORITY, pod.priority)
        else:
            self.priorities.replace(pod.priority, NO_PRIORITY)
        if self.priorities.highest != highest:
            self.queue.pass_up(highest, self.priorities.highest)

    def note_peak(self) -> None:
        for resource, amount in self.allocated.named().items():
            self.peak[resource] = max(amount, self.peak.get(resource, 0))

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
