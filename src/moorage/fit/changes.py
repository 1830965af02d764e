"""What has happened lately, and who wants to know."""

from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from moorage.fit.rule import Topic
from moorage.model.counts import Groups

NODES: Topic = "nodes"  # Any node was added, changed or removed.

_Subscriber = TypeVar("_Subscriber", bound=Hashable)


@dataclass(slots=True)
class Changes:
    # Dicts, because their order does not depend on hashing and so a run can be replayed.
    nodes: dict[str, None] = field(default_factory=dict)  # Those that changed, or that a pod has left.
    topics: dict[Topic, None] = field(default_factory=dict)

    def publish(self, topic: Topic) -> None:
        self.topics[topic] = None

    def clear(self) -> None:
        self.nodes.clear()
        self.topics.clear()

    def __bool__(self) -> bool:
        return bool(self.nodes or self.topics)

    @contextmanager
    def muted(self) -> Iterator[None]:
        """For changes that will be undone before anybody looks."""
        pending, self.nodes, self.topics = (self.nodes, self.topics), {}, {}
        try:
            yield
        finally:
            self.nodes, self.topics = pending


class Subscriptions(Generic[_Subscriber]):
    def __init__(self) -> None:
        self._topics: dict[_Subscriber, tuple[Topic, ...]] = {}
        self._subscribers = Groups[Topic, _Subscriber]()

    def __len__(self) -> int:
        return len(self._topics)

    @property
    def topics(self) -> list[Topic]:
        return list(self._subscribers)

    def subscribe(self, subscriber: _Subscriber, topics: Iterable[Topic]) -> None:
        """In place of whatever it had subscribed to."""
        self.cancel(subscriber)
        self._topics[subscriber] = tuple(topics)
        for topic in self._topics[subscriber]:
            self._subscribers.add(topic, subscriber, 1)

    def cancel(self, subscriber: _Subscriber) -> None:
        for topic in self._topics.pop(subscriber, ()):
            self._subscribers.add(topic, subscriber, -1)

    def subscribers_of(self, topic: Topic) -> list[_Subscriber]:
        return list(self._subscribers[topic])

    def touched_by(self, changes: Changes) -> dict[_Subscriber, None]:
        return {subscriber: None for topic in changes.topics for subscriber in self._subscribers.get(topic, ())}
