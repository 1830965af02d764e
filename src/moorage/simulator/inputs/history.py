"""From the jobs and nodes in a history to a scenario."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from msgspec import json, structs

from moorage.history import jobs as recorded
from moorage.history.location import Location
from moorage.history.query import ROWS_MAX, Query
from moorage.history.reader import PastNode, Reader
from moorage.model.errors import UserError
from moorage.model.kinds import POD
from moorage.model.meta import timestamp
from moorage.model.resources import PODS, format_amount
from moorage.model.words import counted
from moorage.queues.identity import QUEUE, USER_INFO
from moorage.queues.tree import RECOVERY
from moorage.simulator.api_server import Manifest
from moorage.simulator.replay.scenario import Job, Replicas
from moorage.simulator.replay.traces.assembly import application_id
from moorage.simulator.replay.traces.trace import JOBS_MAX

_NEVER_RAN = "Left out, since they never ran and so their run time is not known"
_UNDER_WAY = "Already waiting or running at the start, and submitted then with the run time that they had left"
_UNFINISHED = "Not yet ended, and replayed with the time that they had run so far"
_SPLIT = "No gangs, and replayed as one job for each size of pod"
_CLAIMED = "Replayed without the devices that they claimed"
_DAMAGED = "Left out, since their rows are damaged"


class Past(NamedTuple):
    jobs: tuple[Job, ...]
    nodes: tuple[Manifest, ...]  # As they were when there were most.
    queues: str | None  # The scheduler's latest.
    notes: tuple[str, ...]
    note_on_nodes: str


class _Work(NamedTuple):
    """What the pods of one shape got done. A run that was preempted is left out if another took its place."""

    shape: recorded.Shape
    pods: int
    pod_seconds: int


def read_past(location: Location, query: Query) -> Past:
    """Raises `UserError`."""
    reader, found_jobs, remarks = Reader(location), list[recorded.Job](), Counter[str]()
    query = structs.replace(query, limit=ROWS_MAX)
    while True:
        found = reader.find(query)
        found_jobs += found.jobs
        remarks[_DAMAGED] += found.damaged
        if len(found_jobs) > JOBS_MAX:
            raise UserError(f"{location} has more than {JOBS_MAX:,} jobs in that time; give a later --since")
        if found.after is None:
            break
        query = structs.replace(query, after=found.after)
    ran = [job for job in reversed(found_jobs) if job.started_s is not None]
    if not ran:
        raise UserError(f"{location} has no job that ran in that time; see what it has with `moorage history`")
    remarks[_NEVER_RAN] += len(found_jobs) - len(ran)
    since_s, until_s = max(query.since_s or 0, ran[0].submitted_s), min(query.until_s or found.seen_s, found.seen_s)
    converter = _Converter(since_s, found.seen_s, len(ran), remarks)
    jobs = tuple(each for number, job in enumerate(ran, 1) for each in converter.jobs(number, job))
    nodes, at_s = _most_at_once(reader.nodes(since_s, max(since_s, until_s)), since_s)
    queues = reader.queues()
    reader.close()
    notes = (
        f"The jobs are those that ran from {timestamp(since_s)} to {timestamp(until_s)}.",
        *(f"{what}: {counted(number, 'job')}." for what, number in remarks.items() if number),
    )
    on_nodes = f"The nodes are those of {timestamp(at_s)}, when there were most, without other schedulers' pods."
    return Past(jobs, nodes, queues, notes, on_nodes)


class _Converter:
    def __init__(self, since_s: int, seen_s: int, total: int, remarks: Counter[str]) -> None:
        self.since_s, self.seen_s, self.total, self.remarks = since_s, seen_s, total, remarks
        self._manifests: dict[bytes, Manifest] = {}

    def jobs(self, number: int, job: recorded.Job) -> Iterator[Job]:
        """Each keeps its pod-seconds, so the replay does as much work as the cluster did."""
        works = [_work_of(shape) for shape in job.shapes if shape.started]
        self.remarks.update(
            {
                _UNDER_WAY: job.submitted_s < self.since_s,
                _UNFINISHED: job.ended_s is None,
                _SPLIT: len(works) > 1 and not job.is_gang,
                _CLAIMED: any(work.shape.devices for work in works),
            }
        )
        plain = Job(job.name, 0, (), limit_s=job.limit_s, application=application_id(number, self.total))
        if job.is_gang:
            pods = tuple(Replicas(self._pod(job, work.shape), work.shape.running_max) for work in works)
            run_s = self._left_s(job, sum(work.pod_seconds for work in works) / sum(each.count for each in pods))
            yield replace(plain, submit_s=max(job.submitted_s - self.since_s, 0), pods=pods, run_s=run_s, gang=True)
            return
        for shape, done, pod_seconds in works:
            yield replace(
                plain,
                submit_s=max(shape.submitted_s - self.since_s, 0),
                pods=(Replicas(self._pod(job, shape), done),),
                run_s=self._left_s(job, pod_seconds / done),
                at_once=shape.existing_max if shape.existing_max < done else None,
            )

    def _left_s(self, job: recorded.Job, run_s: float) -> int:
        assert job.started_s is not None
        if job.started_s < self.since_s:
            ended_s = job.ended_s or self.seen_s
            run_s *= (ended_s - self.since_s) / max(ended_s - job.started_s, 1)
        return max(round(min(run_s, job.limit_s or run_s)), 1)

    def _pod(self, job: recorded.Job, shape: recorded.Shape) -> Manifest:
        key = json.encode((job.namespace, job.queue, job.user_name, job.user_groups, shape.request, shape.spec))
        if (manifest := self._manifests.get(key)) is None:
            user = json.encode({"user": job.user_name, "groups": job.user_groups}).decode()
            annotations = {USER_INFO: user} | ({} if job.queue.endswith(RECOVERY) else {QUEUE: job.queue})
            requests = {name: format_amount(name, amount) for name, amount in shape.request.items() if name != PODS}
            containers = [{"name": "main", "resources": {"requests": requests}}]
            manifest = self._manifests[key] = {
                "kind": POD.name,
                "metadata": {"namespace": job.namespace, "annotations": annotations},
                "spec": shape.spec | {"schedulerName": "yunikorn", "containers": containers},
            }
        return manifest


def _work_of(shape: recorded.Shape) -> _Work:
    if 0 < shape.replaced < shape.started:
        lost_s = shape.preempted_pod_seconds * shape.replaced // shape.preempted
        return _Work(shape, shape.started - shape.replaced, shape.pod_seconds - lost_s)
    return _Work(shape, shape.started, shape.pod_seconds)


def _most_at_once(nodes: list[PastNode], since_s: int) -> tuple[tuple[Manifest, ...], int]:
    """With the moment. A node that an autoscaler replaced must not count twice."""
    changes = Counter(max(node.added_s, since_s) for node in nodes)
    changes.subtract(node.removed_s for node in nodes if node.removed_s is not None)
    present, most, at_s = 0, 0, since_s
    for moment_s in sorted(changes):
        present += changes[moment_s]
        if present >= most:
            most, at_s = present, moment_s
    there = (each for each in nodes if each.added_s <= at_s and (each.removed_s is None or each.removed_s > at_s))
    return tuple(sorted((each.manifest for each in there), key=lambda each: each["metadata"]["name"])), at_s
