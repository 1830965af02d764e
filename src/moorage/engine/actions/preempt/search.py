"""Working down a shortlist to the best node."""

from collections.abc import Callable, Generator, Iterator
from heapq import heappop, heappush
from itertools import count

from moorage.engine.actions.preempt.shortlist import Cost
from moorage.engine.actions.preempt.victims import Candidate, VictimSelector

TRIES_PER_STEP = 16
TRIES_FOR_FEWER = 4  # Once a plan is found, so many nodes are tried in the hope of fewer victims,
TRIES_FOR_CHEAPER = 48  # and so many in the hope of a lesser loss.

Shortlist = Iterator[tuple[Cost, str]]


class Search:
    """Pods of one shape share it, so a gang pays for one shortlist. Every node is judged as it is now."""

    def __init__(self) -> None:
        self._untried: Shortlist = iter(())
        self._heap: list[tuple[Cost, int, str]] = []  # Nodes that have been tried, and the next that has not.
        self._serial = count()
        self._next_untried: str | None = None

    def best(
        self, selector: VictimSelector, shortlist: Callable[[], Shortlist], pause: Callable[[], Iterator[None]]
    ) -> Generator[None, None, Candidate | None]:
        """`pause` yields, and leaves the roster up to date. A list that has gone stale is made again, once."""
        is_fresh = False
        while True:
            if (found := self._try_some(selector)) is not None:
                return found
            if not is_fresh:
                is_fresh, self._heap, self._untried = True, [], shortlist()
                self._draw()
            elif not self._heap:
                return None
            else:
                yield from pause()

    def _try_some(self, selector: VictimSelector) -> Candidate | None:
        found: list[Candidate] = []
        best: Candidate | None = None
        for tries in count():
            if not self._heap or tries >= self._tries_worth_making(best):
                break
            _, _, node = heappop(self._heap)
            if node == self._next_untried:
                self._draw()
            if (candidate := selector.on(node)) is not None:
                found.append(candidate)
                best = candidate if best is None or candidate.cost < best.cost else best
        for each in found:
            cost = Cost(0, 0) if each is best and each.has_room_to_spare else each.cost
            heappush(self._heap, (cost, next(self._serial), each.choice.node))
        return best

    def _tries_worth_making(self, best: Candidate | None) -> int:
        if best is None:
            return TRIES_PER_STEP
        hope = self._heap[0][0]
        return TRIES_FOR_CHEAPER if hope.loss < best.cost.loss else TRIES_FOR_FEWER if hope < best.cost else 0

    def _draw(self) -> None:
        cost, self._next_untried = next(self._untried, (None, None))
        if cost is not None and self._next_untried is not None:
            heappush(self._heap, (cost, -1, self._next_untried))  # Of equal nodes, one with nobody leaving is quicker.
