"""The one place where a pod is charged to a node, an application and its queues, and where that is undone."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from moorage.engine.backfill.endings import Endings
from moorage.engine.clock import Clock
from moorage.engine.device_charges import DeviceCharges
from moorage.engine.preemption.roster import Roster
from moorage.engine.record import (
    APPLYING,
    BOUND,
    HELD,
    PLACED,
    PROMISED,
    WAITING,
    DeviceCharge,
    Phase,
    Record,
    total_request,
)
from moorage.engine.waiting import Waiting
from moorage.fit.choice import Choice
from moorage.fit.cluster import Cluster, same_footprint
from moorage.fit.reservations import RESERVED
from moorage.fit.trial import Trial
from moorage.model.counts import Groups
from moorage.model.pod import Pod
from moorage.model.resources import Resources, Tally
from moorage.queues.application import Application

if TYPE_CHECKING:
    from moorage.engine.gangs.gang import Gang

_WITH_GRANTS = PLACED, PROMISED, HELD


class Ledger:
    """What a record is charged follows from its phase, node and pod. So every change is the same two steps: take back
    what the old state was charged, and charge the new one. Nothing can be given back twice, or forgotten.

    A promise is charged like any placement. Its node is overbooked until those that are leaving it have gone, and so
    nobody else can have their room.
    """

    def __init__(self, records: dict[str, Record], cluster: Cluster, waiting: Waiting, clock: Clock) -> None:
        self.records, self.cluster, self._waiting, self.endings = records, cluster, waiting, Endings(clock)
        self.devices = DeviceCharges(cluster, clock, self._charge_devices)
        self.bookings = 0  # How often a pod has come to a node, or left one.
        self.roster = Roster()
        self.promised_on = Groups[str, Record]()  # By node.
        self.leaving_from = Groups[str, Record]()
        self.expected = Tally()  # What running PodGroups have yet to use of their `minResources`.
        self.expecting = False  # Whether that is anything. Each decision asks.

    def place(self, record: Record, choice: Choice, phase: Phase = PLACED) -> None:
        """Room, quota, volumes and devices are taken in one step. `move` gives them all back, from the record."""
        if record.grants:
            self._drop_grants(record)
        self.move(record, phase, choice.node)
        record.grants = choice.grants
        for grant in record.grants:
            self.cluster.hold(grant, 1)

    def assign(self, record: Record, application: Application) -> None:
        """Until now the pod had no application, and was charged to its node alone. One without a node moves next."""
        self._take_back_marks(record)
        record.application = application
        if record.node:
            self._allocate(application, record.request, 1)
            self._charge_marks(record)
            self._moved(record)
            if record.pod.constraints.device_claims:
                self.devices.follow(record)

    def enrol(self, record: Record, gang: "Gang") -> None:
        record.gang = gang
        if record.batch is not None:
            self._waiting.refile(record, record.payer)
        if record.phase is not APPLYING:
            self._moved(record)

    def move(self, record: Record, phase: Phase, node: str = "", pod: Pod | None = None) -> None:
        """Change a record's phase, its node, its copy of the pod, or all three at once."""
        if record.grants and phase not in _WITH_GRANTS:
            self._drop_grants(record)
        had_limit, had_claims = record.pod.time_limit is not None, record.pod.constraints.device_claims
        is_promise = phase is not PLACED and phase is not BOUND and node != ""
        if is_promise or record.is_promised or record.leaving:
            self._move_with_marks(record, phase, node, pod or record.pod, is_promise=is_promise)
        else:
            self._recharge(record, phase, node, pod or record.pod)
        if node and not is_promise:
            record.refusal = None
        elif record.is_swapped and not node and not record.part.is_placeholder:
            record.is_swapped = False
        self.roster.note(record)
        if had_limit or record.pod.time_limit is not None:
            self.endings.note(record)
        if record.gang is not None:
            record.gang.file(record)
        if had_claims or record.pod.constraints.device_claims:
            self.devices.follow(record)

    def set_leaving(self, record: Record, *, leaving: bool) -> None:
        """The record is the topic of its own departure, and of the news that it will not go after all."""
        if record.node and leaving != record.leaving:
            self._take_back_marks(record)
            record.leaving = leaving
            self._charge_marks(record)
            self.cluster.changes.publish(record)
        self._moved(record)

    def set_aside(self, application: Application | None, amounts: Resources, sign: int) -> None:
        if application is not None:
            application.set_aside(amounts, sign)
            self._waiting.turns.reconsider(application)
            if sign < 0:
                self._waiting.eased(application)

    def expect(self, amounts: Resources, sign: int) -> None:
        self.expected.add(amounts, sign)
        self.expecting = bool(self.expected)
        if sign < 0:
            self.cluster.changes.publish(RESERVED)

    def is_expected_to_run_short(self, request: Resources) -> bool:
        """Whether, with this gone, the cluster as a whole would have too little left for what is expected."""
        free, expected = self.cluster.table.free, self.expected
        self.cluster.table.refresh()
        return any(
            expected[name] and free(name).sum(dtype=float) < expected[name] + amount
            for name, amount in request.named().items()
        )

    def look_ahead(self, trial: Trial, node: str, others: Iterable[Record] = ()) -> None:
        """Show the node as it will be when the pods that are leaving it, and these others, have gone."""
        for record in dict.fromkeys((*self.leaving_from[node], *others)):
            if record.node:  # One of the others may have gone already.
                trial.remove(record.pod, record.node)

    def look_at_present(self, trial: Trial, node: str) -> None:
        """Show the node without the pods whose room there has yet to come."""
        for record in self.promised_on[node]:
            if record.awaited:
                trial.remove(record.pod, node)

    def _recharge(self, record: Record, phase: Phase, node: str, pod: Pod) -> None:
        if node == record.node and (node or phase is record.phase) and same_footprint(pod, record.pod):
            record.phase, record.pod = phase, pod
            if node:
                self.cluster.renew(pod, node)
            return
        self._take_back(record)
        record.phase, record.node, record.pod = phase, node, pod
        record.request = total_request([record]) if record.devices else pod.request
        self._charge(record)
        if record.application is not None:
            self._waiting.turns.reconsider(record.application)

    def _charge_devices(self, record: Record, devices: DeviceCharge | None) -> None:
        self._take_back_marks(record)
        self._take_back(record)
        record.devices = devices
        record.request = total_request([record])
        self._charge(record)
        self._charge_marks(record)
        self._moved(record)

    def _move_with_marks(self, record: Record, phase: Phase, node: str, pod: Pod, *, is_promise: bool) -> None:
        stays = node == record.node
        self._take_back_marks(record)
        if record.leaving and not stays:
            record.leaving = False
            self.cluster.changes.publish(record)
        record.is_promised = False
        self._recharge(record, phase, node, pod)
        record.is_promised = is_promise
        self._charge_marks(record)
        if not (stays and is_promise):
            record.awaited, record.is_nominated = (), False
            record.refusal = None if node else record.refusal
        if record.application is not None:
            self._waiting.turns.reconsider(record.application)

    def _moved(self, record: Record) -> None:
        self.roster.note(record)
        if record.application is not None:
            self._waiting.turns.reconsider(record.application)
        if record.gang is not None:
            record.gang.file(record)

    def _drop_grants(self, record: Record) -> None:
        for grant in record.grants:
            self.cluster.hold(grant, -1)
        record.grants = ()

    def _allocate(self, application: Application, request: Resources, sign: int) -> None:
        application.allocate(request, sign)
        if sign < 0:
            self._waiting.eased(application)
        elif application.allocated.pods == 1:  # It has its slots now, so its other pods need not wait for any.
            self._waiting.turns.rouse(application)

    def _charge(self, record: Record) -> None:
        pod, application = record.pod, record.application
        if record.node:
            self.cluster.occupy(pod, record.node)
            self.bookings += 1
            if application is not None:
                self._allocate(application, record.request, 1)
        elif application is not None and record.is_asking:
            application.ask(record.request, pod.priority, 1)
            if record.phase is WAITING:
                self._waiting.add(record, application)

    def _take_back(self, record: Record) -> None:
        pod, application = record.pod, record.application
        if record.node:
            self.cluster.vacate(pod, record.node)
            self.bookings += 1
            if application is not None:
                self._allocate(application, record.request, -1)
        elif application is not None and (record.batch or record.is_asking):
            self._waiting.remove(record)
            application.ask(record.request, pod.priority, -1)

    def _charge_marks(self, record: Record, sign: int = 1) -> None:
        pod, application = record.pod, record.application
        if record.is_promised:
            self.promised_on.add(record.node, record, sign)
            record.payer.promise(record.request, sign)
            record.payer.ask(record.request, pod.priority, sign)
        if record.leaving:
            self.leaving_from.add(record.node, record, sign)
            if application is not None:
                application.expect_back(record.refund, sign)

    def _take_back_marks(self, record: Record) -> None:
        self._charge_marks(record, -1)
