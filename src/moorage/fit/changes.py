"""What has happened since the sleeping pods were last considered."""

from dataclasses import dataclass, field

from moorage.fit.rule import Topic

NODES: Topic = "nodes"  # Any node was added, changed or removed.


@dataclass(slots=True)
class Changes:
    # Dicts, because their order does not depend on hashing and so a run can be replayed.
    nodes: dict[str, None] = field(default_factory=dict)  # Those that may now take a pod that they could not.
    topics: dict[Topic, None] = field(default_factory=dict)

    def publish(self, topic: Topic) -> None:
        self.topics[topic] = None

    def clear(self) -> None:
        self.nodes.clear()
        self.topics.clear()

    def __bool__(self) -> bool:
        return bool(self.nodes or self.topics)
