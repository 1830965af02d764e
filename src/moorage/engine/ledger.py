"""The one place where a pod is charged to a node, an application and its queues, and where that is undone."""

from moorage.engine.record import PLACED, RESTING, WAITING, Phase, Record
from moorage.engine.waiting import Waiting
from moorage.fit.choice import Choice, Grant
from moorage.fit.cluster import Cluster, same_footprint
from moorage.fit.storage.inventory import VolumeGrant
from moorage.model.pod import Pod
from moorage.model.resources import Resources
from moorage.queues.application import Application

_ASKING = WAITING, RESTING


class Ledger:
    """What a record is charged follows from its phase, node and pod. So every change is the same two steps: take back
    what the old state was charged, and charge the new one. Nothing can be given back twice, or forgotten.
    """

    def __init__(self, records: dict[str, Record], cluster: Cluster, waiting: Waiting) -> None:
        self.records, self.cluster, self._waiting = records, cluster, waiting

    def place(self, record: Record, choice: Choice) -> None:
        """Room, quota, volumes and devices are taken in one step. `move` gives them all back, from the record."""
        self.move(record, PLACED, choice.node)
        record.grants = choice.grants
        for grant in record.grants:
            self._hold(grant, 1)

    def assign(self, record: Record, application: Application) -> None:
        """Until now the pod had no application, and was charged to its node alone."""
        record.application = application
        if record.node:
            self._allocate(application, record.pod.request, 1)
            self._waiting.turns.reconsider(application)
        else:
            self.move(record, WAITING)

    def move(self, record: Record, phase: Phase, node: str = "", pod: Pod | None = None) -> None:
        """Change a record's phase, its node, its copy of the pod, or all three at once."""
        pod = pod or record.pod
        if record.grants and phase is not PLACED:
            for grant in record.grants:
                self._hold(grant, -1)
            record.grants = ()
        if node == record.node and (node or phase is record.phase) and same_footprint(pod, record.pod):
            record.phase, record.pod = phase, pod
            if node:
                self.cluster.renew(pod, node)
            return
        self._take_back(record)
        record.phase, record.node, record.pod = phase, node, pod
        self._charge(record)
        if record.application is not None:
            self._waiting.turns.reconsider(record.application)

    def _hold(self, grant: Grant, sign: int) -> None:
        if isinstance(grant, VolumeGrant):
            self.cluster.storage.hold(grant, sign)
        else:
            self.cluster.devices.hold(grant, sign)

    def _allocate(self, application: Application, request: Resources, sign: int) -> None:
        application.allocate(request, sign)
        if sign < 0:
            self._waiting.eased(application)
        elif application.allocated.pods == 1:  # It has its slots now, so its other pods need not wait for any.
            self._waiting.turns.rouse(application)

    def _charge(self, record: Record) -> None:
        pod, application = record.pod, record.application
        if record.node:
            record.refusal = None
            self.cluster.occupy(pod, record.node)
            if application is not None:
                self._allocate(application, pod.request, 1)
        elif application is not None and record.phase in _ASKING:
            application.ask(pod, 1)
            if record.phase is WAITING:
                self._waiting.add(record, application)

    def _take_back(self, record: Record) -> None:
        pod, application = record.pod, record.application
        if record.node:
            self.cluster.vacate(pod, record.node)
            if application is not None:
                self._allocate(application, pod.request, -1)
        elif application is not None and record.phase in _ASKING:
            self._waiting.remove(record)
            application.ask(pod, -1)
