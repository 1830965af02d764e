"""Bounding and measuring how long the engine takes, and how late the event loop runs."""

import asyncio
from collections.abc import Callable
from itertools import cycle
from time import perf_counter
from typing import NoReturn

from moorage.engine.commands import Command
from moorage.engine.engine import Budget, Engine
from moorage.model.timing import Step
from moorage.web.metrics.histogram import Histogram
from moorage.web.metrics.timings import Timings

SLICE_S = 0.005  # After this, watches, replies and the Lease get their turn.
SAMPLED_ONE_IN = 17  # Slices. A prime, so as not to fall in step with the writer's window.
LAG_PROBE_S = 0.1


class SliceTimer:
    """The engine's `Timer`. Each pod's turn is timed in only some slices, and costs nothing in the rest."""

    def __init__(self, timings: Timings, clock: Callable[[], float] = perf_counter) -> None:
        self.times_pods = False
        self._timings, self._clock, self._phases = timings, clock, cycle(range(SAMPLED_ONE_IN))
        self._begun_s = self._lapped_s = 0.0

    def decide(self, engine: Engine, now_s: float, budget: Budget) -> list[Command]:
        started_s = self._clock()
        commands = engine.decide(now_s, budget, self)
        self._timings.cycle.observe(self._clock() - started_s)
        return commands

    def begin(self) -> None:
        self.times_pods, self._begun_s = not next(self._phases), self._clock()

    def lap(self, step: Step | None) -> None:
        since_s, self._lapped_s = self._begun_s if step is Step.PLACING else self._lapped_s, self._clock()
        if step is not None:
            self._timings.steps[step].observe(self._lapped_s - since_s)

    def is_up(self) -> bool:
        return self._clock() - self._begun_s >= SLICE_S


async def measure_lag(lag: Histogram) -> NoReturn:
    while True:
        due_s = perf_counter() + LAG_PROBE_S
        await asyncio.sleep(LAG_PROBE_S)
        lag.observe(max(perf_counter() - due_s, 0))
