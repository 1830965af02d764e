"""The order among sibling queues, among a leaf's applications, and among an application's pods."""

from moorage.model.pod import Pod
from moorage.model.resources import Tally
from moorage.queues.line import Rank
from moorage.queues.tree import Application, Queue


def queue_rank(queue: Queue, capacity: Tally) -> Rank:
    return -queue.priorities.highest, share(queue, capacity), -queue.demand, queue.path


def application_rank(application: Application) -> Rank:
    return -application.priorities.highest, application.submitted_s, application.id, application.namespace


def pod_rank(pod: Pod) -> Rank:
    return -pod.priority, pod.created_s, pod.name


def share(queue: Queue, capacity: Tally) -> float:
    """The largest fraction of any one resource that the queue uses. One that the cluster lacks counts as 1."""
    used = queue.allocated
    largest = max(
        used.cpu and used.cpu / (capacity.cpu or used.cpu),
        used.memory and used.memory / (capacity.memory or used.memory),
        used.pods and used.pods / (capacity.pods or used.pods),
    )
    for resource, amount in used.others.items():
        largest = max(largest, amount / (capacity.others[resource] or amount))
    return largest
