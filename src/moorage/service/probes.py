"""Measuring how long the engine takes, from outside it, and how late the event loop runs."""

import asyncio
from collections.abc import Callable
from itertools import cycle
from time import perf_counter
from typing import Any, NoReturn

from moorage.engine.engine import Engine
from moorage.web.metrics.histogram import Histogram
from moorage.web.metrics.timings import Timings

SAMPLED_ONE_IN = 17  # Slices. A prime, so as not to fall in step with the writer's window.
LAG_PROBE_S = 0.1


class _Probe:
    """While it is attached, it shadows a method on that method's own object, and times each call."""

    def __init__(self, method: Any, histogram: Histogram) -> None:  # noqa: ANN401 - No type says "a bound method".
        self._owner, self._name = method.__self__, method.__name__
        self._timed = _timed(method, histogram)

    def attach(self) -> None:
        setattr(self._owner, self._name, self._timed)

    def detach(self) -> None:
        delattr(self._owner, self._name)


def time_engine(engine: Engine, timings: Timings) -> None:
    """Steps that happen for each pod are timed in only some slices, and cost nothing in the others."""
    placer, turns = engine.placer, engine.pending.line
    for_each_pod = (
        _Probe(turns.rank_application, timings.application_ranking),
        _Probe(turns.rank_queues, timings.queue_ranking),
        _Probe(placer.reserver.choose, timings.search),
        _Probe(engine.binder.start, timings.booking),
    )
    place, phases = _timed(placer.place, timings.placing), cycle(range(SAMPLED_ONE_IN))

    def place_and_sample(attempts: int) -> None:
        sampled = () if next(phases) else for_each_pod
        for probe in sampled:
            probe.attach()
        place(attempts)
        for probe in sampled:
            probe.detach()

    placer.place = place_and_sample  # type: ignore[method-assign]
    _Probe(engine.decide, timings.cycle).attach()
    _Probe(placer.preemptor.review.step, timings.preemption).attach()


async def measure_lag(lag: Histogram) -> NoReturn:
    while True:
        due_s = perf_counter() + LAG_PROBE_S
        await asyncio.sleep(LAG_PROBE_S)
        lag.observe(max(perf_counter() - due_s, 0))


def _timed(function: Callable[..., object], histogram: Histogram) -> Callable[..., object]:
    def timed(*arguments: object) -> object:
        started_s = perf_counter()
        result = function(*arguments)
        histogram.observe(perf_counter() - started_s)
        return result

    return timed
