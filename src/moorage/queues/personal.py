"""The quotas of users and groups."""

from collections.abc import Iterator

from moorage.config.queues.schema import WILDCARD, LimitSpec
from moorage.model.counts import Counts
from moorage.queues.application import Application
from moorage.queues.queue import Queue
from moorage.queues.quota import Quota


class PersonalLimits:
    """A quota exists only while an application is subject to it, since `*` gives every user their own."""

    def __init__(self) -> None:
        self._quotas: dict[str, Quota] = {}  # By holder.
        self._subjects = Counts[str]()

    def quotas_of(self, application: Application) -> tuple[Quota, ...]:
        return tuple(self._quotas.get(holder) or _new(holder, limit) for holder, limit in _limits_on(application))

    def subject(self, application: Application) -> None:
        """Put the application, with what it already uses, under the limits that apply to it."""
        application.subject_to(self.quotas_of(application))
        self._quotas |= {quota.holder: quota for quota in application.personal}
        self._count(application, 1)

    def release(self, application: Application) -> None:
        self._count(application, -1)
        application.subject_to(())

    def _count(self, application: Application, sign: int) -> None:
        for quota in application.personal:
            quota.include(application, sign)
            quota.running += sign * (application.allocated.pods > 0)
            self._subjects.add(quota.holder, sign)
            if quota.holder not in self._subjects:
                del self._quotas[quota.holder]


def _new(holder: str, limit: LimitSpec) -> Quota:
    quota = Quota(holder=holder)
    quota.limit_to(limit.maximum, limit.max_applications)
    return quota


def _limits_on(application: Application) -> Iterator[tuple[str, LimitSpec]]:
    user, group = application.user, charged_group(application)
    for queue in application.queue.lineage:
        if limit := user_limit(queue, user):
            yield f"user {user} in queue {queue.path}", limit
        if group is not None and (limit := queue.spec.group_limits.get(group)):
            yield f"{'all other groups' if group == WILDCARD else f'group {group}'} in queue {queue.path}", limit


def user_limit(queue: Queue, user: str) -> LimitSpec | None:
    limits = queue.spec.user_limits
    return limits.get(user) or limits.get(WILDCARD)


def charged_group(application: Application) -> str | None:
    """Only one of the user's groups is charged: the first that has a limit, going up from the leaf."""
    limited = (group for queue in application.queue.lineage for group in queue.spec.group_limits)
    return next((group for group in limited if group == WILDCARD or group in application.groups), None)
