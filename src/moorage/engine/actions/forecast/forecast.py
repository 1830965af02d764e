"""Keeping every waiting job's estimate fresh, and putting it into words."""

from collections.abc import Collection, Iterator, Sequence

from moorage.engine.actions.forecast.line import LineForecast
from moorage.engine.controllers.handle import Handle
from moorage.engine.core.action import Action, Throttle
from moorage.engine.core.estimate import Estimate, Expected, Grounds, unknown
from moorage.engine.core.pod_info import WAITING, PodInfo
from moorage.engine.facts import Fact, PodAsked
from moorage.engine.pending.pending import Pending
from moorage.engine.placement.advance_reservations import AdvanceReservations
from moorage.engine.placement.until import is_near
from moorage.fit.rule import Topic
from moorage.model.meta import timestamp
from moorage.model.words import in_words
from moorage.queues.queue import Queue

THROTTLE = Throttle(0.005, 1, 300)  # That keeps runs to 0.3% of a core.
PROMPT_EFFORT_MAX = 2000  # In a replay, a forecast that takes no more is made for every job as it comes.
SUPPOSED_PODS_MAX = 2000  # With more, a forecast is too slow to be made for one question.
CONDITIONS_MAX, TELL_AFTER_S = 200, 30  # A write for every pod of a long line would flood the API server.

_WORDS = {
    Grounds.LIMITS: "time limits",
    Grounds.RUNS: "earlier runs of similar pods",
    Grounds.RESERVATIONS: "the end of a reservation",
    Grounds.GUESS: "a guess of an hour for pods that have no time limit and no earlier run",
}


class Forecast(Action):
    def __init__(self, handle: Handle, pending: Pending, advance: AdvanceReservations, *, only_first: bool) -> None:
        """With `only_first`, as in a replay, a job gets one estimate when it comes."""
        super().__init__(handle.clock)
        self._ledger, self._pending, self._conditions = handle.ledger, pending, handle.conditions
        self._advance = advance
        self._is_watched, self._effort, self._standing = not only_first, 0.0, -1
        self._untold: dict[str, None] = {}  # With `only_first`: the UIDs that have come since the last run.
        self._tails: dict[tuple[Queue, int], Expected] = {}  # For one more job of each leaf and priority.
        self._shown: dict[PodInfo, Expected] = {}  # What conditions say.
        if only_first:
            handle.outbox.journal.append(self._hear)

    def delay_s(self, topics: Collection[Topic]) -> float | None:
        if not self._pending.count:
            self._untold, self._tails, self._shown = {}, {}, {}
            return None
        if self._is_watched:
            return None if self._standing == self._present() else self._pause_s
        return None if not self._untold else self._pause_s if self._effort > PROMPT_EFFORT_MAX else 0

    def run(self) -> Iterator[None]:
        pods, soonest = self._ledger.pods, list[int]()
        untold = {info for uid in self._untold if (info := pods.get(uid)) and info.batch}
        self._untold, self._standing = {}, self._present()
        if not (self._is_watched or untold):
            return

        def tell(infos: Sequence[PodInfo], expected: Expected) -> None:
            for info in infos:
                if info.phase is WAITING:
                    info.expected, info.first_estimate_s = expected, info.first_estimate_s or expected.start_s
            if self._is_watched and infos and infos[0].phase is WAITING:
                self._show(infos, expected)
            if not soonest and expected.start_s is not None:
                soonest.append(expected.start_s)
            untold.difference_update(infos)

        self._shown = {info: shown for info, shown in self._shown.items() if info.phase is WAITING}
        forecast = LineForecast(self._ledger, self._pending, self._advance, self._clock.now_s, tell)
        yield from forecast.run(is_done=lambda: not (self._is_watched or untold))
        self._effort, self._tails = forecast.effort, forecast.tails
        if self._is_watched and soonest:  # If that start does not come, a prediction has been outrun.
            self.schedule(max(soonest[0] + 1 - self._clock.now_s, self._pause_s))

    def of(self, info: PodInfo, now_s: float) -> Estimate:
        """For a pod in line."""
        expected = info.expected or self._behind_the_last(info)
        return (
            _in_words(expected, now_s) if expected else unknown("it has only just come, and the next forecast is due")
        )

    def if_submitted(self, info: PodInfo, now_s: float) -> Estimate:
        """For a pod that the engine does not know."""
        found = [self._behind_the_last(info)]
        if len(self._ledger.pods) <= SUPPOSED_PODS_MAX or not self._pending.count:

            def tell(infos: Sequence[PodInfo], expected: Expected) -> None:
                if info in infos:
                    found.append(expected)

            for _ in LineForecast(self._ledger, self._pending, self._advance, now_s, tell).run(
                info, lambda: len(found) > 1
            ):
                pass
        elif found[0] is None:
            found.append(max(self._tails.values(), key=lambda each: each.start_s or 0, default=None))
        return _in_words(found[-1], now_s) if found[-1] else unknown("the line has yet to be forecast")

    def remark_on(self, info: PodInfo) -> str:
        shown = self._shown.get(info) if self._shown and info.phase is WAITING else None
        return _in_words(shown, 0).basis if shown else ""

    @property
    def _pause_s(self) -> float:
        return THROTTLE.pause_s(self._effort)

    def _present(self) -> int:
        """It goes up with all that a forecast rests on. A condition that a forecast has caused is not among that."""
        ledger, pending = self._ledger, self._pending
        changes = ledger.bookings + ledger.run_times.revision + ledger.cluster.table.generation
        return changes + pending.joins + (pending.joins - pending.count) + pending.activations

    def _behind_the_last(self, info: PodInfo) -> Expected | None:
        return self._tails.get((info.leaf, info.pod.priority))

    def _show(self, infos: Sequence[PodInfo], expected: Expected) -> None:
        """Only the first pod of each of the first jobs is told, and never a mere guess."""
        info, now_s = infos[0], self._clock.now_s
        shown, start_s = self._shown.get(info), None if Grounds.GUESS in expected.grounds else expected.start_s
        if shown is None and (start_s is None or len(self._shown) >= CONDITIONS_MAX or start_s < now_s + TELL_AFTER_S):
            return
        if shown is None and (young_s := info.asked_s + TELL_AFTER_S - now_s) > 0:
            self.schedule(max(young_s, self._pause_s))
        elif not (shown and shown.start_s and start_s and is_near(shown.start_s, start_s, now_s)):
            self._shown.pop(info, None)
            self._shown |= {info: expected} if start_s else {}
            self._conditions.reword(info.pod.uid)

    def _hear(self, fact: Fact) -> None:
        if type(fact) is PodAsked:
            self._untold[fact.pod.uid] = None


def _in_words(expected: Expected, now_s: float) -> Estimate:
    if (start_s := expected.start_s) is None:
        return unknown(expected.why_not)
    if not (grounds := in_words([words for each, words in _WORDS.items() if each in expected.grounds] or [""])):
        return Estimate(max(start_s, now_s), "It is expected to start in a moment.")
    if start_s < int(now_s):
        return Estimate(now_s, f"It was expected to start at about {timestamp(start_s)}, going by {grounds}.")
    method = "the amount of work ahead of it, and by " * expected.is_rough
    return Estimate(start_s, f"It is expected to start at about {timestamp(start_s)}, going by {method}{grounds}.")
