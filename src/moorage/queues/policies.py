"""The order among sibling queues, among a leaf's applications, and among an application's pods."""

from moorage.model.pod import Pod
from moorage.model.resources import Tally
from moorage.queues.line import Rank
from moorage.queues.tree import Application, Queue


def queue_rank(queue: Queue, capacity: Tally) -> Rank:
    return -queue.priorities.highest, share(queue, capacity), -sum(queue.pending.values()), queue.path


def application_rank(application: Application) -> Rank:
    return -application.priorities.highest, application.submitted_s, application.id, application.namespace


def pod_rank(pod: Pod) -> Rank:
    return -pod.priority, pod.created_s, pod.name


def share(queue: Queue, capacity: Tally) -> float:
    """The largest fraction of any one resource that the queue uses."""
    largest = 0.0
    for resource, used in queue.allocated.items():
        base = capacity[resource]
        if (fraction := used / base if base else 1.0) > largest:
            largest = fraction
    return largest
