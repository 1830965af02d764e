"""Looking for free room for the preemptors that still wait for their victims."""

from collections.abc import Collection, Iterator

from moorage.engine.cache.ledger import Ledger
from moorage.engine.controllers.nominations import Nominations
from moorage.engine.core.action import Action
from moorage.engine.core.clock import Clock
from moorage.engine.pending.pending import Pending
from moorage.fit.rule import Topic


class MovePreemptors(Action):
    """Room that comes free is offered to one preemptor of each size at once. This tries all the others."""

    def __init__(self, ledger: Ledger, pending: Pending, nominations: Nominations, clock: Clock) -> None:
        super().__init__(clock)
        self._ledger, self._pending, self._nominations = ledger, pending, nominations

    def delay_s(self, topics: Collection[Topic]) -> float | None:
        return self._pending.soon_s if self._ledger.nominated_on else None

    def run(self) -> Iterator[None]:
        for info in self._nominations.preemptors:
            self._nominations.move_if_there_is_room(info)
            yield
