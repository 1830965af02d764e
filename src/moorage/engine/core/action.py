"""Background work that looks at many pods. It is put off, done once for many changes, and done in steps."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from typing import ClassVar

from moorage.engine.core.clock import Clock
from moorage.engine.core.topics import EVENT, LINE
from moorage.fit.changes import Changes
from moorage.fit.rule import Topic
from moorage.model.timing import Step, Timer


class Action(ABC):
    wakes_on: ClassVar[frozenset[Topic]] = frozenset((EVENT, LINE))
    weight: ClassVar[int] = 1  # A step takes about as long as so many placements.
    timed_as: ClassVar[Step | None] = None

    def __init__(self, clock: Clock) -> None:
        self.steps: Iterator[None] | None = None  # While a run is under way.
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
            self.steps, self._runs_again = self.run() if self._runs_again else None, False

    def _begin(self) -> None:
        self._due_s, self._runs_again = None, self.steps is not None
        self.steps = self.steps or self.run()


class Actions:
    """Runs the actions in the order given, so an earlier one finishes before a later one takes a step."""

    def __init__(self, actions: Sequence[Action]) -> None:
        self._actions = actions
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

    def _schedule(self) -> None:
        changed, self._changed = self._changed, set()
        for action in self._actions:
            if (topics := action.wakes_on & changed) and (delay_s := action.delay_s(topics)) is not None:
                action.schedule(delay_s)


def _step(action: Action, timer: Timer | None) -> int:
    if timer:
        timer.lap(None)
    action.step()
    if timer:
        timer.lap(action.timed_as)
    return action.weight
