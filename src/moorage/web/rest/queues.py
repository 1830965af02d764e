"""Queues."""

from collections.abc import Mapping
from dataclasses import dataclass

from moorage.config.queues.schema import DEFAULT_PARTITION, ApplicationSort, PreemptionPolicy, PriorityPolicy, Template
from moorage.engine.view import View, Viewer
from moorage.queues.queue import Queue
from moorage.web.pacing.steps import Steps
from moorage.web.public_ids import PublicIds, public_ids
from moorage.web.rest.fields import Document, duration, percentages, unless_empty
from moorage.web.sums import QueueSums, queue_sums
from moorage.web.units import wire_amounts


def queue_tree(view: View, viewer: Viewer) -> Steps[Document]:
    return (yield from queue(view, viewer, view.root_queue, subtree=True)) | {"partition": DEFAULT_PARTITION}


def queue(view: View, viewer: Viewer, shown: Queue, *, subtree: bool) -> Steps[Document]:
    totals = yield from queue_sums(view, shown)
    ids = (yield from public_ids(view, viewer)) if totals[shown].starting else PublicIds(viewer)
    return _Writer(view.capacity.named(), totals, ids, subtree).queue(shown)


@dataclass(frozen=True, slots=True)
class _Writer:
    capacity: dict[str, int]
    totals: Mapping[Queue, QueueSums]
    ids: PublicIds
    subtree: bool

    def queue(self, shown: Queue) -> Document:
        spec, properties, totals = shown.spec, shown.spec.properties, self.totals[shown]
        maximum, allocated = self._maximum(shown), shown.in_use
        children = [shown.children[name] for name in sorted(shown.children)]
        always = {
            "queuename": shown.path,
            "partition": "",
            "isLeaf": shown.is_leaf,
            "isManaged": not shown.is_dynamic,
            "currentPriority": shown.priority,
            "prioritySorting": properties.priority_first,
            "isPriorityFence": properties.priority_policy is PriorityPolicy.FENCE,
            "preemptionEnabled": properties.preemption_policy is not PreemptionPolicy.DISABLED,
            "isPreemptionFence": properties.preemption_policy is PreemptionPolicy.FENCE,
        }
        return always | unless_empty(
            status="Draining" if shown.is_draining else "Active",
            parent=shown.parent and shown.parent.path,
            maxResource=wire_amounts(maximum),
            guaranteedResource=wire_amounts(spec.guaranteed),
            allocatedResource=wire_amounts(allocated),
            pendingResource=wire_amounts(totals.pending.named()),
            preemptingResource=wire_amounts(totals.preempting.named()),
            headroom=wire_amounts(self._headroom(shown)),
            absUsedCapacity=percentages(allocated, maximum),
            properties=properties.shown,
            template=spec.template and _template(spec.template),
            children=self.subtree and children and map(self.queue, children),
            childNames=[child.path for child in children],
            maxRunningApps=shown.max_applications,
            runningApps=max(shown.running - len(totals.starting), 0),
            allocatingAcceptedApps=self.ids.all_of(totals.starting),
            sortingPolicy=properties.application_sort if shown.is_leaf else ApplicationSort.FAIR,
            priorityOffset=properties.priority_offset,
            preemptionDelay=duration(properties.preemption_delay_s),
            quotaPreemptionDelay=duration(properties.quota_preemption_delay_s),
        )

    def _maximum(self, shown: Queue) -> dict[str, int]:
        return shown.maximum if shown.parent else self.capacity

    def _headroom(self, shown: Queue) -> dict[str, int]:
        headroom: dict[str, int] = {}
        for each in shown.lineage:
            for name, limit in self._maximum(each).items():
                left = limit - each.allocated[name]
                headroom[name] = min(left, headroom.get(name, left))
        return headroom


def _template(template: Template) -> Document:
    return unless_empty(
        maxApplications=template.max_applications,
        maxResource=wire_amounts(template.maximum),
        guaranteedResource=wire_amounts(template.guaranteed),
        properties=template.properties.shown,
    )
