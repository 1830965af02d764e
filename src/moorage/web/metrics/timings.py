"""How long things take. Whoever drives the engine does the measuring, since the engine has no clock."""

from dataclasses import dataclass, field
from functools import partial

from moorage.web.metrics.exposition import Family, Text, label
from moorage.web.metrics.histogram import Histogram

_like_yunikorn = partial(Histogram, 0.0001, 0.001, 0.01, 0.1, 1, 10, 100, 1000)
_for_lag = partial(Histogram, 0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


def _latency(name: str, what: str) -> Family:
    """YuniKorn's hold seconds too, whatever their names say, and dashboards count on that."""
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
    placing: Histogram = field(default_factory=_like_yunikorn)
    application_ranking: Histogram = field(default_factory=_like_yunikorn)
    queue_ranking: Histogram = field(default_factory=_like_yunikorn)
    search: Histogram = field(default_factory=_like_yunikorn)
    booking: Histogram = field(default_factory=_like_yunikorn)
    preemption: Histogram = field(default_factory=_like_yunikorn)
    lag: Histogram = field(default_factory=_for_lag)

    def text(self) -> Text:
        yield self.cycle.whole(_CYCLE)
        yield self.placing.whole(_PLACING)
        yield _RANKING.header
        yield self.application_ranking.series(_RANKING, label("level", "app"))
        yield self.queue_ranking.series(_RANKING, label("level", "queue"))
        yield self.search.whole(_SEARCH)
        yield self.booking.whole(_BOOKING)
        yield self.preemption.whole(_PREEMPTION)
        yield self.lag.whole(_LAG)
