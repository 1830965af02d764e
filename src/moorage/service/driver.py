"""The one task that touches the engine: events in, commands out, waiting when there are neither."""

import asyncio
from collections import deque
from collections.abc import Callable

from moorage.config.settings import Settings
from moorage.engine.commands import Log, Task
from moorage.engine.engine import Budget, Engine
from moorage.engine.events import Event, Stopping
from moorage.engine.view import View
from moorage.kube.client import ApiClient
from moorage.kube.waiting import Wakeup
from moorage.kube.writer import Limits, Writer
from moorage.service import collector
from moorage.service.logs import Logs
from moorage.service.probes import SliceTimer
from moorage.service.tasks import Tasks
from moorage.web.metrics.timings import Timings


class Driver:
    def __init__(
        self,
        engine: Engine,
        view: View,
        client: ApiClient,
        limits: Limits,
        clock: Callable[[], float],
        logs: Logs,
        timings: Timings,
    ) -> None:
        self._engine, self._view = engine, view
        self._clock = clock
        self._logs = logs
        self._timer = SliceTimer(timings)
        self._inbox: deque[Event] = deque()
        self._wakeup = Wakeup()
        self._settings: Settings | None = None
        self.recovered = asyncio.Event()
        self._stopping = False
        self.is_muted = False  # A standby or a shadow says nothing to the cluster, not even an Event.
        self.tasks = Tasks(client, self.deliver)
        self.writer = Writer(client, limits, deliver=self.deliver, on_room=self._wakeup.set)

    def deliver(self, event: Event) -> None:
        self._inbox.append(event)
        self._wakeup.set()

    def stop(self) -> None:
        """Place nothing more, and have `run` return once all that was begun has been written."""
        self._stopping = True
        self.deliver(Stopping())

    async def run(self) -> None:
        while True:
            self._handle_events()
            self._decide()
            if self._stopping and self.writer.idle:
                return
            await self._wakeup.wait(self._engine.next_decision_s(self._budget()) - self._clock())

    def _handle_events(self) -> None:
        while self._inbox:
            self._engine.handle(self._inbox.popleft(), self._clock())
        if (settings := self._view.settings) is not self._settings:
            self._settings = settings
            self._logs.set_levels(settings.log_levels)
            self.writer.rate.configure(settings.qps, settings.burst)
        if not self.recovered.is_set() and self._view.ready:
            self.recovered.set()
            collector.settle()

    def _decide(self) -> None:
        entries = []
        for command in self._timer.decide(self._engine, self._clock(), self._budget()):
            if isinstance(command, Log):
                entries.append(command)
            elif isinstance(command, Task):
                self.tasks.submit(command)
            elif not self.is_muted:
                self.writer.submit(command)
        if entries:
            self._logs.write(*entries)

    def _budget(self) -> Budget:
        if self._stopping:
            return Budget(placements=0, conditions=0)
        return Budget(placements=self.writer.room_for_bindings, conditions=self.writer.room_for_conditions)
