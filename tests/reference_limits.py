"""Queue, user and group limits, worked out the slow and obvious way from the pods."""

from collections import Counter
from typing import NamedTuple

from moorage.queues.application import Application


class Charge(NamedTuple):
    application: Application
    amounts: dict[str, int]


def charges(infos):
    return [Charge(each.application, each.request.named()) for each in infos if each.application]


def total(charged):
    return sum((Counter(each.amounts) for each in charged), Counter())


def growth(placeholder, info):
    return Counter(info.request.named()) - Counter(placeholder.request.named())


def charged_group(application):
    for queue in application.queue.lineage:
        for group in queue.spec.group_limits:
            if group == "*" or group in application.groups:
                return group
    return None


def broken_limit(engine, asked, beside):
    """The limit that one charge breaks if it is made beside the others."""
    ours, group = asked.application, charged_group(asked.application)
    for queue in ours.queue.lineage:
        spec, below = queue.spec, [other for other in beside if queue in other.application.queue.lineage]
        under_way = {
            each for each in engine.applications.active.values() if each.is_under_way and queue in each.queue.lineage
        }
        same_user = [other for other in below if other.application.user == ours.user]
        same_group = [other for other in below if charged_group(other.application) == group]
        limits = [
            (spec, below, under_way),
            (spec.user_limits.get(ours.user, spec.user_limits.get("*")), same_user, set()),
            (spec.group_limits.get(group), same_group, set()),
        ]
        for limit, others, idle_holders in limits:
            if limit and _exceeds(limit, asked, others, idle_holders):
                return queue.path, limit
    return None


def _exceeds(limit, asked, others, idle_holders):
    used = total([asked, *others])
    if any(used[name] > limit.maximum[name] for name in asked.amounts if name in limit.maximum):
        return True
    running = idle_holders | {other.application for other in others if "pods" in other.amounts}
    return asked.application not in running and 0 < limit.max_applications <= len(running)
