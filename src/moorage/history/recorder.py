"""From the engine's facts to notes, which wait here until the database takes them."""

from collections import deque
from functools import lru_cache

from msgspec.structs import replace

from moorage.engine.facts import Ending, Fact, NodeChanged, PodAsked, PodBound, PodEnded, PodPreempted
from moorage.engine.view import GONE, View
from moorage.history.jobs import Preemption, Preemptor, State
from moorage.history.notes import NodeNote, Note, Owner, PodNote
from moorage.model.pod import Pod
from moorage.queues.application import Application
from moorage.queues.application import State as ApplicationState

WAITING_MAX = 200_000  # Notes. A pod makes three.

_ENDINGS = {Ending.PREEMPTED: State.PREEMPTED, Ending.TIMED_OUT: State.TIMED_OUT, Ending.NODE_REMOVED: State.NODE_LOST}
_owner = lru_cache(maxsize=256)(Owner)


class Recorder:
    def __init__(self, view: View) -> None:
        self.dropped_pods = 0  # Those whose end found no room.
        self.dropped_since_s: int | None = None  # Until the database has been put right.
        self._view = view
        self._waiting: deque[Note] = deque()
        self._latest: dict[str, PodNote] = {}  # By UID, for each pod of an application.
        self._going: set[str] = set()  # The UIDs of the pods whose last note is waiting.
        self._repeats: list[str] = []  # The UIDs of pods to note again. The next is the last.
        view.subscribe(self._hear)

    def __len__(self) -> int:
        return len(self._waiting) + len(self._repeats)

    def will_tell_of(self, uid: str) -> bool:
        """Whether a note about this pod's end is waiting, or is yet to come."""
        info = self._view.pods.get(uid)
        return uid in self._going or (info is not None and not info.pod.finished)

    def take(self, count: int) -> list[Note]:
        notes = [self._waiting.popleft() for _ in range(min(count, len(self._waiting)))]
        self._going.difference_update(note.pod.uid for note in notes if type(note) is PodNote and note.ending)
        while self._repeats and len(notes) < count:
            if (note := self._latest.get(self._repeats.pop())) is not None:
                notes.append(note)
        return notes

    def repeat_all(self) -> None:
        """For a database that may have missed something. Pods are only listed, so they need no room in the buffer."""
        self._repeats = list(reversed(self._latest))
        nodes = (host.node for host in self._view.hosts.values())
        self._waiting.extend(NodeNote(int(self._view.now_s), node) for node in nodes if node is not None)

    def _hear(self, fact: Fact) -> None:
        if type(fact) is PodAsked:
            self._note(self._first_note(fact.application, fact.pod))
        elif type(fact) is PodBound and fact.application is not None:
            self._bound(fact, fact.application)
        elif type(fact) is PodEnded and (note := self._latest.pop(fact.pod.uid, None)) is not None:
            if self._keep(replace(note, at_s=int(self._view.now_s), ending=_ending(fact))):
                self._going.add(fact.pod.uid)
            else:
                self.dropped_pods += 1
        elif type(fact) is PodPreempted and (note := self._latest.get(fact.pod.uid)) is not None:
            now_s = int(self._view.now_s)
            preemption = Preemption(now_s, fact.pod.name, fact.why, fact.why_in_full, _preemptor(fact))
            self._note(replace(note, at_s=now_s, preemption=preemption))
        elif type(fact) is NodeChanged and (node := fact.after or fact.before) is not None:
            self._keep(NodeNote(int(self._view.now_s), node, is_removed=fact.after is None))

    def _first_note(self, application: Application, pod: Pod) -> PodNote:
        view, owner = self._view, _owner(application.id, application.queue.path, application.user, application.groups)
        return PodNote(int(view.now_s), pod, owner, view.pods[pod.uid].request, view.time_limit_s(pod))

    def _bound(self, fact: PodBound, application: Application) -> None:
        bound_s, estimate_s = self._view.pods[fact.pod.uid].bound_s, fact.estimate_s
        note = self._first_note(application, fact.pod)
        self._note(replace(note, bound_s=int(bound_s), estimate_s=None if estimate_s is None else int(estimate_s)))

    def _note(self, note: PodNote) -> None:
        self._latest[note.pod.uid] = note
        self._keep(note)

    def _keep(self, note: Note) -> bool:
        if len(self._waiting) < WAITING_MAX:
            self._waiting.append(note)
            return True
        if self.dropped_since_s is None:
            self.dropped_since_s = note.at_s
        return False


def _ending(fact: PodEnded) -> State:
    """The watch shows a pod that has ended as deleted, and as it was just before. So mostly this gives `ENDED`."""
    pod = fact.pod
    if fact.application is not None and fact.application.state is ApplicationState.REJECTED:
        return State.REJECTED
    if fact.ending in _ENDINGS:
        return _ENDINGS[fact.ending]
    if pod.deleting or not fact.node:
        return State.CANCELLED
    return State.ENDED if pod.version == GONE else State.FAILED if pod.failed else State.SUCCEEDED


def _preemptor(fact: PodPreempted) -> Preemptor | None:
    pod, application = fact.beneficiary, fact.beneficiarys_application
    if pod is None or application is None:
        return None
    return Preemptor(pod.namespace, pod.name, application.id, application.queue.path, application.user)
