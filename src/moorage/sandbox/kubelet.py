"""One fake kubelet for every node. It runs no containers, and reports what a real one would."""

import threading
import time
from collections import defaultdict
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from typing import Self

from moorage.sandbox.client import REQUEST_FAILURES, Client, Object
from moorage.sandbox.follower import Follower
from moorage.sandbox.pods import DEADLINE_EXCEEDED, deadline_s, has_ended, run_time_s, status_in, stop_time_s
from moorage.sandbox.room import shortages

TICK_S = 0.1


@dataclass(slots=True)
class _Resident:
    pod: Object
    run_time_s: float
    arrived_s: float = field(default_factory=time.monotonic)
    deleted_s: float | None = None
    answered: bool = False  # We have written, and the watch has yet to show it.


class Kubelet:
    def __init__(self, api: Client) -> None:
        self.bindings: list[tuple[str, str]] = []  # Pod and node names, in the order of binding.
        self.overfills: list[str] = []  # A sentence for each binding that a real kubelet would have turned away.
        self._api = api
        self._unbound: set[str] = set()
        self._residents: dict[str, _Resident] = {}
        self._by_node: defaultdict[str, set[str]] = defaultdict(set)
        self._changed = threading.Event()
        self._stopping = False
        self._undo = ExitStack()

    def __enter__(self) -> Self:
        self._undo.enter_context(Follower(self._api, "Pod", self._observe))
        worker = threading.Thread(target=self._work, name="kubelet", daemon=True)
        worker.start()
        self._undo.callback(worker.join)
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping = True
        self._undo.close()

    def has_admitted(self, pod: Object) -> bool:
        """Whether `bindings` and `overfills` have caught up with this bound pod."""
        return pod["metadata"]["uid"] in self._residents

    def _observe(self, uid: str, pod: Object | None) -> None:
        if pod is None:
            self._unbound.discard(uid)
            if gone := self._residents.pop(uid, None):
                self._by_node[gone.pod["spec"]["nodeName"]].remove(uid)
        elif known := self._residents.get(uid):
            self._residents[uid] = _Resident(pod, run_time_s(pod), known.arrived_s, known.deleted_s)
        elif node_name := pod["spec"].get("nodeName"):
            if uid in self._unbound:  # Otherwise it was created on its node, which is no scheduler's doing.
                self._unbound.remove(uid)
                self._witness_binding(pod, node_name)
            self._by_node[node_name].add(uid)
            self._residents[uid] = _Resident(pod, run_time_s(pod))
        else:
            self._unbound.add(uid)
        self._changed.set()

    def _witness_binding(self, pod: Object, node_name: str) -> None:
        name, version = pod["metadata"]["name"], pod["metadata"]["resourceVersion"]
        # The node as it was at the moment of binding: it may have shrunk or gone since. All kinds share one etcd here.
        nodes = self._api.items(
            "Node", fieldSelector=f"metadata.name={node_name}", resourceVersion=version, resourceVersionMatch="Exact"
        )
        neighbours = [self._residents[uid].pod for uid in self._by_node[node_name]]
        if nodes and (short := shortages(nodes[0], pod, (each for each in neighbours if not has_ended(each)))):
            self.overfills.append(f"{name} was bound to {node_name}, which had too little {', '.join(short)} left")
        self.bindings.append((name, node_name))

    def _work(self) -> None:
        while not self._stopping:
            self._changed.wait(TICK_S)
            self._changed.clear()
            for resident in list(self._residents.values()):
                if not resident.answered and not self._stopping:
                    with suppress(*REQUEST_FAILURES):  # The next round tries again, with the newest version.
                        resident.answered = self._advance(resident)

    def _advance(self, resident: _Resident) -> bool:
        """Take the next step of the pod's life, if one is due."""
        pod, now_s = resident.pod, time.monotonic()
        if "deletionTimestamp" in pod["metadata"]:
            resident.deleted_s = resident.deleted_s or now_s
            if has_ended(pod):
                self._remove(pod)
            elif now_s >= resident.deleted_s + stop_time_s(pod):
                self._report("Failed", pod)
            else:
                return False
        elif pod["status"]["phase"] == "Pending":
            self._report("Running", pod)
        elif not has_ended(pod) and now_s >= resident.arrived_s + min(resident.run_time_s, deadline_s(pod)):
            if resident.run_time_s <= deadline_s(pod):
                self._report("Succeeded", pod)
            else:
                self._report("Failed", pod, **DEADLINE_EXCEEDED)
        else:
            return False
        return True

    def _report(self, phase: str, pod: Object, **cause: str) -> None:
        metadata, status = pod["metadata"], status_in(phase, pod) | cause
        changes = {"metadata": {"resourceVersion": metadata["resourceVersion"]}, "status": status}
        self._api.patch("Pod", metadata["name"], changes, metadata["namespace"], "status")

    def _remove(self, pod: Object) -> None:
        name, namespace, uid = (pod["metadata"][key] for key in ("name", "namespace", "uid"))
        self._api.delete("Pod", name, namespace, gracePeriodSeconds=0, preconditions={"uid": uid})
