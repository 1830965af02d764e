"""All the metrics of one scheduler, put together without holding up its event loop."""

import asyncio
from collections.abc import Callable

from moorage.engine.view import View
from moorage.kube.recorder import Recorder
from moorage.kube.traffic import Traffic
from moorage.web.metrics import kept, nodes, pods, process, queues, usage
from moorage.web.metrics.estimates import EstimateErrors
from moorage.web.metrics.exposition import Text
from moorage.web.metrics.timings import Timings
from moorage.web.metrics.totals import Totals
from moorage.web.pacing.steps import Steps, finished


class Exporter:
    def __init__(self, view: View, count_mismatches: Callable[[], int], clock: Callable[[], float] = lambda: 0) -> None:
        self.speaks_for_cluster = True  # True on one replica only, or sums over replicas would be too large.
        self.is_ready: Callable[[], bool] = lambda: view.ready
        self.connection: tuple[Traffic, Recorder] | None = None  # A simulated cluster has none.
        self.others: list[Callable[[], Text]] = []  # Of what is outside the engine.
        self.timings = Timings()
        self._view, self._count_mismatches, self._clock = view, count_mismatches, clock
        self._totals, self._estimate_errors = Totals(), EstimateErrors(view)
        self._turn = asyncio.Lock()  # Otherwise each scraper would add a slice to every turn of the loop.
        view.subscribe(self._totals.note)
        view.subscribe(self._estimate_errors.note)

    async def scrape(self, *, with_dynamic_queues: bool = True) -> bytes:
        async with self._turn:
            of_system = await asyncio.to_thread(process.of_system)
            return (of_system + await finished(_joined(self._text(with_dynamic_queues=with_dynamic_queues)))).encode()

    def _text(self, *, with_dynamic_queues: bool) -> Text:
        view, totals = self._view, self._totals
        yield from process.of_engine(view, totals, self._count_mismatches(), is_ready=self.is_ready())
        if self.connection is not None:
            yield from process.of_connection(*self.connection)
        for text in self.others:
            yield from text()
        yield from self.timings.text()
        if self.speaks_for_cluster:
            yield from nodes.text(view, totals)
            yield from pods.text(view, totals)
            yield from queues.text(view, totals, with_dynamic=with_dynamic_queues)
            yield from kept.text(view, self._clock(), with_dynamic=with_dynamic_queues)
            yield from usage.text(view, self._clock(), with_dynamic=with_dynamic_queues)
            yield from self._estimate_errors.text()


def _joined(text: Text) -> Steps[str]:
    pieces = []
    for piece in text:
        pieces.append(piece or "")
        yield
    return "".join(pieces)
