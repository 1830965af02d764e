"""A PodGroup that preemption takes below its minimum goes whole, even if the scheduler stops halfway."""

from collections.abc import Iterable

from moorage.engine.core.gang import Gang
from moorage.engine.core.pod_info import BOUND
from moorage.engine.core.shortfall import Shortfall
from moorage.engine.writers.evictions import Evictions
from moorage.model.pod_groups import Disruption

GOES_WHOLE = "Its PodGroup cannot run without the pods that it loses, so all its pods go."


def evict_remnants(gangs: Iterable[Gang], evictions: Evictions) -> None:
    """For after a restart."""
    for gang in gangs:
        if gang.disruption is not Disruption.SINGLE and _was_being_preempted(gang):
            for info in gang.running:
                if info.phase is BOUND and not info.pod.constraints.lifelong:
                    evictions.evict(info, f"Preempted before the scheduler restarted. {GOES_WHOLE}", None)


def _was_being_preempted(gang: Gang) -> bool:
    """Every victim was marked before any was deleted, unless the API server refused the mark."""
    if all(info.pod.was_preempted for info in gang.running):
        # Victims that went while no scheduler was watching may have been taken for members that succeeded.
        is_short = Shortfall(gang.minimum, gang.minimum_by_role, gang.placed, excused=0).count > 0
        return is_short or gang.disruption is Disruption.ALL
    return gang.missing > 0 and any(info.pod.was_preempted and not info.is_superseded for info in gang.at[BOUND])
