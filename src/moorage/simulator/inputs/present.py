"""The pods that a cluster had when the simulation begins."""

from collections.abc import Collection
from dataclasses import replace
from typing import cast

from moorage.manifests.documents import Manifest
from moorage.manifests.naming import view_of
from moorage.manifests.notes import Notes
from moorage.manifests.redaction import RUN_TIME
from moorage.model.errors import UserError
from moorage.model.kinds import JOB
from moorage.model.pod import Pod
from moorage.model.time_limits import BatchJob
from moorage.simulator.inputs.batches import SCHEDULER, Batch
from moorage.simulator.inputs.inventory import Entry, Inventory
from moorage.simulator.inputs.timing import annotated_s, shortest
from moorage.simulator.inputs.volumes import drop_unbound_volumes
from moorage.simulator.replay.scenario import Replicas


class Present:
    def __init__(self, inventory: Inventory, start_s: int, scheduler_names: Collection[str], notes: Notes) -> None:
        self.batches: list[Batch] = []
        self.standing: list[Manifest] = []  # They take room, but are nobody's job.
        self._inventory, self._start_s, self._names, self._notes = inventory, start_s, scheduler_names, notes

    def add(self, entry: Entry, *, takes_ours: bool) -> None:
        document = entry.document
        pod = cast("Pod", view_of(document))
        if pod.finished or (pod.deleting and not pod.node):
            self._notes.add("Pods that have ended are left out.", entry.key)
            return
        if pod.scheduler in self._names and not takes_ours:
            self._notes.add("The cluster's own pods are left out, since the history has their jobs.", entry.key)
            return
        if is_ours := pod.scheduler in self._names:
            document.body.setdefault("spec", {})["schedulerName"] = SCHEDULER
        elif not pod.node:
            self._notes.add("Pods that wait for another scheduler are left out.", entry.key)
            return
        elif pod.scheduler == SCHEDULER:
            document.body["spec"]["schedulerName"] = f"another-{SCHEDULER}"
        stated_s = self._stated_s(entry, pod)
        run_s = self._time_left_s(pod, stated_s)
        if pod.is_placeholder or pod.deleting or (run_s is None and (not is_ours or pod.constraints.lifelong)):
            self.standing.append(document.body)
            return
        if not pod.node:
            drop_unbound_volumes(document, self._inventory, self._notes, entry.key)
        owner = next((each for each in entry.metadata.owner_references if each.controller and each.name), None)
        name = f"{pod.namespace}/{owner.name}" if owner else entry.key
        batch = Batch(name, (Replicas(document.body),), pod, 0, run_s, owner.uid if owner else "")
        if is_ours and stated_s is None:
            batch = replace(batch, elapsed_s=max(self._start_s - self._began_s(pod), 0) if pod.node else 0)
        self.batches.append(batch)

    def _job_of(self, pod: Pod) -> Entry | None:
        return self._inventory.get(JOB.name, pod.time_limit.job) if pod.time_limit else None

    def _began_s(self, pod: Pod) -> int:
        return pod.scheduled_s or pod.created_s or self._start_s

    def _stated_s(self, entry: Entry, pod: Pod) -> int | None:
        parent = self._job_of(pod)
        try:
            return annotated_s(RUN_TIME, entry.document, *([parent.document] if parent else []))
        except UserError:  # A tenant's slip must not make a whole cluster's snapshot useless.
            self._notes.add(f"{RUN_TIME} is ignored where it is not a duration such as 1h30m.", entry.key)
            return None

    def _time_left_s(self, pod: Pod, stated_s: int | None) -> int | None:
        limit, parent = pod.time_limit, self._job_of(pod)
        job = cast("BatchJob", view_of(parent.document)) if parent else None
        own_s = shortest((stated_s, (limit.seconds or None) if limit else None))
        job_s = (job.limit_s or None) if job else None
        if not pod.node:
            return shortest((own_s, job_s))
        began_s = self._began_s(pod)
        job_began_s = (job.started_s if job else 0) or began_s
        ends = [
            since_s + seconds for since_s, seconds in ((began_s, own_s), (job_began_s, job_s)) if seconds is not None
        ]
        return max(min(ends) - self._start_s, 0) if ends else None
