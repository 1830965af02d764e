"""What `explain` says about a waiting pod's gang and preemption. Like the rest of it, this only reads."""

from collections import Counter
from collections.abc import Sequence
from itertools import islice

from moorage.engine.actions.preempt.eligibility import preemptors_of
from moorage.engine.actions.preempt.rights import ByGuarantee, ByPriority, Right
from moorage.engine.controllers.gangs.task_groups import TaskGroupGang
from moorage.engine.core.gang import Gang
from moorage.engine.core.job import Job, job_of
from moorage.engine.core.pod_info import WAITING, PodInfo
from moorage.engine.core.viewer import Viewer
from moorage.engine.engine import Engine
from moorage.engine.explain.kept_words import NAMES_MAX, nomination_in_words
from moorage.engine.placement.job_search import Placement, place_job
from moorage.fit.choice import NoChoice
from moorage.fit.demand import demand_of, why_apart
from moorage.fit.room import too_large
from moorage.model.words import counted


def gang_prospect(engine: Engine, viewer: Viewer, gang: Gang, *, names_limit: bool) -> str:
    """Which member does not fit, or which limit holds them all. Empty if nothing stands in the gang's way."""
    if not gang.is_contending or not (lacking := gang.lacking()):
        return ""
    whole = gang.missing + gang.placed_count
    need = need_in_words(gang.title, whole, "placeholder" if gang.has_placeholders else "pod")
    if over := gang.over_quota(lacking):
        return f"{need}. {over.refusal(None, 'The gang').message}" if names_limit else f"{need}."
    if not (misfit := misfit_in_words(engine, place_job(engine.finder, Job(lacking[0], gang)), lacking, whole)):
        return ""
    takes_part = gang.has_placeholders and gang.leads
    turn = "Its placeholders take room as that comes free." if takes_part else "It starts when it fits whole."
    if not gang.leads and (rival := engine.gangs.rival_of(gang)):
        turn = f"No room is kept for it, because {viewer.gang_title(rival)} is ahead of it."
    return f"{need}, and {misfit} {turn}"


def need_in_words(title: str, count: int, noun: str) -> str:
    return f"{title[0].upper()}{title[1:]} needs {counted(count, noun)} at once"


def misfit_in_words(engine: Engine, placement: Placement, lacking: Sequence[PodInfo], whole: int) -> str:
    """Empty if the gang fits. Advice for one member is given only where that would start the gang."""
    if not placement.misfits or not placement.short:
        return ""
    misfit, verdict = next(iter(placement.misfits.items()))
    who = f"{misfit.pod.name} of {misfit.membership.role}" if misfit.membership.role else misfit.pod.name
    fitting = whole - placement.short
    beside = f" beside the {fitting:,} that {'do' if fitting > 1 else 'does'}" if fitting else ""
    if apart := why_apart(engine.cluster, Counter(demand_of(each.pod) for each in lacking)):
        return f"only {fitting:,} can be placed. {apart}"
    is_enough = placement.short == 1 or placement.no_domain or not verdict.refusal.obstacles
    largeness = too_large(engine.cluster.table, misfit.pod.request)
    why = verdict.refusal.message if is_enough else f"{verdict.refusal.finding} {largeness}".rstrip()
    return f"{who} does not fit{beside}: {why}"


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


def preemption_prospect(engine: Engine, viewer: Viewer, info: PodInfo) -> str:
    """For a member that is not in line itself, that of the members that are."""
    gang, preemptor = info.gang, engine.preempt
    if info.is_preemptor and info.awaited:
        return nomination_in_words(viewer, info)
    if info.phase is not WAITING:
        info = next(iter(gang.at[WAITING]), info) if gang and gang.is_contending else info
    if info.phase is not WAITING or not (members := preemptors_of(job_of(info))):
        return ""
    if engine.ledger.holds.on(job_of(info)):
        return "It may not preempt while it is held."
    eligibility = preemptor.eligibility(members)
    if eligibility.denial:
        return f"It may not preempt, because {eligibility.denial}."
    if why := preemptor.last_failure(info):
        return f"Preemption would not help, because {why}.{_out_of_reach(engine, info, eligibility.rights[info.leaf])}"
    return "It may preempt, and a plan is about to be tried."


def _out_of_reach(engine: Engine, info: PodInfo, right: Right) -> str:
    safe = " It may remove no pod of a higher priority"
    if isinstance(right, ByPriority):
        return " It may remove only pods of its own queue that have a lower priority."
    if not isinstance(right, ByGuarantee):
        return f"{safe}."
    busy = (each for each in engine.tree.root.walk() if each.applications and each.allocated and each is not info.leaf)
    reasons = (f"queue {leaf.path} {why}" for leaf in busy if (why := right.entitlement.protection(leaf)))
    return "; ".join([safe, *islice(reasons, NAMES_MAX)]) + "."
