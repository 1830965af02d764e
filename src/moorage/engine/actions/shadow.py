"""Following another scheduler's decisions, and noting where Moorage's would have differed.

Watches are not ordered against each other, and the other scheduler is always a little ahead. So a disagreement counts
only if it is still there at a second look.
"""

from collections import Counter, deque
from collections.abc import Collection, Iterator, Mapping
from enum import StrEnum
from functools import partial

from msgspec import Struct

from moorage.engine.controllers.handle import Handle
from moorage.engine.core.action import Action
from moorage.engine.core.pod_info import BOUND, PodInfo
from moorage.engine.facts import ApplicationEntered, ApplicationRemoved, Fact, PodBound, PodEnded
from moorage.engine.pending.pending import Pending
from moorage.engine.placement.finder import NodeFinder
from moorage.engine.placement.reservation import Access
from moorage.fit.choice import Choice
from moorage.fit.rule import Topic
from moorage.queues.application import Application
from moorage.queues.quota_view import QuotaView
from moorage.queues.tree import RECOVERY

SECOND_LOOK_S = 2
PATIENCE_S = 10  # How long a pod that fits may wait before that is a disagreement.
KEPT_MAX = 1000


class Matter(StrEnum):
    BINDING = "ForbiddenBinding"
    WAITING = "LeftWaiting"
    QUEUE = "OtherQueue"


class Disagreement(Struct, rename="camel"):
    kind: Matter
    time: float
    namespace: str
    application: str
    message: str
    pod: str = ""
    node: str = ""
    is_over: bool = False  # The pod no longer waits.


class Shadow(Action):
    """A shadow's only action, which looks for pods that wait although they fit."""

    weight = 8

    def __init__(self, handle: Handle, pending: Pending, finder: NodeFinder) -> None:
        super().__init__(handle.clock)
        self.bindings = 0  # How many have been judged.
        self.counts = Counter[Matter]()
        self.latest = deque[Disagreement](maxlen=KEPT_MAX)
        self.queues_compared_s: float | None = None
        self._handle, self._pending, self._finder, self._pods = handle, pending, finder, handle.ledger.pods
        self._fitting_since_s: dict[str, float] = {}  # By UID, here and below.
        self._left_waiting: dict[str, Disagreement] = {}
        self._misplaced: set[Application] = set()
        handle.outbox.journal.append(self._hear)

    def delay_s(self, topics: Collection[Topic]) -> float | None:
        return PATIENCE_S / 2 + self._pending.count / 1000

    def compare_queues(self, theirs: Mapping[str, str]) -> None:
        self.queues_compared_s = self._clock.now_s
        active = self._handle.applications.active.values()
        shared_ids = {name for name, count in Counter(each.id for each in active).items() if count > 1}
        for application in active:
            ours, queue = application.queue.path, theirs.get(application.id, "").lower()
            if queue not in ("", ours):
                why = ", since pods of another namespace have the same id" if application.id in shared_ids else ""
                self._note_misplaced(application, f"It runs in queue {queue}, and would be in {ours}{why}.")

    def _hear(self, fact: Fact) -> None:
        if isinstance(fact, PodBound | PodEnded) and (known := self._left_waiting.pop(fact.pod.uid, None)):
            known.is_over = True
        if isinstance(fact, PodBound) and (info := self._pods[fact.pod.uid]).asked_s:
            self.bindings += 1
            if self._objection(info):
                self._clock.after(SECOND_LOOK_S, (self, info), partial(self._look_again, info))
        elif isinstance(fact, ApplicationEntered) and fact.application.queue.spec.name == RECOVERY:
            why = "It runs, and would have been rejected: no placement rule gives it a queue that it may use."
            self._note_misplaced(fact.application, why)
        elif isinstance(fact, ApplicationRemoved):
            self._misplaced.discard(fact.application)

    def _objection(self, info: PodInfo) -> str | None:
        if over := self._over_limit(info):
            return over
        why_not = self._finder.objection(info, with_claims=True)
        return why_not and f"{why_not.replace('is now one', 'is one', 1)}."

    @staticmethod
    def _over_limit(info: PodInfo) -> str:
        application, request, quota_view = info.payer, info.request, QuotaView()
        quota_view.refund(application, request)
        if over := quota_view.over_limit(application, request):
            return f"it takes {over.quota.holder} beyond its maximum of {over.resource}."
        overfull = (each for each in application.quotas if 0 < each.max_applications < each.running)
        if application.allocated.pods == 1 and (quota := next(overfull, None)):
            return f"it is one application too many for {quota.holder}."
        return ""

    def _look_again(self, info: PodInfo) -> None:
        if info.phase is BOUND and (why_not := self._objection(info)):
            self._note_pod(Matter.BINDING, info, info.node, f"It would not have been bound to {info.node}: {why_not}")

    def run(self) -> Iterator[None]:
        """The first pod of each batch speaks for the rest. A gang's members wait for each other, so they are let be."""
        self._pending.line.settle()  # No pod has a turn here, and this is what lets the line forget applications.
        line, known, self._fitting_since_s = self._pending.line, self._fitting_since_s, {}
        for batch in [batch for application in line.applications() for batch in line.batches_of(application)]:
            info = self._pods[batch.pods.first] if batch.pods else None
            if info is None or info.pod.uid in self._left_waiting or _waits_for_others(info):
                continue
            pod, now_s = info.pod, self._clock.now_s
            is_over_limit = info.payer.over_limit(info.request)
            choice = None if is_over_limit else self._finder.find_node(info, Access.UNRESTRICTED, diagnoses=False)
            if isinstance(choice, Choice):
                since_s = self._fitting_since_s[pod.uid] = known.get(pod.uid, now_s)
                if now_s - since_s < PATIENCE_S:
                    self.schedule(PATIENCE_S / 2)
                else:
                    others = f", like {len(batch.pods) - 1:,} more of its application," if len(batch.pods) > 1 else ""
                    why = f"It waits{others} and would have started on {choice.node}."
                    self._left_waiting[pod.uid] = self._note_pod(Matter.WAITING, info, choice.node, why)
            yield

    def _note_misplaced(self, application: Application, why: str) -> None:
        if application not in self._misplaced:
            self._misplaced.add(application)
            self._note(Disagreement(Matter.QUEUE, self._clock.now_s, application.namespace, application.id, why))

    def _note_pod(self, matter: Matter, info: PodInfo, node: str, why: str) -> Disagreement:
        pod = info.pod
        return self._note(Disagreement(matter, self._clock.now_s, pod.namespace, info.payer.id, why, pod.name, node))

    def _note(self, disagreement: Disagreement) -> Disagreement:
        self.counts[disagreement.kind] += 1
        self.latest.append(disagreement)
        about = {name: getattr(disagreement, name) for name in ("kind", "namespace", "application", "pod", "message")}
        about["why"] = about.pop("message")
        self._handle.outbox.warn("core.scheduler", "the shadow disagrees", **about)
        return disagreement


def _waits_for_others(info: PodInfo) -> bool:
    pod, marks = info.pod, info.pod.annotations
    return not pod.is_placeholder and bool(pod.group or marks.task_groups or marks.task_group_name)
