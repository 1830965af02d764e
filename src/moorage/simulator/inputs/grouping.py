"""Which pods are reported as one job, and which of those run all or nothing."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from moorage.model.kinds import find_group
from moorage.model.pod_groups import GroupRef
from moorage.model.task_groups import TaskGroupsError, read_task_groups
from moorage.queues.identity import application_id
from moorage.simulator.inputs.batches import Batch
from moorage.simulator.inputs.inventory import Inventory
from moorage.simulator.inputs.predictions import Predictions
from moorage.simulator.replay.scenario import Job

TOGETHER_S = 5  # A controller needs a moment to make all of a gang's pods.


class _Gang(NamedTuple):
    name: str
    ref: GroupRef | None  # None for task groups.


def jobs_of(batches: Iterable[Batch], inventory: Inventory, predictions: Predictions) -> list[Job]:
    """Those that are running come first, so that nothing is given their room."""
    gangs, alike = defaultdict[_Gang | None, list[Batch]](list), defaultdict[Hashable, list[Batch]](list)
    for batch in batches:
        gangs[_gang_of(batch)].append(batch)
    jobs = []
    for gang, given in gangs.items():
        needed = _needed(gang, given, inventory) if gang else 1
        members = [predictions.applied_to(batch, needed) for batch in given]
        if gang and _is_whole(members, needed):
            jobs.append(_job(gang.name, members, is_gang=True))
            continue
        for batch in members:
            alike[batch.owner or id(batch), batch.submit_s, batch.run_s, bool(batch.sample.node)].append(batch)
    jobs += [_job(members[0].name, members, is_gang=False) for members in alike.values()]
    return sorted(jobs, key=lambda job: (job.submit_s, not job.pods[0].manifest["spec"].get("nodeName")))


def _gang_of(batch: Batch) -> _Gang | None:
    pod = batch.sample
    if pod.annotations.task_groups or pod.annotations.task_group_name:
        return _Gang(f"{pod.namespace}/{application_id(pod, unique=False)}", None)
    if (ref := pod.group) is None:
        return None
    name = "-".join(filter(None, (ref.name, ref.entry, ref.replica)))
    return _Gang(f"{pod.namespace}/{name}", replace(ref, role=""))


def _needed(gang: _Gang, members: Sequence[Batch], inventory: Inventory) -> int:
    if gang.ref:
        _, group = find_group(members[0].sample.namespace, gang.ref, lambda kind, key: inventory.view(kind.title, key))
        return group.min_member if group else 0
    try:
        return sum(group.min_member for group in read_task_groups(next(_declarations(members), "")))
    except TaskGroupsError:  # The engine gives that as the reason why it never ran.
        return 0


def _declarations(members: Sequence[Batch]) -> Iterator[str]:
    return filter(None, (batch.sample.annotations.task_groups for batch in members))


def _is_whole(members: Sequence[Batch], needed: int) -> bool:
    """With pods to spare, or pods that come later, the engine still keeps the gang. Each pod then has its own time."""
    submits = [batch.submit_s for batch in members]
    in_one_state = len({bool(batch.sample.node) for batch in members}) == 1
    come_together = max(submits) - min(submits) <= TOGETHER_S and not any(batch.at_once for batch in members)
    return sum(batch.size for batch in members) == needed and in_one_state and come_together


def _job(name: str, members: Sequence[Batch], *, is_gang: bool) -> Job:
    ends = [batch.run_s for batch in members if batch.run_s is not None]
    return Job(
        name,
        submit_s=max(batch.submit_s for batch in members),
        pods=tuple(replicas for batch in members for replicas in batch.pods),
        run_s=max(ends, default=None),  # Workers without a time of their own end with their launcher.
        gang=is_gang,
        at_once=members[0].at_once,
    )
