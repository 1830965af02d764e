"""Recording a pod's milestones: in the journal, and in what its application has spent."""

from itertools import product

from moorage.engine.context import Context
from moorage.engine.facts import Ending, PodAsked, PodBound, PodEnded
from moorage.engine.record import BOUND, IDLE, PLACED, REJECTED, Phase, Record
from moorage.model.resources import sum_of
from moorage.queues.application import Application, Spending, Use


class Chronicle:
    def __init__(self, context: Context) -> None:
        self._context, self._clock, self._journal = context, context.clock, context.outbox.journal

    def admitted(self, record: Record) -> None:
        if record.node:
            self._bound(record, by_us=False)
        else:
            record.asked_s = self._clock.now_s
            self._journal.note(PodAsked(record.payer, record.pod))

    def moved(self, record: Record, before: Phase, held: str) -> None:
        """The API server has shown the pod in another phase. `held` is the node that it had."""
        if record.phase is BOUND:
            self._bound(record, by_us=before is PLACED and held == record.node)
        elif before is BOUND or record.phase is IDLE:
            self._ended(record, before, held if before is BOUND else "")

    def _bound(self, record: Record, *, by_us: bool) -> None:
        pod, now_s = record.pod, self._clock.now_s
        record.bound_s = now_s if record.asked_s else pod.scheduled_s or pod.created_s
        self._journal.note(PodBound(record.application, pod, now_s - record.asked_s if by_us else None))

    def _ended(self, record: Record, before: Phase, node: str) -> None:
        """`node` is empty unless it was bound."""
        ending = self._ending(record, before, node)
        if node and record.application is not None:
            self._charge(record, record.application, node, ending)
        self._journal.note(PodEnded(record.application, record.pod, node, ending))

    def _ending(self, record: Record, before: Phase, node: str) -> Ending:
        if record in self._context.removals.victims:
            return Ending.PREEMPTED
        if record.is_doomed or before is REJECTED:
            return Ending.REPLACED if record.is_swapped else Ending.TIMED_OUT
        return Ending.NODE_REMOVED if node and self._context.ledger.cluster.node(node) is None else Ending.ORDINARY

    def _charge(self, record: Record, application: Application, node_name: str, ending: Ending) -> None:
        node, label = self._context.ledger.cluster.node(node_name), self._context.configuration.settings.instance_label
        instance_type, spells = node.labels.get(label, "") if node else "", [(record.pod.request, record.bound_s)]
        if devices := record.devices:
            spells.append((sum_of(devices.claims.values()), max(record.bound_s, devices.since_s)))
        uses = [Use.PLACEHOLDER if record.part.is_placeholder else Use.WORK]
        if ending is Ending.PREEMPTED:
            uses.append(Use.PREEMPTED)
        for use, (amounts, since_s) in product(uses, spells):
            seconds = max(int(self._clock.now_s - since_s), 0)
            for resource, amount in amounts.named().items():
                application.spent.add(Spending(use, instance_type, resource), amount * seconds)
