"""The scheduler as a process: its parts, how it starts and how it ends."""

import asyncio
import signal
import sys
from contextlib import suppress
from dataclasses import dataclass, field

import structlog
import uvloop

from moorage.engine.engine import Engine
from moorage.kube.client import ApiClient
from moorage.kube.credentials import CredentialSource
from moorage.kube.follower import Follower, Timing
from moorage.kube.outages import Outages
from moorage.kube.scope import scope_of
from moorage.kube.writer import Limits
from moorage.model.errors import UserError
from moorage.model.kinds import KINDS
from moorage.service import probes
from moorage.service.clock import start_clock
from moorage.service.driver import Driver
from moorage.service.listener import Address, listening
from moorage.service.logs import Logs
from moorage.web.app import create_app
from moorage.web.metrics import EXPORTER

_NESTING_MAX = 10_000  # The API server accepts JSON this deep, and one such object must not make a list unreadable.

log = structlog.get_logger("shim.scheduler")


@dataclass(frozen=True, slots=True)
class Options:
    credentials: CredentialSource
    address: Address
    namespace: str
    scheduler_names: frozenset[str]
    reserves: bool = True
    timing: Timing = field(default_factory=Timing)
    flush_s: float = 5  # How long writes may go on after the signal to stop.


class Scheduler:
    def __init__(self, options: Options, logs: Logs) -> None:
        self._options = options
        self._logs = logs
        self._clock = start_clock()
        self._engine = Engine(options.scheduler_names, reserves=options.reserves)
        self._app = create_app(self._engine, self._clock)
        self._exporter = self._app[EXPORTER]
        probes.time_engine(self._engine, self._exporter.timings)

    async def run(self) -> None:
        """Schedule until cancelled, then finish the writes that were begun. If any part fails, all are stopped."""
        options = self._options
        async with (
            listening(self._app, options.address) as address,
            ApiClient.connect(options.credentials) as client,
        ):
            names = sorted(options.scheduler_names)
            log.info("starting", server=client.server, listen=address, namespace=options.namespace, names=names)
            driver = Driver(self._engine, client, Limits(), self._clock, self._logs)
            self._exporter.connection = client.traffic, driver.writer.recorder
            parts = asyncio.create_task(self._run_parts(client, driver))
            try:
                await asyncio.shield(parts)
            except asyncio.CancelledError:
                await self._flush(driver, parts)
                raise

    async def _run_parts(self, client: ApiClient, driver: Driver) -> None:
        """Returns when the driver does."""
        options, outages = self._options, Outages(client.server, self._clock)
        followers = [
            Follower(
                client,
                scope_of(kind, options.namespace),
                deliver=driver.deliver,
                clock=self._clock,
                outages=outages,
                timing=options.timing,
            )
            for kind in KINDS.values()
        ]
        try:
            async with asyncio.TaskGroup() as group:
                workers = driver.writer.run(), driver.errands.run(), probes.measure_lag(self._exporter.timings.lag)
                endless = [client.keep_credentials_fresh(), *workers, *(each.run() for each in followers)]
                tasks = [group.create_task(part) for part in endless]
                await driver.run()
                for task in tasks:
                    task.cancel()
        except* UserError as errors:
            raise errors.exceptions[0] from None

    async def _flush(self, driver: Driver, parts: asyncio.Task[None]) -> None:
        log.info("stopping")
        driver.stop()
        try:
            await asyncio.wait_for(parts, self._options.flush_s)
        except TimeoutError:
            log.warning("stopped with writes unfinished; the next start takes up any pod that is left unbound")


def run_scheduler(options: Options) -> int:
    """Run until SIGTERM or SIGINT, and return the exit status."""
    sys.setrecursionlimit(_NESTING_MAX + sys.getrecursionlimit())
    logs = Logs()
    logs.install()
    try:
        uvloop.run(_until_signalled(Scheduler(options, logs)))
    except UserError:
        raise
    except Exception:
        # The books can no longer be trusted, and a new process rebuilds them from the cluster.
        log.exception("stopped by an internal error; please report it")
        return 1
    return 0


async def _until_signalled(scheduler: Scheduler) -> None:
    """A second signal cuts the flush short."""
    running = asyncio.create_task(scheduler.run())
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, running.cancel)
    with suppress(asyncio.CancelledError):
        await running
