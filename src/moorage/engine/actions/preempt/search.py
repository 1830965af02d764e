"""Working down a shortlist to the best node."""

from collections.abc import Callable, Iterator
from heapq import heappop, heappush
from itertools import count

from moorage.engine.actions.preempt import effort
from moorage.engine.actions.preempt.effort import Steps
from moorage.engine.actions.preempt.victims import Candidate, VictimSelector
from moorage.engine.cache.victim_set import Cost

TRIES_PER_STEP = 8
TRIES_FOR_FEWER = 4  # Once victims are found, so many nodes are tried in the hope of fewer victims,
TRIES_FOR_CHEAPER = 48  # and so many in the hope of a lesser loss, or of fewer broken gangs.

NodesByCost = Iterator[tuple[Cost, str]]


class Search:
    """Shared by the pods of one signature, so a gang pays for one shortlist. Every node is judged as it is now."""

    def __init__(self) -> None:
        self._untried: NodesByCost = iter(())
        self._heap: list[tuple[Cost, int, str]] = []  # Nodes that have been tried, and the next that has not.
        self._serial = count()
        self._next_untried: str | None = None
        self._effort = 0

    def best(
        self, selector: VictimSelector, shortlist: Callable[[], NodesByCost], pause: Callable[[int], Steps[bool]]
    ) -> Steps[Candidate | None]:
        """`pause` yields an effort, and says whether to go on. A list that has gone stale is made again, once."""
        is_fresh = False
        while (found := self._try_some(selector)) is None:
            if not is_fresh:
                is_fresh, self._heap, self._untried = True, [], shortlist()
                self._effort += effort.SHORTLIST
                self._draw()
            elif not (self._heap and (yield from pause(self.take_effort()))):
                break
        return found

    def take_effort(self) -> int:
        """What it has done since it last paused. It cannot pause after a find, which must be booked at once."""
        taken, self._effort = self._effort, 0
        return taken

    def _try_some(self, selector: VictimSelector) -> Candidate | None:
        found: list[Candidate] = []
        best: Candidate | None = None
        for tries in count():
            if not self._heap or tries >= self._tries_worth_making(best):
                break
            _, _, node = heappop(self._heap)
            if node == self._next_untried:
                self._draw()
            self._effort += effort.TRY
            if (candidate := selector.on(node)) is not None:
                found.append(candidate)
                best = candidate if best is None or candidate.cost < best.cost else best
        for each in found:
            cost = Cost(0, 0, 0) if each is best and each.has_room_to_spare else each.cost
            heappush(self._heap, (cost, next(self._serial), each.choice.node))
        return best

    def _tries_worth_making(self, best: Candidate | None) -> int:
        if best is None:
            return TRIES_PER_STEP
        hope, cost = self._heap[0][0], best.cost
        if (hope.loss, hope.gangs) < (cost.loss, cost.gangs):
            return TRIES_FOR_CHEAPER
        return TRIES_FOR_FEWER if hope < cost else 0

    def _draw(self) -> None:
        cost, self._next_untried = next(self._untried, (None, None))
        if cost is not None and self._next_untried is not None:
            heappush(self._heap, (cost, -1, self._next_untried))  # Of equal nodes, one with nobody leaving is quicker.
