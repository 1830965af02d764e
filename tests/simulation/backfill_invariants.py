"""A pod that goes around a job does not delay it: at the planned start, each member still fits its planned node."""

import math

from msgspec.structs import replace

from moorage.engine.core.job import job_of
from moorage.model.kinds import NODE
from tests import reference
from tests.reference_limits import broken_limit, charges


def check_delays_no_plan(process, info, node):
    engine = process.engine
    has_reserve = info.gang is not None and info.gang.reserve[0] is not None  # Its group could not end without it.
    has_own_claim = info.is_nominated or info.is_replacement or info.pod.constraints.required_node or has_reserve
    for plan in filter(None, map(engine.plans.of_leaf, engine.plans.strict)):
        # A gang has one turn, though each member's booking raises its queue's share. A spare has a turn of its own.
        turn, is_member = (job_of(info).identity, plan, process.timeline.now_s), plan.job.includes(info)
        is_behind = process.was_behind.setdefault(turn, engine.plans.precedes(plan.job.first, info))
        if is_behind and not (has_own_claim or is_member or plan.is_predicted):  # A prediction promises nothing.
            _check(process, plan, info, node)


def _check(process, plan, newcomer, node):
    if _end_s(process, newcomer) <= plan.start_s:
        process.simulation.feats["short pod went around"] += 1
        return
    process.simulation.feats["long pod went beside"] += 1
    infos = process.engine.pods.values()
    staying = [each for each in infos if each.node and _end_s(process, each) > plan.start_s]
    residents = [replace(each.pod, node=each.node) for each in staying]
    if _fits(process, plan, residents) and _is_within_limits(process, plan, staying):
        delayed = f"{newcomer} on {node} delays {plan.job.title}"
        assert _fits(process, plan, [*residents, replace(newcomer.pod, node=node)]), delayed
        assert _is_within_limits(process, plan, [*staying, newcomer]), f"{delayed} by its quota"


def _end_s(process, info):
    """Until its binding is confirmed, a pod counts from its placement. One that only holds room has no end."""
    pod = info.pod
    placed_s = process.assumed_s.get(pod.uid, pod.created_s)
    started_s = math.inf if info.is_nominated else pod.scheduled_s or placed_s
    return started_s + pod.time_limit.seconds if pod.time_limit else math.inf


def _fits(process, plan, residents):
    residents = list(residents)
    for info, name in plan.placements.items():
        facts, node = reference.Facts(process.told, residents), process.told[NODE].get(name)
        if node is None or not all(rule(facts, info.pod, node) for rule in reference.EXCLUSIONS):
            return False
        residents.append(replace(info.pod, node=name))
    return True


def _is_within_limits(process, plan, staying):
    beside = charges(staying)
    for charge in charges(plan.placements):
        if broken_limit(process.engine, charge, beside):
            return False
        beside.append(charge)
    return True
