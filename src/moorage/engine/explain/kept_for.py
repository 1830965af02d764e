"""What is kept for a waiting job, or why nothing is."""

from moorage.engine.core.job import Job, job_of
from moorage.engine.core.pod_info import PodInfo
from moorage.engine.core.viewer import Viewer
from moorage.engine.engine import Engine
from moorage.engine.explain.kept_words import kept_for_it, pods_in_words
from moorage.engine.placement.nearest_search import NearestSearch
from moorage.engine.placement.plan import Terms
from moorage.engine.placement.planning import is_blocked
from moorage.model.meta import timestamp


def kept_for(engine: Engine, viewer: Viewer, info: PodInfo, now_s: float) -> str:
    """For a pod in line whose job has a plan, or has lost one. Otherwise empty."""
    if plan := engine.kept.plan_of(info):
        return kept_for_it(viewer, engine.kept.of_plan(plan), now_s)
    identity = job_of(info).identity
    patience, has_lent = engine.planning.patience.get(identity), identity in engine.plans.lenders
    if patience is None:
        return ""
    opening = f"Its wait made no progress, so it {'lends its room to others' if has_lent else 'keeps no room'}."
    if awaited := [each for each in patience.own_stallers if each.node]:
        when = f"when enough of these have ended: {pods_in_words(viewer, awaited)}"
        when = when if len(awaited) > 1 else f"when {pods_in_words(viewer, awaited)} has ended"
    elif has_lent and patience.retry_s > now_s:
        when = f"from {timestamp(patience.retry_s)}"
    else:
        return ""
    return f"{opening} It still starts as soon as it fits, and gathers room again {when}."


def why_hopeless(engine: Engine, job: Job) -> str:
    """Empty if the end of other pods could let the job in, or if it is not nodes that it waits for."""
    cluster, gang = engine.cluster, job.gang
    if len(job.members) < job.missing or is_blocked(engine.ledger, job):
        return ""
    cluster.table.refresh()
    staying = {info: None for info in gang.members.values() if info.node and not info.leaving} if gang else {}
    search = NearestSearch(engine.finder, job, cluster.table.everywhere(), staying, Terms.IGNORED)
    if not cluster.table.nodes or search.find():
        return ""
    owner = "its gang" if gang else "it"
    return f"No room is kept for {owner}, because it could not start even if all other jobs ended."
