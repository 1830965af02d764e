"""The cluster at one moment, read from the API server alone, and what brute force says could start in it."""

import math
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from moorage.model.kinds import NAMESPACE, NODE, POD
from moorage.model.pod import Pod
from tests import reference
from tests.simulation.busy.workload import Job

_RULES = reference.has_room, reference.is_eligible
_PEER_RULES = reference.avoids_and_is_avoided, reference.has_companions


class Resident(NamedTuple):
    pod: Pod
    job: Job | None  # A DaemonSet's pod has none.
    limit_ends_s: float


class Scene:
    def __init__(self, simulation, workload, jobs, answers):
        """`jobs` are by name, oldest first. `answers` is a cache that outlives the scene."""
        self.now_s, self.workload, self._answers = simulation.timeline.now_s, workload, answers
        self.residents, self.holders, unbound = [], set(), set()
        for pod in (each for each in simulation.server.views(POD) if not each.finished):
            job = jobs.get(pod.labels.get("applicationId") or pod.labels["yunikorn.apache.org/app-id"])
            if pod.node and job and not pod.is_placeholder:
                member = replace(job.members[int(pod.name.rpartition("-")[2])], node=pod.node)
                self.residents.append(Resident(member, job, pod.scheduled_s + job.limit_s))
            elif pod.node:
                self.residents.append(Resident(pod, job, math.inf))
                self.holders |= {job} - {None}
            elif not pod.is_placeholder:
                unbound.add(job)
        self.waiting = [job for job in jobs.values() if job in unbound]

    @cached_property
    def contenders(self):
        """The waiting jobs that may keep room: those that could start if every pod did end, as any may seem to."""
        return [job for job in self.waiting if self.fits(job, self.drained)]

    @cached_property
    def drained(self):
        return [each for each in self.residents if each.job is None]

    @cached_property
    def everlasting(self):
        return [each for each in self.residents if each.job is None or each.job.run_s == math.inf]

    def fits(self, job, residents, nodes=None):
        """Whether the whole job has nodes and quota beside these pods."""
        if job.rule == "missing claim" or not self.has_quota(job, residents):
            return False
        names = tuple(self.workload.nodes if nodes is None else nodes)
        pods = [each.pod for each in residents if each.pod.node in names]
        question = tuple(job.sizes), job.gpus, job.pool, job.rule, names, *sorted(map(_footprint, pods))
        if question not in self._answers:
            objects = {NODE: {name: self.workload.nodes[name] for name in names}, NAMESPACE: {}}
            members = sorted(job.members, key=lambda pod: -pod.request.cpu)
            self._answers[question] = _can_place(objects, pods, members, _RULES + _PEER_RULES * bool(job.rule))
        return self._answers[question]

    def has_quota(self, job, residents):
        used = sum(each.pod.request.cpu for each in residents if each.job and each.job.queue == job.queue) / 1000
        return used + sum(job.sizes) <= self.workload.maxima.get(job.queue, math.inf)

    def start_s(self, job, residents):
        """When the job first fits, if these pods run to their time limits."""
        moments = sorted({self.now_s, *(each.limit_ends_s for each in residents)} - {math.inf})
        fitting = (at_s for at_s in moments if self.fits(job, [each for each in residents if each.limit_ends_s > at_s]))
        return next(fitting, math.inf)

    def nodes_of_use_to(self, job):
        facts = reference.Facts({}, [each.pod for each in self.drained])
        nodes = self.workload.nodes.values()
        return {node.name for node in nodes for pod in job.members if all(rule(facts, pod, node) for rule in _RULES)}


def _footprint(pod):
    """A job's rules select only its own members, so other pods matter only by their size."""
    return pod.node, *sorted(pod.request.named().items())


def _can_place(objects, residents, members, rules):
    """One order of the members is enough, since they all have the same rules."""
    if not members:
        return True
    facts, (pod, *rest) = reference.Facts(objects, residents), members
    nodes = (node for node in objects[NODE].values() if all(rule(facts, pod, node) for rule in rules))
    return any(_can_place(objects, [*residents, replace(pod, node=node.name)], rest, rules) for node in nodes)
