"""What takes one place in line: a gang that is not whole, or else one pod."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial

from msgspec import Struct

from moorage.engine.core.gang import Gang
from moorage.engine.core.pod_info import WAITING, PodInfo
from moorage.fit.choice import all_filters
from moorage.fit.cluster import Cluster
from moorage.fit.demand import Demand, count_fitting_drained, demand_of
from moorage.fit.rule import BlockedError
from moorage.model.constraints import UNCONSTRAINED
from moorage.model.resources import Resources
from moorage.queues.application import Application
from moorage.queues.queue import Queue
from moorage.queues.scheduling_queue import Batch, SchedulingQueue


class Job(Struct, frozen=True):
    first: PodInfo
    gang: Gang | None

    @property
    def identity(self) -> Gang | PodInfo:
        return self.gang or self.first

    @property
    def title(self) -> str:
        return self.gang.title if self.gang else f"pod {self.first.pod.key}"

    @property
    def is_waiting(self) -> bool:
        return self.first.phase is WAITING and (self.gang is None or self.gang.is_contending)

    @property
    def members(self) -> Iterable[PodInfo]:
        return self.gang.at[WAITING] if self.gang else (self.first,)

    @property
    def batches(self) -> list[Batch]:
        return list(self.gang.batches) if self.gang else [self.first.batch] if self.first.batch else []

    @property
    def missing(self) -> int:
        return self.gang.missing if self.gang else 1

    @property
    def wanting(self) -> Mapping[Demand, int]:
        return self.gang.wanting if self.gang else {demand_of(self.first.pod): 1}

    def lacking(self) -> list[PodInfo]:
        return self.gang.lacking() if self.gang else [self.first]

    def charges(self) -> dict[Application, Resources]:
        return self.gang.charges(self.gang.lacking()) if self.gang else {self.first.payer: self.first.request}

    def places_short(self, count: Callable[[Demand], int]) -> int:
        """By a count of how many pods of each kind would fit."""
        short = self.missing
        for demand, wanted in self.wanting.items():
            short -= min(count(demand), wanted)
        return max(short, 0)

    def has_prospects(self, cluster: Cluster, infos: Mapping[str, PodInfo]) -> bool:
        """Whether the end of other pods could be all that it waits for. If not, nobody is kept waiting for it."""
        if self.places_short(partial(count_fitting_drained, cluster)):
            return False
        if any(_is_blocked(cluster, infos[batch.pods.first]) for batch in self.batches):
            return False
        charges = self.charges().items() if self.first.payer.limits else ()
        return not any(_is_beyond_help(payer, charge) for payer, charge in charges)


def job_of(info: PodInfo) -> Job | None:
    """None for a pod that has a place already, or a claim that comes before the line."""
    gang = info.gang
    if info.pod.constraints.required_node or (gang is not None and gang.placeholder_for(info)):
        return None
    if gang is None or not gang.is_contending:
        return Job(info, None)
    return None if gang.is_committed else Job(info, gang)


def jobs_in_line(line: SchedulingQueue, leaf: Queue, infos: Mapping[str, PodInfo]) -> Iterator[Job]:
    """A batch of single pods shows only its first. Nothing may change while this is being read."""
    seen = set[Gang | PodInfo]()
    for application in line.line_of(leaf):
        batches = line.batches_of(application)
        for batch in sorted(batches, key=lambda batch: batch.pods.first_rank) if len(batches) > 1 else batches:
            if (job := job_of(infos[batch.pods.first])) and (identity := job.identity) not in seen:
                seen.add(identity)
                yield job


def _is_blocked(cluster: Cluster, info: PodInfo) -> bool:
    try:
        return info.pod.constraints is not UNCONSTRAINED and not all_filters(cluster, info.pod)
    except BlockedError:
        return True


def _is_beyond_help(payer: Application, charge: Resources) -> bool:
    """A user who is at their own limit does not hold up the queue, and no time limit says when a slot comes free."""
    overs = (limit.check(charge, needs_slot=payer.needs_slot_of(limit)) for limit in payer.limits)
    return bool(payer.too_large(charge)) or any(
        over and not (over.resource and isinstance(over.quota, Queue)) for over in overs
    )
