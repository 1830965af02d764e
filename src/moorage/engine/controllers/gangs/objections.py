"""What a PodGroup asks for that Moorage will not do. A requirement holds the group, and a wish gets a Warning."""

from collections.abc import Iterator

from moorage.engine.core.outbox import Outbox
from moorage.engine.core.pod_info import PodInfo
from moorage.model.pod import Pod
from moorage.model.pod_groups import PodGroup, Priority
from moorage.model.refusal import Reason, Refusal
from moorage.model.words import in_words


class Objections:
    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox
        self._refusals: dict[PodInfo, Refusal] = {}
        self._announced = set[str]()

    @property
    def refusal(self) -> Refusal | None:
        """One member's refusal holds them all."""
        return next(iter(self._refusals.values()), None)

    def review(self, info: PodInfo, group: PodGroup | None) -> None:
        self.forget(info)
        if group is None or info.pod.node:
            return
        if refusal := refusal_of(group, info.pod):
            self._refusals[info] = refusal
        for warning in warnings_of(group, info.pod, info.leaf.path):
            if warning not in self._announced:
                self._announced.add(warning)
                self._outbox.announce(info.pod, "Warning", "GangScheduling", warning, action="FieldIgnored")

    def forget(self, info: PodInfo) -> None:
        self._refusals.pop(info, None)


def refusal_of(group: PodGroup, pod: Pod) -> Refusal | None:
    if fields := group.unsupported:
        return Refusal(Reason.SKIPPED, f"{group.title} uses {in_words(fields)}, which Moorage does not support")
    if group.priority.is_binding and (differences := _differences(group.priority, pod)):
        why = f"Pod {pod.name} differs from {group.title} in {differences}"
        return Refusal(Reason.SKIPPED, why, advice="Give the group and all its pods the same priorityClassName.")
    return None


def warnings_of(group: PodGroup, pod: Pod, queue_path: str = "") -> Iterator[str]:
    if not group.priority.is_binding and (differences := _differences(group.priority, pod)):
        yield f"The {differences} of {group.title} is not used. Each pod has its own, so set it on the pods."
    if queue_path and group.queue not in ("", "default") and not f".{queue_path}".endswith(f".{group.queue}"):
        yield f"The queue of {group.title}, {group.queue}, is not used. To choose one, give the pods the label queue."


def _differences(priority: Priority, pod: Pod) -> str:
    """Only the API server fills in the value. Without it, the classes are compared by name."""
    is_same = (
        priority.class_name in ("", pod.priority_class) if priority.value is None else priority.value == pod.priority
    )
    if not is_same:
        return "priority"
    return "preemptionPolicy" if priority.policy and (priority.policy != "Never") != pod.may_preempt else ""
