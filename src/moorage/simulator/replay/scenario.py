"""What is simulated: a cluster, and the jobs that come to it."""

from dataclasses import dataclass
from typing import NamedTuple

from moorage.simulator.api_server import Manifest
from moorage.simulator.timeline import EPOCH_S


class Replicas(NamedTuple):
    """Pods that differ only in their names.

    The manifest is a Pod as the API server would store it, defaults included. Many jobs may share one, and it is
    never changed. With a count of 1 the pod has the manifest's name. Otherwise, and if the manifest has none, it gets
    that name or its job's, and a number. A pod with `spec.nodeName` is running from the moment that it is submitted.
    """

    manifest: Manifest
    count: int = 1  # type: ignore[assignment]  # Nobody counts the items of this pair.


@dataclass(frozen=True, slots=True)
class Job:
    """Pods that are submitted together, and reported as one."""

    name: str
    submit_s: int  # Since the scenario's start.
    pods: tuple[Replicas, ...]
    run_s: int | None = None  # Of each pod; a gang's from when its last pod is bound. None for one that never ends.
    gang: bool = False  # All or nothing. The replay adds a PodGroup unless the pods name one or have task groups.
    limit_s: int | None = None  # Becomes the pods' `activeDeadlineSeconds`, in place of the manifests'.
    application: str = ""  # Becomes the pods' application id. Otherwise their manifests decide.
    at_once: int | None = None  # Only so many of its pods exist at a time, as under a Job's parallelism. Not for gangs.


@dataclass(frozen=True, slots=True)
class Scenario:
    objects: tuple[Manifest, ...]  # What is there from the start: nodes, ConfigMaps, PodGroups, pods that never end...
    jobs: tuple[Job, ...]  # Those of one second are submitted in this order.
    start_s: int = int(EPOCH_S)  # The date of the start, which the timestamps in `objects` are measured against.
    notes: tuple[str, ...] = ()  # What was assumed, changed or left out in reading it. Reports repeat these.
