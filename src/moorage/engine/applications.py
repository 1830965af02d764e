"""An application's life: made by its first pod, and gone with its last."""

from collections import deque

from moorage.config.settings import Settings
from moorage.engine.clock import Clock
from moorage.engine.outbox import Outbox
from moorage.model.pod import Pod
from moorage.queues import identity
from moorage.queues.tree import Application, QueueTree, State

COMPLETING_S = 30  # A driver's next pod may still come.
COMPLETED_KEPT_S = 3 * 24 * 3600
COMPLETED_KEPT_MAX = 5000
EMPTY_QUEUE_KEPT_S = 10


class Applications:
    def __init__(self, tree: QueueTree, clock: Clock, outbox: Outbox) -> None:
        self.active: dict[tuple[str, str], Application] = {}  # By namespace and id, so no tenant can join another's.
        self.completed: deque[Application] = deque(maxlen=COMPLETED_KEPT_MAX)
        self._tree, self._clock, self._outbox = tree, clock, outbox

    def admit(self, pod: Pod, settings: Settings) -> Application:
        key = pod.namespace, identity.application_id(pod, unique=settings.unique_application_ids)
        application = self.active.get(key)
        if application is None:
            application = self.active[key] = self._create(key[1], pod)
        elif application.state is State.COMPLETING:
            self._clock.cancel(application)
            application.enter(State.RUNNING, self._clock.now_s)
        application.pods[pod.uid] = None
        application.submitted_s = min(application.submitted_s, pod.created_s)
        for contradiction in () if pod.node else identity.contradictions(pod):
            self._outbox.announce(pod, "Warning", "Scheduling", contradiction)
        return application

    def pod_bound(self, application: Application) -> None:
        application.note_peak()
        if application.started_s is None:
            application.enter(State.RUNNING, self._clock.now_s)

    def dismiss(self, uid: str, application: Application) -> None:
        del application.pods[uid]
        if application.pods:
            return
        if application.started_s is None:
            self._remove(application)
        else:
            application.enter(State.COMPLETING, self._clock.now_s)
            self._clock.after(COMPLETING_S, application, lambda: self._complete(application))

    def _create(self, application_id: str, first: Pod) -> Application:
        user, groups = identity.submitter(first)
        queue = self._tree.leaf_for(first.namespace)
        application = Application(
            application_id, first.namespace, queue, user, groups or (user,), first.uid, first.created_s
        )
        application.enter(State.ACCEPTED, self._clock.now_s)
        queue.applications[application] = None
        self._clock.cancel(queue)
        return application

    def _complete(self, application: Application) -> None:
        self._remove(application)
        application.enter(State.COMPLETED, self._clock.now_s)
        self.completed.append(application)
        self._expire_completed()

    def _remove(self, application: Application) -> None:
        queue = application.queue
        del self.active[application.namespace, application.id], queue.applications[application]
        if not queue.applications:
            self._clock.after(EMPTY_QUEUE_KEPT_S, queue, lambda: self._tree.prune(queue))

    def _expire_completed(self) -> None:
        while self.completed:
            left_s = self.completed[0].state_log[-1][0] + COMPLETED_KEPT_S - self._clock.now_s
            if left_s > 0:
                self._clock.after(left_s, self, self._expire_completed)
                return
            self.completed.popleft()
