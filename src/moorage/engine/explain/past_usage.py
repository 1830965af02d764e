"""Whether past usage is what puts a job behind others, and by how much."""

import math
from collections.abc import Iterator

from moorage.engine.core.pod_info import PodInfo
from moorage.engine.core.viewer import Viewer
from moorage.engine.engine import Engine
from moorage.engine.usage.fair_share import NOBODY
from moorage.model.resources import format_usage
from moorage.model.words import counted
from moorage.queues.policies import is_below_guarantee
from moorage.queues.queue import Queue


def past_usage(engine: Engine, viewer: Viewer, info: PodInfo, now_s: float) -> str:
    """Empty if it puts the pod behind nobody who waits."""
    return " ".join(_findings(engine, viewer, info, now_s)) if engine.usage.fair_share.queues else ""


def _findings(engine: Engine, viewer: Viewer, info: PodInfo, now_s: float) -> Iterator[str]:
    leaf, user = info.leaf, info.payer.user
    for queue in reversed(leaf.lineage):
        if ahead := _queues_ahead(queue):
            least = min(ahead, key=lambda each: each.past_usage)
            rival = f"queue {least.path}" if viewer.is_administrator else "the first of those"
            used = _used(engine, queue, NOBODY, now_s)
            behind = f"Past usage puts queue {queue.path} behind {counted(len(ahead), 'other queue')}."
            comparison = _against(queue.past_usage, least.past_usage, rival, " for its weight")
            yield f"{behind} It has used {used}{comparison}."
    if ranks := _users_ahead(engine, info):
        first = min(ranks, key=ranks.__getitem__)
        rival = f"user {first}" if viewer.is_administrator else "the first of those"
        behind = f"Past usage puts user {user} behind {counted(len(ranks), 'other user')} of queue {leaf.path}."
        comparison = _against(leaf.past_usage_of[user], ranks[first], rival, "")
        yield f"{behind} They have used {_used(engine, leaf, user, now_s)}{comparison}."


def _queues_ahead(queue: Queue) -> list[Queue]:
    if (parent := queue.parent) is None or not parent.spec.properties.half_life_s:
        return []

    def standing(each: Queue) -> object:
        return is_below_guarantee(each), parent.spec.properties.priority_first and each.priority

    rivals = (each for each in parent.children.values() if each.demand and each.past_usage < queue.past_usage)
    return [each for each in rivals if standing(each) == standing(queue)]


def _users_ahead(engine: Engine, info: PodInfo) -> dict[str, float]:
    leaf, own, waiting = info.leaf, info.payer, engine.pending.line.applications()
    properties, ranks = leaf.spec.properties, leaf.past_usage_of
    if not properties.half_life_s or own.user not in ranks:
        return {}
    rivals = (each for each in leaf.applications if each in waiting)
    equals = (
        each.user
        for each in rivals
        if not properties.priority_first or each.priorities.highest == own.priorities.highest
    )
    return {user: rank for user in equals if (rank := ranks.get(user, -math.inf)) < ranks[own.user]}


def _used(engine: Engine, queue: Queue, user: str, now_s: float) -> str:
    entry = engine.usage.fair_share.of(queue, user)
    resource = entry.dominant(engine.cluster.table.capacity)[1]
    amount = format_usage(resource, entry.at(now_s).get(resource, 0)) if resource else "nothing"
    return f"{amount} lately (counted with a half-life of {entry.half_life_s / 3600:g}h)"


def _against(own: float, other: float, rival: str, measure: str) -> str:
    if own - other > math.log2(1000):
        return f", and {rival} has used next to nothing"
    return f", which{measure} is {2 ** (own - other):.3g} times as much as {rival}"
