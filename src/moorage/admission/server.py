"""The webhook as a process: its parts, how it starts and how it ends."""

import asyncio
import signal
from dataclasses import dataclass

import structlog
from yarl import URL

from moorage.admission import tls
from moorage.admission.callers import Token
from moorage.admission.policy import FOLLOWED, Policy
from moorage.admission.registration import Registration
from moorage.admission.routes import create_app
from moorage.config.expressions import check_expression
from moorage.config.revision import Revision
from moorage.engine.events import Event
from moorage.kube.client import ApiClient
from moorage.kube.credentials import CredentialSource
from moorage.kube.follower import Follower, Timing
from moorage.kube.outages import Outages
from moorage.kube.scope import scope_of
from moorage.service import collector
from moorage.service.clock import start_clock
from moorage.service.listener import Address, listening
from moorage.service.logs import Logs
from moorage.service.process import run_until_signalled, task_group

log = structlog.get_logger("admission")
config_log = structlog.get_logger("admission.conf")


@dataclass(frozen=True, slots=True)
class Options:
    credentials: CredentialSource
    address: Address
    namespace: str
    url: URL | None
    scheduler_names: list[str]
    scheduler_accounts: list[str]


class Webhook:
    def __init__(self, options: Options, logs: Logs, client: ApiClient) -> None:
        self._options, self._logs, self._client = options, logs, client
        self._policy = Policy(options.namespace, options.scheduler_names, options.scheduler_accounts)
        self._informed = asyncio.Event()
        self._tls = tls.server_context()
        self._token = Token()
        self._registration = Registration(client, self._tls, self._token, self._policy, options.url)

    async def run(self) -> None:
        """Serve until cancelled. If any part fails, all are stopped."""
        client, namespace, clock = self._client, self._options.namespace, start_clock()
        outages = Outages(client.server, clock)
        asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, self._registration.refresh)
        async with (
            listening(create_app(self._policy, self._token), self._options.address, self._tls) as address,
            task_group() as group,
        ):
            log.info("starting", server=client.server, listen=address, namespace=namespace)
            group.create_task(client.keep_credentials_fresh())
            group.create_task(collector.collect_regularly())
            for scope in (scope_of(kind, namespace) for kind in FOLLOWED):
                follower = Follower(client, scope, deliver=self._take, clock=clock, outages=outages, timing=Timing())
                group.create_task(follower.run())
            # Nothing is answered without a certificate, so no pod is judged by settings that are not yet read.
            await self._informed.wait()
            check_expression("")  # Loads RE2, which the first pod would otherwise wait for.
            collector.settle()
            await self._registration.run()

    def _take(self, event: Event) -> None:
        before = self._policy.revision
        self._policy.handle(event)
        if self._policy.revision is not before:
            self._reconfigure(before, self._policy.revision)
        if self._policy.is_complete:
            self._informed.set()

    def _reconfigure(self, before: Revision, after: Revision) -> None:
        self._logs.set_levels(after.settings.log_levels)
        if changed := after.keys_changed_since(before):
            config_log.info("configuration applied", keys=changed)
        reported = set(before.findings)
        for finding in after.findings:
            if finding not in reported:
                (config_log.error if finding.is_error else config_log.warning)(str(finding))
        if after.settings is not before.settings or after.unsettled != before.unsettled:
            self._registration.check()


def run_webhook(options: Options) -> int:
    """Run until SIGTERM or SIGINT, and return the exit status."""

    async def run(logs: Logs) -> None:
        async with ApiClient.connect(options.credentials) as client:
            await Webhook(options, logs, client).run()

    return run_until_signalled(run, "admission")
