"""The cluster's recent changes, and the subscriptions to them."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from moorage.fit.rule import Topic
from moorage.model.counts import Groups

NODES: Topic = "nodes"  # Any node was added, changed or removed.

_Subscriber = TypeVar("_Subscriber", bound=Hashable)


@dataclass(slots=True)
class Changes:
    # Dicts rather than sets, so that their order does not depend on hashing and a run can be replayed.
    nodes: dict[str, None] = field(default_factory=dict)  # Those that changed, or that a pod has left.
    topics: dict[Topic, None] = field(default_factory=dict)

    def publish(self, topic: Topic) -> None:
        self.topics[topic] = None

    def clear(self) -> None:
        self.nodes.clear()
        self.topics.clear()

    def __bool__(self) -> bool:
        return bool(self.nodes or self.topics)

    def mute(self) -> "Changes":
        """Set the changes aside during a statement, which will be undone. Returns what `unmute` must put back."""
        unheard, self.nodes, self.topics = Changes(self.nodes, self.topics), {}, {}
        return unheard

    def unmute(self, unheard: "Changes") -> None:
        self.nodes, self.topics = unheard.nodes, unheard.topics


class Subscriptions(Generic[_Subscriber]):
    def __init__(self) -> None:
        self._topics: dict[_Subscriber, tuple[Topic, ...]] = {}
        self.subscribers = Groups[Topic, _Subscriber]()

    def __len__(self) -> int:
        return len(self._topics)

    @property
    def topics(self) -> list[Topic]:
        return list(self.subscribers)

    def subscribe(self, subscriber: _Subscriber, topics: Iterable[Topic]) -> None:
        """Replace the subscriber's earlier topics."""
        self.cancel(subscriber)
        self._topics[subscriber] = tuple(topics)
        for topic in self._topics[subscriber]:
            self.subscribers.add(topic, subscriber, 1)

    def cancel(self, subscriber: _Subscriber) -> None:
        for topic in self._topics.pop(subscriber, ()):
            self.subscribers.add(topic, subscriber, -1)

    def subscribers_of(self, topic: Topic) -> list[_Subscriber]:
        return list(self.subscribers[topic])

    def touched_by(self, changes: Changes) -> dict[_Subscriber, None]:
        if not self._topics:
            return {}
        return {subscriber: None for topic in changes.topics for subscriber in self.subscribers.get(topic, ())}
