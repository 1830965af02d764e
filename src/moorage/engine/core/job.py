"""What takes one place in line: the missing members of a gang, or else one pod."""

from collections.abc import Callable, Iterable, Mapping

from msgspec import Struct

from moorage.engine.core.gang import Gang
from moorage.engine.core.pod_info import WAITING, PodInfo
from moorage.fit.demand import Demand, demand_of
from moorage.model.resources import Resources
from moorage.queues.application import Application
from moorage.queues.quota import OverLimit
from moorage.queues.scheduling_queue import Batch


class Job(Struct, frozen=True):
    """A view that stays current. Only actions and reservations make jobs, so a plain pod pays nothing."""

    first: PodInfo  # The pod whose place in line it takes.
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
    def members(self) -> list[PodInfo]:
        """The pods that must start together, as far as they exist."""
        return self.gang.lacking() if self.gang else [self.first]

    @property
    def candidates(self) -> Iterable[PodInfo]:
        """The members, and any spare pods of the gang that could stand in for them."""
        return self.gang.at[WAITING] if self.gang else (self.first,)

    @property
    def batches(self) -> list[Batch]:
        return list(self.gang.batches) if self.gang else [self.first.batch] if self.first.batch else []

    @property
    def missing(self) -> int:
        return self.gang.missing if self.gang else 1

    @property
    def demands(self) -> Mapping[Demand, int]:
        """Of the candidates."""
        return self.gang.demands if self.gang else {demand_of(self.first.pod): 1}

    @property
    def payers(self) -> list[Application]:
        return list({batch.application: None for batch in self.batches})

    @property
    def charges(self) -> dict[Application, Resources]:
        """The quota that it takes to start."""
        return self.gang.charges(self.gang.lacking()) if self.gang else {self.first.payer: self.first.request}

    def over_limit(self) -> OverLimit | None:
        """The limit that keeps it from starting now."""
        return self.gang.over_quota(self.members) if self.gang else self.first.over_limit()

    def includes(self, info: PodInfo) -> bool:
        return self.identity in (info, info.gang)

    def places_short(self, count: Callable[[Demand], int]) -> int:
        """How many members would be left over, going by a count of how many pods of each kind fit."""
        short = self.missing
        for demand, wanted in self.demands.items():
            short -= min(count(demand), wanted)
        return max(short, 0)


def job_of(info: PodInfo) -> Job:
    gang = info.gang
    return Job(info, gang if gang is not None and gang.is_contending else None)


def plannable_job_of(info: PodInfo) -> Job | None:
    """None for a pod that no plan has a say in: it has a placeholder, a node of its own, or a gang that has begun."""
    job = job_of(info)
    has_place = info.pod.constraints.required_node or (info.gang is not None and info.gang.placeholder_for(info))
    return None if has_place or (job.gang is not None and job.gang.is_committed) else job
