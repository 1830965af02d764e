"""From the files that the user named to a scenario."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import cast

from moorage.manifests.documents import Manifest
from moorage.manifests.files import read
from moorage.manifests.naming import parents_in, view_of
from moorage.manifests.notes import Notes
from moorage.manifests.redaction import RUN_TIME
from moorage.manifests.snapshot import Snapshot
from moorage.manifests.workloads import WORKLOADS
from moorage.model.errors import UserError
from moorage.model.kinds import JOB, KINDS, POD
from moorage.model.meta import timestamp
from moorage.model.pod import Pod
from moorage.simulator.inputs.batches import SCHEDULER, Batch
from moorage.simulator.inputs.grouping import jobs_of
from moorage.simulator.inputs.inventory import Entry, Inventory
from moorage.simulator.inputs.predictions import Predictions
from moorage.simulator.inputs.present import Present
from moorage.simulator.inputs.submitted import Submitter
from moorage.simulator.replay.scenario import Scenario
from moorage.simulator.timeline import EPOCH_S

_WORK = (POD.name, *sorted(WORKLOADS))


def scenario_from_files(paths: Sequence[Path], *, takes_live_jobs: bool = True) -> Scenario:
    """Manifests, kubectl's output and at most one snapshot. Raises `UserError`."""
    files, notes = read(paths), Notes()
    snapshot = _only(files.snapshots)
    inventory = Inventory(snapshot.documents if snapshot else (), files.documents)
    if not takes_live_jobs:  # The jobs that come in their place are those that the record has charged already.
        inventory.drop_usage_record()
    moment_s = snapshot.taken_s if snapshot else _moment_of_dump(inventory)
    if moment_s is not None:
        notes.add(f"It starts from the cluster as it was at {timestamp(moment_s)}, and waits count from then.")
    for kind in snapshot.unreadable if snapshot else ():
        notes.add("The snapshot lacks the kinds that its account could not list.", kind)
    start_s = _first_creation_s(inventory) if moment_s is None else moment_s

    present = Present(inventory, start_s, (snapshot and snapshot.scheduler_names) or (SCHEDULER,), notes)
    submitter, batches, daemons = Submitter(inventory, start_s, notes), list[Batch](), list[Manifest]()
    for entry in _work(inventory):
        if entry.document.kind == "DaemonSet":
            daemons += submitter.daemons(entry)
        elif entry.document.kind != POD.name:
            batches += filter(None, [submitter.workload(entry)])
        elif entry.is_live or (entry.metadata.is_from_server and moment_s is not None):
            present.add(entry, takes_ours=takes_live_jobs)
        else:
            batches.append(submitter.pod(entry))
    jobs = jobs_of(present.batches + batches, inventory, Predictions(inventory, notes))
    for job in jobs:
        if job.run_s is None:
            notes.add(f"Jobs with neither {RUN_TIME} nor a time limit never end.", job.name)
    objects = (*_standing(inventory), *present.standing, *daemons)
    return Scenario(objects, tuple(jobs), start_s, (*files.left_out.told(), *notes.told()))


def _only(snapshots: Sequence[Snapshot]) -> Snapshot | None:
    if len(snapshots) > 1:
        raise UserError(f"{snapshots[0].file} and {snapshots[1].file} are both snapshots; give only one")
    return snapshots[0] if snapshots else None


def _moment_of_dump(inventory: Inventory) -> int | None:
    """Output of kubectl that has running pods is like a snapshot. It has no date, so the newest pod gives one."""
    pods = [cast("Pod", view_of(each.document)) for each in inventory.of(POD.name) if each.metadata.is_from_server]
    if not any(pod.node and not pod.finished for pod in pods):
        return None
    return max(max(pod.created_s, pod.scheduled_s) for pod in pods) or int(EPOCH_S)


def _first_creation_s(inventory: Inventory) -> int:
    return min(filter(None, (each.metadata.created_s for each in inventory.of(*_WORK))), default=int(EPOCH_S))


def _work(inventory: Inventory) -> Iterator[Entry]:
    """The pods, and the workloads whose pods are yet to be made."""
    entries = inventory.of(*_WORK)
    parents = parents_in([(each.document, each.metadata) for each in entries])
    for entry in entries:
        has_made_its_pods = entry.is_live or (entry.metadata.is_from_server and entry.key in parents)
        if entry.document.kind == POD.name or not has_made_its_pods:
            yield entry


def _standing(inventory: Inventory) -> Iterator[Manifest]:
    for kind in (each for each in KINDS.values() if each is not POD):
        for entry in inventory.of(kind.title):
            view_of(entry.document)  # A fault is found here, where its file and line are known.
            if kind is not JOB or entry.metadata.is_from_server:
                yield entry.document.body | {"apiVersion": kind.api_version}
