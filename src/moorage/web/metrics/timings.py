"""How long things take. Whoever drives the engine does the measuring, since the engine has no clock."""

from dataclasses import dataclass, field
from functools import partial

from moorage.model.timing import Step
from moorage.web.metrics.exposition import Family, Text, label
from moorage.web.metrics.histogram import Histogram

_like_yunikorn = partial(Histogram, 0.0001, 0.001, 0.01, 0.1, 1, 10, 100, 1000)
_for_lag = partial(Histogram, 0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


def _latency(name: str, what: str) -> Family:
    """YuniKorn's histograms are in seconds whatever their names say, and dashboards rely on that."""
    return Family(f"yunikorn_scheduler_{name}_milliseconds", "histogram", f"Seconds taken by {what}.")


_CYCLE = _latency("scheduling_cycle", "one slice of the engine's decisions")
_PLACING = _latency("scheduling_latency", "the part of a slice that places pods")
_RANKING = _latency("node_sorting_latency", "moving an application or its queues to a new place in line, sampled")
_SEARCH = _latency("trynode_evaluation", "the search for one pod's node, sampled")
_BOOKING = _latency("trynode_latency", "booking a pod on the node that was chosen, sampled")
_PREEMPTION = _latency("trypreemption_latency", "one step of planning preemptions")
_LAG = Family("moorage_event_loop_lag_seconds", "histogram", "How late a timer on the event loop fired.")


@dataclass(frozen=True, slots=True)
class Timings:
    cycle: Histogram = field(default_factory=_like_yunikorn)
    steps: dict[Step, Histogram] = field(default_factory=lambda: {step: _like_yunikorn() for step in Step})
    lag: Histogram = field(default_factory=_for_lag)

    def text(self) -> Text:
        yield self.cycle.whole(_CYCLE)
        yield self.steps[Step.PLACING].whole(_PLACING)
        yield _RANKING.header
        yield self.steps[Step.APPLICATION_RANKING].series(_RANKING, label("level", "app"))
        yield self.steps[Step.QUEUE_RANKING].series(_RANKING, label("level", "queue"))
        yield self.steps[Step.SEARCH].whole(_SEARCH)
        yield self.steps[Step.BOOKING].whole(_BOOKING)
        yield self.steps[Step.PREEMPTION].whole(_PREEMPTION)
        yield self.lag.whole(_LAG)
