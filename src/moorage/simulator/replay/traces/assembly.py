"""From a trace and a cluster to a scenario."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from operator import attrgetter

from moorage.config.settings import CONFIG_MAP_NAMES
from moorage.model.errors import UserError
from moorage.model.kinds import CONFIG_MAP, NODE, POD
from moorage.model.quantity import QuantityError, units
from moorage.model.resources import CPU, MEMORY, PODS
from moorage.queues.identity import QUEUE, USER_INFO
from moorage.simulator.api_server import Manifest
from moorage.simulator.replay.outcome import Outcome
from moorage.simulator.replay.queue_text import has_queues
from moorage.simulator.replay.scenario import Job, Replicas, Scenario
from moorage.simulator.replay.traces.columns import GPU
from moorage.simulator.replay.traces.rows import MEMORY_LEAST
from moorage.simulator.replay.traces.trace import SECONDS_MAX, Entry, Trace

NODES_MAX = 200_000
PROCESSOR = {"cpu": "1", "pods": "1"}

_ID_PREFIX = "traced-job-"
_ID = re.compile(rf"{_ID_PREFIX}\d+")

# A queue that a job names is made for it. The other jobs fall back to root.default.
_QUEUES = """\
partitions:
  - name: default
    placementrules: [{name: provided, create: %s}]
    queues: [{name: root, submitacl: "*", queues: [{name: default}]}]
"""


def node_size(text: str) -> dict[str, str]:
    """From words like `cpu=32,memory=128Gi,gpu=8`. Raises `UserError`."""
    size = {"pods": "110"}
    for part in text.split(","):
        resource, _, quantity = (each.strip() for each in part.partition("="))
        resource = GPU if resource in ("gpu", "gpus") else resource
        if not _is_sound(resource, quantity):
            raise UserError(f"--node-size cannot have {part[:40]!r}; write it like cpu=32,memory=128Gi,gpu=8")
        size[resource] = quantity
    return size


def _is_sound(resource: str, quantity: str) -> bool:
    is_known = (
        resource in (CPU, MEMORY, PODS, "ephemeral-storage") or "/" in resource or resource.startswith("hugepages-")
    )
    try:
        return is_known and units(quantity) >= (MEMORY_LEAST if resource == MEMORY else 0)
    except QuantityError:
        return False


def nodes(count: int, size: dict[str, str], taken: Collection[str] = ()) -> tuple[Manifest, ...]:
    """None has a name that is `taken`, since it would replace its namesake."""
    if count > NODES_MAX:
        raise UserError(f"{count:,} nodes are more than the {NODES_MAX:,} that can be simulated; give fewer --nodes")
    numbered = (f"node-{number:0{len(str(count))}}" for number in range(1, count + len(taken) + 1))
    names = [name for name in numbered if name not in taken][:count]
    return tuple(
        {
            "kind": NODE.name,
            "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name}},
            "status": {"allocatable": size},
        }
        for name in names
    )


def with_trace(cluster: Scenario, trace: Trace, *, makes_queues: bool) -> Scenario:
    """The trace's first job comes at the scenario's start. Without `makes_queues`, all share one by default."""
    entries = sorted(trace.entries, key=attrgetter("submit_s"))
    first, last = entries[0], entries[-1]
    if last.submit_s - first.submit_s > SECONDS_MAX:
        raise UserError(
            f"{trace.name}: the submit times on lines {first.line} and {last.line} are a century apart; correct one"
        )
    return with_jobs(cluster, _jobs(entries), trace.notes, _QUEUES % json.dumps(makes_queues))


def with_jobs(cluster: Scenario, jobs: Iterable[Job], notes: Iterable[str], queues: str) -> Scenario:
    """`queues` are for a cluster that has none."""
    objects = cluster.objects
    if not has_queues(objects):
        data = {"queues.yaml": queues}
        objects += ({"kind": CONFIG_MAP.name, "metadata": {"name": CONFIG_MAP_NAMES[0]}, "data": data},)
    return replace(cluster, objects=objects, jobs=(*cluster.jobs, *jobs), notes=(*cluster.notes, *notes))


def application_id(number: int, total: int) -> str:
    """Applications of one second are served in the order of their ids, so those are numbered in order."""
    return f"{_ID_PREFIX}{number:0{len(str(total))}}"


def with_own_names(outcome: Outcome, scenario: Scenario) -> Outcome:
    """The engine's reasons name a trace's jobs, PodGroups and pods by ids that the user has never seen."""
    names = {job.application: job.name for job in scenario.jobs}
    jobs = (
        replace(job, why_not=_ID.sub(lambda found: names.get(found[0], found[0]), job.why_not)) if job.why_not else job
        for job in outcome.jobs
    )
    return replace(outcome, jobs=tuple(jobs))


def _jobs(entries: list[Entry]) -> Iterator[Job]:
    manifests: dict[object, Manifest] = {}
    origin_s = entries[0].submit_s
    for number, entry in enumerate(entries, 1):
        key = entry.request, entry.user, entry.group, entry.queue, entry.namespace, entry.priority
        manifest = manifests.get(key) or manifests.setdefault(key, _pod(entry))
        pods, application = (Replicas(manifest, entry.pods),), application_id(number, len(entries))
        yield Job(entry.name, entry.submit_s - origin_s, pods, entry.run_s, entry.gang, entry.limit_s, application)


def _pod(entry: Entry) -> Manifest:
    annotations = {QUEUE: entry.queue} if entry.queue else {}
    if entry.user or entry.group:
        annotations[USER_INFO] = json.dumps({"user": entry.user or None, "groups": [entry.group or entry.user]})
    return {
        "kind": POD.name,
        "metadata": {"namespace": entry.namespace or "default", "annotations": annotations},
        "spec": {
            "schedulerName": "yunikorn",
            "priority": entry.priority,
            "containers": [{"name": "main", "resources": {"requests": dict(entry.request)}}],
            # As Kubernetes' ExtendedResourceToleration gives them. GPU nodes usually have such a taint.
            "tolerations": [{"key": name, "operator": "Exists"} for name, _ in entry.request if "/" in name],
        },
    }
