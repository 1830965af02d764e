"""Queue, user and group limits, worked out the slow and obvious way from the pods."""

from collections import Counter


def charged_group(application):
    for queue in application.queue.lineage:
        for group in queue.spec.group_limits:
            if group == "*" or group in application.groups:
                return group
    return None


def broken_limit(engine, record):
    """The limit that the pod breaks if it holds a node beside all the others that do."""
    ours, group = record.application, charged_group(record.application)
    holders = [other for other in engine.records.values() if other.application and (other.node or other is record)]
    for queue in ours.queue.lineage:
        spec, below = queue.spec, [other for other in holders if queue in other.application.queue.lineage]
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
        for limit, records, idle_holders in limits:
            if limit and _exceeds(limit, record, records, idle_holders):
                return queue.path, limit
    return None


def _exceeds(limit, record, records, idle_holders):
    used = sum((Counter(other.pod.request.named()) for other in records), Counter())
    if any(used[name] > limit.maximum[name] for name in record.pod.request.named() if name in limit.maximum):
        return True
    running = idle_holders | {other.application for other in records if other is not record}
    return record.application not in running and 0 < limit.max_applications <= len(running)
