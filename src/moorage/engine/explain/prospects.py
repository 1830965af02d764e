"""What `explain` says about a waiting pod's gang, backfill and preemption. Like the rest of it, this only reads."""

import math
from collections.abc import Sequence
from itertools import islice

from moorage.engine.actions.backfill.jobs import jobs_in_line
from moorage.engine.actions.backfill.planner import DEPTH_MAX
from moorage.engine.actions.preempt.eligibility import preemptors_of
from moorage.engine.actions.preempt.rights import ByGuarantee, Right
from moorage.engine.controllers.gangs.task_groups import TaskGroupGang
from moorage.engine.core.gang import Gang
from moorage.engine.core.job import Job, job_of, plannable_job_of
from moorage.engine.core.pod_info import WAITING, PodInfo
from moorage.engine.core.viewer import Viewer
from moorage.engine.engine import Engine
from moorage.engine.pending.reasons import BehindPlan, waits_for
from moorage.engine.placement.job_search import place_job
from moorage.engine.placement.plan import Plan
from moorage.engine.placement.plans import KEPT
from moorage.engine.placement.reservation import Access
from moorage.fit.choice import Choice, NoChoice
from moorage.fit.diagnosis import in_words
from moorage.fit.rule import Filter
from moorage.model.meta import timestamp

NAMES_MAX = 3


def gang_prospect(engine: Engine, viewer: Viewer, gang: Gang) -> str:
    """Which member does not fit, or which limit holds them all. Empty if nothing stands in the gang's way."""
    if not gang.is_contending or not (lacking := gang.lacking()):
        return ""
    what = "placeholder" if gang.has_placeholders else "pod"
    whole = gang.missing + gang.placed_count
    title = gang.title[0].upper() + gang.title[1:]
    need = f"{title} needs {whole:,} {what}{'s' * (whole > 1)} at once"
    if over := gang.over_quota(lacking):
        return f"{need}. {over.refusal(None, 'The gang').message}"
    placement = place_job(engine.finder, Job(lacking[0], gang))
    if not placement.misfits or not placement.short:
        return ""
    misfit, verdict = next(iter(placement.misfits.items()))
    who = f"{misfit.pod.name} of {misfit.membership.role}" if misfit.membership.role else misfit.pod.name
    fitting = whole - placement.short
    beside = f" beside the {fitting:,} that {'do' if fitting > 1 else 'does'}" if fitting else ""
    turn = "It keeps room as that comes free." if gang.leads else "It holds nothing until it fits whole."
    if gang.has_plan and not (gang.has_placeholders and gang.leads):
        turn = "It holds no node yet, but the room that it needs is kept for its start."
    elif not gang.leads and (rival := engine.gangs.rival_of(gang)):
        turn = f"It holds nothing until it fits whole, because {viewer.gang_title(rival)} is ahead of it."
    return f"{need}, and {who} does not fit{beside}: {verdict.refusal.message} {turn}"


def backfill_prospect(engine: Engine, viewer: Viewer, info: PodInfo, now_s: float) -> str:
    """For whom room is kept, and what would let the pod's job go around. Empty if no plan holds it back."""
    if info.batch is None:
        return ""
    kinds = (kind for kind in (engine.planning.daemonsets, engine.plans) if engine.finder.is_bound_by(kind, info))
    binding = (plan for kind in kinds for plan in kind.owners.values() if kind.binds(plan, info))
    if not (ahead := sorted(binding, key=lambda plan: plan.start_s)):
        return ""
    job = plannable_job_of(info) or Job(info, None)
    own = engine.plans.of_leaf(info.leaf) if waits_for(info.batch, BehindPlan) else None
    if not _fits(engine, job, ()):
        if own is None:
            return ""
        return f"{_kept_for(viewer, own, now_s)} {_way_around(engine, job, own, now_s, 'Once there is room, it')}"
    # A limit that ends by one plan's start clears all the later plans too. So the first that shuts it out decides.
    for count, plan in enumerate(ahead, 1):
        if not _fits(engine, job, ahead[:count]):
            return f"{_kept_for(viewer, plan, now_s)} {_way_around(engine, job, plan, now_s, 'It')}".rstrip()
    tried = islice(jobs_in_line(engine.pending.line, info.leaf, engine.pods), DEPTH_MAX)
    if own and all(each.identity is not job.identity for each in tried):
        return f"{_kept_for(viewer, own, now_s)} Only the first {DEPTH_MAX:,} jobs in its queue may go around."
    return ""


def _fits(engine: Engine, job: Job, plans: Sequence[Plan]) -> bool:
    kept_quota = engine.plans.quota_kept_from(job.first)
    if kept_quota and kept_quota[0] in plans:
        return False

    def find(info: PodInfo, within: Sequence[Filter]) -> Choice | NoChoice:
        end_s = engine.ledger.run_times.if_started_now(info.pod)
        open_nodes = engine.plans.left_open((plan for plan in plans if not plan.lends_until(end_s)), info)
        return engine.finder.find_node(info, Access.UNRESTRICTED, [Filter.fixed(KEPT, open_nodes), *within])

    return not place_job(engine.finder, job, find).short


def _kept_for(viewer: Viewer, plan: Plan, now_s: float) -> str:
    title = viewer.job_title(plan.job)
    if not plan.start_s:
        return f"Room is kept for {title}, which is ahead in line."
    if plan.start_s <= now_s:
        return f"Room is kept for {title}, which was due at {timestamp(plan.start_s)}."
    return f"Room is kept for {title} until {timestamp(plan.start_s)}."


def _way_around(engine: Engine, job: Job, plan: Plan, now_s: float, opening: str) -> str:
    longest_s = plan.start_s - int(now_s)
    if not plan.start_s:
        return ""
    if longest_s <= 0:
        return "No time limit is short enough to go around it."
    pods = [engine.pods[batch.pods.first].pod for batch in job.batches]
    limit_s = max(map(engine.ledger.run_times.if_started_now, pods)) - int(engine.clock.now_s)
    if limit_s <= longest_s:
        return "Its own time limit is short enough to go around, once there is room."
    if job.gang and job.gang.has_placeholders and limit_s == math.inf:
        return "It cannot go around, because placeholders have no time limit."
    own = "it has none" if limit_s == math.inf else f"its own gives it {limit_s:,.0f} s"
    return f"{opening} could go around with a time limit of at most {longest_s:,} s, but {own}."


def swap_prospect(engine: Engine, info: PodInfo) -> tuple[str, bool] | None:
    """For a pod that has a placeholder to take over: how that stands, and whether it can."""
    gang = info.gang
    if info.phase is not WAITING or not isinstance(gang, TaskGroupGang):
        return None
    if (first := gang.placeholder_for(info)) is None:
        return None
    placeholder, verdict = engine.cycle.swap.find(gang, info, first)
    if isinstance(verdict, NoChoice):
        is_larger = any(gang.uncovered(info).named())
        flaw = "asks for more than its placeholders hold" if is_larger else "cannot run where its placeholders are"
        return f"It {flaw}, and fits nowhere else: {verdict.refusal.message}", False
    return f"It is in line to take over placeholder {placeholder.pod.name}.", True


def nomination_in_words(viewer: Viewer, info: PodInfo) -> str:
    if not info.awaited:
        return f"Room is kept for it on {info.node} until the rest of its gang have theirs."
    count, names = len(info.awaited), viewer.pod_names(each.pod for each in info.awaited)
    shown = names if len(names) == count <= NAMES_MAX else names[: NAMES_MAX - 1]
    if rest := count - len(shown):
        shown.append(f"{rest:,} more" if shown else f"{rest:,} other pod{'s' * (rest > 1)}")
    verb = "have" if count > 1 else "has"
    return f"Room is kept for it on {info.node}. It starts when {in_words(shown)} {verb} gone."


def preemption_prospect(engine: Engine, viewer: Viewer, info: PodInfo) -> str:
    """For a member that is not in line itself, that of the members that are."""
    gang, preemptor = info.gang, engine.preempt
    if info.is_preemptor and info.awaited:
        return nomination_in_words(viewer, info)
    if info.phase is not WAITING:
        info = next(iter(gang.at[WAITING]), info) if gang and gang.is_contending else info
    if info.phase is not WAITING or not (members := preemptors_of(job_of(info))):
        return ""
    eligibility = preemptor.eligibility(members)
    if eligibility.denial:
        return f"It may not preempt, because {eligibility.denial}."
    if why := preemptor.last_failure(info):
        return f"Preemption would not help, because {why}.{_out_of_reach(engine, info, eligibility.rights[info.leaf])}"
    return "It may preempt, and a plan is about to be tried."


def _out_of_reach(engine: Engine, info: PodInfo, right: Right) -> str:
    safe = " It may remove no pod of a higher priority"
    if not isinstance(right, ByGuarantee):
        return f"{safe}."
    busy = (each for each in engine.tree.root.walk() if each.applications and each.allocated and each is not info.leaf)
    reasons = (f"queue {leaf.path} {why}" for leaf in busy if (why := right.entitlement.protection(leaf)))
    return "; ".join([safe, *islice(reasons, NAMES_MAX)]) + "."
