"""Following another scheduler's decisions, and noting where Moorage's would have differed.

Watches are not ordered against each other, and the other scheduler is always a little ahead. So a disagreement counts
only if it is still there at a second look.
"""

from collections import Counter, deque
from collections.abc import Iterator, Mapping
from enum import StrEnum
from functools import partial

from msgspec import Struct

from moorage.engine.chore import Chore
from moorage.engine.context import Context
from moorage.engine.facts import ApplicationEntered, ApplicationRemoved, Fact, PodBound, PodEnded
from moorage.engine.record import BOUND, Record
from moorage.engine.waiting import Waiting
from moorage.fit.choice import Choice, choose, objection
from moorage.queues.application import Application
from moorage.queues.promises import Promises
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


class Shadow:
    def __init__(self, context: Context, waiting: Waiting) -> None:
        self.bindings = 0  # Those that it has judged.
        self.counts = Counter[Matter]()
        self.latest = deque[Disagreement](maxlen=KEPT_MAX)
        self.queues_compared_s: float | None = None
        self._context, self._waiting, self._clock = context, waiting, context.clock
        self._records, self._cluster = context.ledger.records, context.ledger.cluster
        self._review = Chore(context.clock, self._look_at_the_waiting)
        self._fitting_since_s: dict[str, float] = {}  # By UID, here and below.
        self._left_waiting: dict[str, Disagreement] = {}
        self._misplaced: set[Application] = set()
        context.outbox.journal.append(self._hear)

    def __bool__(self) -> bool:
        return bool(self._review or self._waiting.has_news)

    def advance(self, steps: int) -> None:
        self._cluster.changes.clear()  # No pod has a turn, so none sleeps, and none needs waking.
        self._waiting.turns.next()
        if self._waiting.has_news:
            self._waiting.has_news = False
            self._review.plan(PATIENCE_S / 2 + self._waiting.count / 1000)
        for _ in range(-(-steps // 8)):
            self._review.step()

    def compare_queues(self, theirs: Mapping[str, str]) -> None:
        self.queues_compared_s = self._clock.now_s
        active = self._context.applications.active.values()
        shared_ids = {name for name, count in Counter(each.id for each in active).items() if count > 1}
        for application in active:
            ours, queue = application.queue.path, theirs.get(application.id, "").lower()
            if queue not in ("", ours):
                why = ", since pods of another namespace have the same id" if application.id in shared_ids else ""
                self._note_misplaced(application, f"It runs in queue {queue}, and would be in {ours}{why}.")

    def _hear(self, fact: Fact) -> None:
        if isinstance(fact, PodBound | PodEnded) and (known := self._left_waiting.pop(fact.pod.uid, None)):
            known.is_over = True
        if isinstance(fact, PodBound) and (record := self._records[fact.pod.uid]).asked_s:
            self.bindings += 1
            if self._objection(record):
                self._clock.after(SECOND_LOOK_S, (self, record), partial(self._look_again, record))
        elif isinstance(fact, ApplicationEntered) and fact.application.queue.spec.name == RECOVERY:
            why = "It runs, and would have been rejected: no placement rule gives it a queue that it may use."
            self._note_misplaced(fact.application, why)
        elif isinstance(fact, ApplicationRemoved):
            self._misplaced.discard(fact.application)

    def _objection(self, record: Record) -> str | None:
        if over := self._over_limit(record):
            return over
        why_not = objection(self._cluster, record.pod, record.node, with_claims=True)
        return why_not and f"{why_not.replace('is now one', 'is one', 1)}."

    @staticmethod
    def _over_limit(record: Record) -> str:
        application, request, promises = record.payer, record.request, Promises()
        promises.give_back(application, request)
        if over := promises.over_limit(application, request):
            return f"it takes {over.allowance.holder} beyond its maximum of {over.resource}."
        overfull = (each for each in application.allowances if 0 < each.max_applications < each.running)
        if application.allocated.pods == 1 and (allowance := next(overfull, None)):
            return f"it is one application too many for {allowance.holder}."
        return ""

    def _look_again(self, record: Record) -> None:
        if record.phase is BOUND and (why_not := self._objection(record)):
            self._note_pod(
                Matter.BINDING, record, record.node, f"It would not have been bound to {record.node}: {why_not}"
            )

    def _look_at_the_waiting(self) -> Iterator[None]:
        """The first pod of each batch speaks for the rest. A gang's members wait for each other, so they are let be."""
        turns, known, self._fitting_since_s = self._waiting.turns, self._fitting_since_s, {}
        for batch in [batch for application in turns.applications() for batch in turns.batches_of(application)]:
            record = self._records[batch.pods.first] if batch.pods else None
            if record is None or record.pod.uid in self._left_waiting or _waits_for_others(record):
                continue
            pod, now_s = record.pod, self._clock.now_s
            if not record.payer.over_limit(record.request) and isinstance(choice := choose(self._cluster, pod), Choice):
                since_s = self._fitting_since_s[pod.uid] = known.get(pod.uid, now_s)
                if now_s - since_s < PATIENCE_S:
                    self._review.plan(PATIENCE_S / 2)
                else:
                    others = f", like {len(batch.pods) - 1:,} more of its application," if len(batch.pods) > 1 else ""
                    why = f"It waits{others} and would have started on {choice.node}."
                    self._left_waiting[pod.uid] = self._note_pod(Matter.WAITING, record, choice.node, why)
            yield

    def _note_misplaced(self, application: Application, why: str) -> None:
        if application not in self._misplaced:
            self._misplaced.add(application)
            self._note(Disagreement(Matter.QUEUE, self._clock.now_s, application.namespace, application.id, why))

    def _note_pod(self, matter: Matter, record: Record, node: str, why: str) -> Disagreement:
        pod = record.pod
        return self._note(Disagreement(matter, self._clock.now_s, pod.namespace, record.payer.id, why, pod.name, node))

    def _note(self, disagreement: Disagreement) -> Disagreement:
        self.counts[disagreement.kind] += 1
        self.latest.append(disagreement)
        about = {name: getattr(disagreement, name) for name in ("kind", "namespace", "application", "pod", "message")}
        about["why"] = about.pop("message")
        self._context.outbox.warn("core.scheduler", "the shadow disagrees", **about)
        return disagreement


def _waits_for_others(record: Record) -> bool:
    pod, marks = record.pod, record.pod.annotations
    return not pod.is_placeholder and bool(pod.group or marks.task_groups or marks.task_group_name)
