"""What a standby knows: the latest copy of each object. Its engine starts from those as from its first lists."""

from collections.abc import Callable

from moorage.engine.events import Changed, Deleted, Event, Listed, Unavailable, WatchLost, WatchResumed
from moorage.engine.view import SyncState
from moorage.model.kinds import CONFIG_MAP, POD, Kind
from moorage.model.meta import Object


class Standby:
    def __init__(self, deliver: Callable[[Event], None], clock: Callable[[], float]) -> None:
        self.sync_state = SyncState()
        self.is_over = False
        self._deliver, self._clock = deliver, clock
        self._objects: dict[Kind, dict[str, Object]] = {}
        self._troubles: dict[Kind, Unavailable | WatchLost] = {}

    def take_in(self, event: Event) -> None:
        """Only the configuration goes on to the engine, so that the queues have been read by the time it leads."""
        if self.is_over or getattr(event, "kind", None) is CONFIG_MAP:
            self._deliver(event)
        if not self.is_over:
            self._keep(event)

    def hand_over(self) -> None:
        self.is_over = True
        self._objects.pop(CONFIG_MAP, None)
        self._troubles.pop(CONFIG_MAP, None)
        for kind, objects in self._objects.items():
            self._deliver(Listed(kind, list(objects.values()), self._clock()))
        for trouble in self._troubles.values():
            self._deliver(trouble)
        self._objects, self._troubles = {}, {}

    def _keep(self, event: Event) -> None:
        match event:
            case Changed(kind, subject):
                self._objects[kind][_key(kind, subject)] = subject
            case Deleted(kind, subject):
                self._objects[kind].pop(_key(kind, subject), None)
            case Listed(kind, subjects):
                self._objects[kind] = {_key(kind, subject): subject for subject in subjects}
                self._troubles.pop(kind, None)
                self.sync_state.listed(kind)
            case Unavailable(kind):
                self._troubles[kind] = event
                self.sync_state.listed(kind)
            case WatchLost(kind):
                self._troubles[kind] = event
                self.sync_state.lost(kind)
            case WatchResumed(kind):
                self._troubles.pop(kind, None)
                self.sync_state.regained(kind)


def _key(kind: Kind, subject: Object) -> str:
    return subject.uid if kind is POD else subject.key
