"""Pods of one origin, before it is known which of them make a job."""

from dataclasses import dataclass

from moorage.model.pod import Pod
from moorage.simulator.replay.scenario import Replicas

SCHEDULER = "yunikorn"  # The name that the replay's engine answers to.


@dataclass(frozen=True, slots=True)
class Batch:
    name: str  # Of the workload, or of the pod if there is none.
    pods: tuple[Replicas, ...]
    sample: Pod
    submit_s: int
    run_s: int | None
    owner: str = ""  # Batches of one owner are reported as one job, if their times agree.
    at_once: int | None = None
    elapsed_s: int | None = None  # For a cluster's own pod that does not state its run time: how long it has run.

    @property
    def size(self) -> int:
        return sum(each.count for each in self.pods)
