"""The pods that manifests would bring about, as controllers and the API server would make them."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from typing import Annotated, cast

from msgspec import Meta

from moorage.fit.eligibility import Eligibility
from moorage.fit.table import NodeTable
from moorage.manifests import defaults, workloads
from moorage.manifests.documents import Document, Manifest
from moorage.manifests.naming import identify, view_of
from moorage.manifests.notes import Notes
from moorage.manifests.redaction import RUN_TIME
from moorage.model.kinds import JOB, NODE, POD
from moorage.model.meta import Metadata, Wire
from moorage.model.node import Node
from moorage.model.pod import Pod
from moorage.model.time_limits import limit_s
from moorage.simulator.inputs.batches import SCHEDULER, Batch
from moorage.simulator.inputs.inventory import DEFAULT_NAMESPACE, Entry, Inventory
from moorage.simulator.inputs.timing import SUBMIT_AFTER, annotated_s, shortest
from moorage.simulator.inputs.volumes import drop_unbound_volumes
from moorage.simulator.replay.scenario import Replicas

PODS_MAX = 100_000  # Of one workload. It is Kubernetes' own bound on an indexed Job.

_Count = Annotated[int, Meta(ge=0, le=PODS_MAX)]


class _Spec(Wire, frozen=True):
    replicas: _Count = 1
    parallelism: _Count = 1
    completions: _Count | None = None
    suspend: bool = False
    active_deadline_seconds: int | None = None


class _Sized(Wire, frozen=True):
    metadata: Metadata = Metadata()
    spec: _Spec = _Spec()


class Submitter:
    """Its methods raise `UserError`, and add to the inventory the device claims that pods bring."""

    def __init__(self, inventory: Inventory, start_s: int, notes: Notes) -> None:
        self._inventory, self._start_s, self._notes = inventory, start_s, notes

    def pod(self, entry: Entry) -> Batch:
        document = entry.document
        run_s, submit_s = annotated_s(RUN_TIME, document), self._submit_s(entry, document)
        pod = self._complete(document, entry.key)
        run_s = shortest((run_s, _own_limit_s(pod)))
        return Batch(entry.key, (Replicas(document.body),), pod, submit_s, run_s)

    def workload(self, entry: Entry) -> Batch | None:
        first = self._made(entry, 0)
        parent = workloads.job_of(entry.document)
        sized, sources = parent.read_as(_Sized), (first, parent, entry.document)
        run_s, submit_s = annotated_s(RUN_TIME, *sources), self._submit_s(entry, *sources)
        count, at_once = self._size(entry, sized.spec)
        if not count:
            return None
        needs_own = entry.document.kind == "StatefulSet" or bool(first.body["spec"].get("resourceClaims"))
        pod = self._complete(first, entry.key)
        pods = [first.body, *(self._another(entry, number) for number in range(1, count) if needs_own)]
        # The Job itself is not in the replay, so its limit is shown to the engine as each pod's.
        jobs_limit_s = limit_s(sized.spec.active_deadline_seconds, sized.metadata.labels) or None
        limit = shortest((_own_limit_s(pod), jobs_limit_s))
        for body in pods if limit else ():
            body["spec"]["activeDeadlineSeconds"] = limit
        if not needs_own:
            del first.body["metadata"]["uid"]
        replicas = tuple(Replicas(body, 1 if needs_own else count) for body in pods)
        return Batch(entry.key, replicas, pod, submit_s, shortest((run_s, limit)), at_once=at_once)

    def daemons(self, entry: Entry) -> Iterator[Manifest]:
        """One on each node that it may use, from the start."""
        first, table = self._made(entry, 0), NodeTable()
        pod, nodes = self._complete(first, entry.key), self._inventory.of(NODE.name)
        for each in nodes:
            table.set_node(each.key, cast("Node", view_of(each.document)))
        table.refresh()
        eligible = Eligibility(table).mask(pod.node_rules)
        owner = {"kind": "DaemonSet", "name": entry.metadata.name, "uid": f"DaemonSet/{entry.key}", "controller": True}
        for node in (each.key for each in nodes if eligible[table.row_of(each.key)]):
            own = {"name": f"{pod.name}-{node}", "uid": f"{pod.uid}/{node}", "ownerReferences": [owner]}
            spec = first.body["spec"] | {"nodeName": node, "schedulerName": "default-scheduler"}
            yield {"kind": POD.name, "metadata": first.body["metadata"] | own, "spec": spec}

    def _size(self, entry: Entry, spec: _Spec) -> tuple[int, int | None]:
        """How many pods there are in all, and how many at once if that is fewer."""
        if entry.document.kind not in (JOB.name, "CronJob"):
            return spec.replicas, None
        if spec.suspend:
            self._notes.add("Suspended Jobs are left out.", entry.key)
            return 0, None
        if entry.document.kind == "CronJob":
            self._notes.add("A CronJob runs once, whatever its schedule.", entry.key)
        completions = spec.parallelism if spec.completions is None else spec.completions
        return (completions if spec.parallelism else 0), (spec.parallelism if spec.parallelism < completions else None)

    def _submit_s(self, entry: Entry, *sources: Document) -> int:
        given_s = annotated_s(SUBMIT_AFTER, *sources)
        return max(entry.metadata.created_s - self._start_s, 0) if given_s is None else given_s

    def _made(self, entry: Entry, number: int) -> Document:
        workload = replace(entry.document, body=deepcopy(entry.document.body))
        if number and workload.kind == "StatefulSet":  # The first pod has shown that its fields can be read.
            ordinals = workload.body["spec"].setdefault("ordinals", {})
            ordinals["start"] = ordinals.get("start", 0) + number
        pod, _ = workloads.first_pod(workload, entry.metadata)
        metadata = pod.body["metadata"]
        if number and workload.kind != "StatefulSet":
            metadata["name"] += f"-{number}"
        metadata["uid"] = f"{workload.kind}/{entry.key}/{number}"
        return pod

    def _another(self, entry: Entry, number: int) -> Manifest:
        document = self._made(entry, number)
        self._complete(document, entry.key)
        return document.body

    def _complete(self, document: Document, subject: str) -> Pod:
        inventory, remarks = self._inventory, list[str]()
        document.body.update(deepcopy(document.body), kind=POD.name)  # YAML aliases let objects share their parts.
        metadata = identify(document, DEFAULT_NAMESPACE)
        defaults.complete_pod(document, inventory.runtime_classes, inventory.priorities, remarks)
        spec = document.body["spec"]
        document.body.pop("status", None)
        document.body["metadata"].pop("creationTimestamp", None)
        if spec.get("schedulerName") != SCHEDULER and not spec.get("nodeName"):
            remarks.append("Manifests that do not name this scheduler are given to it, as its webhook would do.")
            spec["schedulerName"] = SCHEDULER
        for claim in list(workloads.device_claims(document, metadata, inventory.device_templates, remarks)):
            inventory.add(replace(claim, body=claim.body | {"kind": claim.kind}), is_live=False)
        for remark in remarks:
            self._notes.add(remark, subject)
        drop_unbound_volumes(document, inventory, self._notes, subject)
        return cast("Pod", view_of(document))


def _own_limit_s(pod: Pod) -> int | None:
    return (pod.time_limit.seconds or None) if pod.time_limit else None
