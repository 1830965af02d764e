"""The order in which waiting jobs have the choice of room."""

from collections.abc import Iterable, Mapping
from functools import cache

from moorage.engine.core.gang import Gang
from moorage.engine.core.job import Job, job_of
from moorage.engine.core.pod_info import WAITING, PodInfo
from moorage.engine.pending.pending import Pending
from moorage.engine.pending.reasons import BehindPlan, waits_for
from moorage.engine.placement.plans import Plans
from moorage.queues.heap import Rank
from moorage.queues.queue import Queue
from moorage.queues.ranking import seen_above

_DEPTH_COMPARED = 8


def jobs_by_seniority(pending: Pending, pods: Mapping[str, PodInfo], plans: Plans, gangs: Iterable[Gang]) -> list[Job]:
    """DaemonSets' pods, gangs that have begun, then by priority, then the firm plans, then the line.

    A batch of single pods shows only its first, and those that have a firm plan.
    """

    @cache
    def priorities(leaf: Queue, priority: int) -> list[int]:
        """From the root down. Missing levels count as the leaf's own, so leaves at any depth compare."""
        lineage = leaf.lineage
        seen = [-seen_above(lineage[:depth], priority) for depth in reversed(range(len(lineage)))]
        return seen + seen[-1:] * (_DEPTH_COMPARED - len(seen))

    def seniority(job: Job) -> Rank:
        first, gang = job.first, job.gang
        if gang is None and first.pod.constraints.required_node:
            return (0,)
        if (
            gang is not None and gang.is_committed
        ):  # Running pods cannot be taken back, and placeholders only at a cost.
            return 1, gang.has_placeholders, first.payer.submitted_s, first.pod.created_s, gang.title
        plan = plans.of(job)
        incumbency = (0, plan.rank) if plan and plan.is_firm else (1, not (gang and gang.leads))
        return 2, priorities(first.leaf, first.pod.priority), incumbency

    return sorted(_jobs_in_line(pending, pods, plans, gangs), key=seniority)


def _jobs_in_line(pending: Pending, pods: Mapping[str, PodInfo], plans: Plans, gangs: Iterable[Gang]) -> Iterable[Job]:
    line, jobs = pending.line, dict[Gang | PodInfo, Job]()
    applications = line.applications()
    if plans.strict:
        applications = [
            each for each in applications if not all(waits_for(one, BehindPlan) for one in line.batches_of(each))
        ]
    for batch in line.in_order(applications):
        job = job_of(pods[batch.pods.first])
        jobs.setdefault(job.identity, job)
    for plan in plans.owners.values():
        if plan.is_firm and plan.job.is_waiting:
            jobs.setdefault(plan.job.identity, plan.job)
    for gang in gangs:
        if gang not in jobs and gang.placed and gang.is_contending:
            jobs[gang] = Job(next(iter(gang.at[WAITING] or gang.members.values())), gang)
    return jobs.values()
