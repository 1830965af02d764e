"""Whether an application's task groups can be a gang in its queue."""

from collections.abc import Sequence

from moorage.config.queues.schema import ApplicationSort
from moorage.model.resources import format_amount, resources, sum_of
from moorage.model.task_groups import TaskGroup, TaskGroupsError
from moorage.queues.application import Application


def flaw_in_words(error: TaskGroupsError) -> str:
    return f"The annotation yunikorn.apache.org/task-groups cannot be used: {error}"


def objection_to(groups: Sequence[TaskGroup], application: Application) -> str:
    """The cluster's size is none, since an autoscaler may add nodes."""
    queue = application.queue
    if queue.spec.properties.application_sort is not ApplicationSort.FIFO:
        return f"queue {queue.path} sorts its applications by fair share, and task groups need fifo"
    totals = ({name: size * group.min_member for name, size in group.request.named().items()} for group in groups)
    if (over := application.too_large(sum_of(map(resources, totals)))) is None:
        return ""
    wanted, limit = (format_amount(over.resource, amount) for amount in (over.wanted, over.limit))
    return f"its task groups come to {wanted} {over.resource}, and the maximum for {over.quota.holder} is {limit}"
