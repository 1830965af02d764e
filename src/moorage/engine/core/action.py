"""Background work that looks at many pods. It is put off, done once for many changes, and done in steps."""

import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import ClassVar, NamedTuple

from moorage.engine.core.clock import Clock
from moorage.engine.core.topics import EVENT, LINE
from moorage.fit.changes import Changes
from moorage.fit.rule import Topic
from moorage.model.timing import Step, Timer

ITEMS_PER_STEP = 100  # Of up to fifty microseconds each.
SCHEDULED_EVERY_S = 0.25  # While pods are active. Otherwise actions are scheduled as soon as they are woken.


class Throttle(NamedTuple):
    """Keeps an action to a small part of a core: the more a run has done, the longer the pause before the next."""

    per_effort_s: float
    shortest_s: float
    longest_s: float

    def pause_s(self, effort: float) -> float:
        return min(max(self.per_effort_s * effort, self.shortest_s), self.longest_s)


class Action(ABC):
    wakes_on: ClassVar[frozenset[Topic]] = frozenset((EVENT, LINE))
    deadline_s: ClassVar[float | None] = None  # How long active pods may keep it waiting. None is no limit.
    weight: ClassVar[int] = 1  # A step takes about as long as so many placements.
    timed_as: ClassVar[Step | None] = None

    def __init__(self, clock: Clock) -> None:
        self.steps: Iterator[None] | None = None  # While a run is under way.
        self.overdue_s = math.inf  # From then on, that run gets steps even while pods are active.
        self._clock = clock
        self._due_s: float | None = None
        self._runs_again = False

    @abstractmethod
    def delay_s(self, topics: Collection[Topic]) -> float | None:
        """How soon to run, now that these topics have changed. None if there is nothing to do."""

    @abstractmethod
    def run(self) -> Iterator[None]:
        """Yield after each short step. Anything can have happened by the time it resumes."""

    def schedule(self, delay_s: float) -> None:
        """Begin a run within this time."""
        due_s = self._clock.now_s + delay_s
        if self._due_s is None or due_s < self._due_s:
            self._due_s = due_s
            self._clock.after(delay_s, self, self._begin)

    def step(self) -> None:
        if self.steps is not None and next(self.steps, self) is self:
            self.steps, self.overdue_s = None, math.inf
            if self._runs_again:
                self._start()

    def _begin(self) -> None:
        self._due_s, self._runs_again = None, self.steps is not None
        if self.steps is None:
            self._start()

    def _start(self) -> None:
        self.steps, self._runs_again = self.run(), False
        if self.deadline_s is not None:
            self.overdue_s = self._clock.now_s + self.deadline_s


class Actions:
    """Runs the actions in the order given, so an earlier one finishes before a later one takes a step."""

    def __init__(self, actions: Sequence[Action], clock: Clock) -> None:
        self._actions, self._clock = actions, clock
        self._with_deadline = deque(action for action in actions if action.deadline_s is not None)
        self._scheduled_s = -math.inf
        self._subscribed = frozenset[Topic]().union(*(action.wakes_on for action in actions))
        self._changed = set[Topic]()  # Since the actions were last scheduled.

    def __bool__(self) -> bool:
        return bool(self._changed) or any(action.steps for action in self._actions)

    def take_in(self, changes: Changes) -> None:
        self._changed |= self._subscribed & changes.topics.keys()

    def step(self, timer: Timer | None) -> int:
        """For when no pod is active. Returns the weight of what it did, which is 0 if there was nothing to do."""
        if self._changed:
            self._schedule()
            return 1
        action = next((each for each in self._actions if each.steps), None)
        return 0 if action is None else _step(action, timer)

    def step_overdue(self, timer: Timer | None) -> None:
        """For once in each slice. Where several are overdue, they take turns."""
        now_s = self._clock.now_s
        if self._changed and now_s >= self._scheduled_s + SCHEDULED_EVERY_S:
            self._schedule()
        for action in self._with_deadline:
            if action.overdue_s <= now_s:
                self._with_deadline.remove(action)
                self._with_deadline.append(action)
                _step(action, timer)
                return

    def _schedule(self) -> None:
        changed, self._changed, self._scheduled_s = self._changed, set(), self._clock.now_s
        for action in self._actions:
            if (topics := action.wakes_on & changed) and (delay_s := action.delay_s(topics)) is not None:
                action.schedule(delay_s)


def in_steps(work: Iterable[object], items: int = ITEMS_PER_STEP) -> Iterator[None]:
    """Group small pieces of work into steps. Work that fits one step does not yield at all."""
    for count, _ in enumerate(work, 1):
        if not count % items:
            yield


def _step(action: Action, timer: Timer | None) -> int:
    if timer:
        timer.lap(None)
    action.step()
    if timer:
        timer.lap(action.timed_as)
    return action.weight
