"""The choices that are a matter of taste. A policy cannot break a limit, a filter or a gang."""

from dataclasses import dataclass

from moorage.fit.cluster import NodeScore
from moorage.queues import policies
from moorage.queues.order import ApplicationKey, QueueKey


@dataclass(frozen=True, slots=True)
class Policy:
    """Lower keys go first.

    The heaps store keys, so a key may depend only on what makes the engine ask again: the totals and the settings of
    the queue or application, and the cluster's capacity.
    """

    queue_key: QueueKey = policies.queue_key
    application_key: ApplicationKey = policies.application_key
    node_score: NodeScore | None = None


DEFAULT_POLICY = Policy()
