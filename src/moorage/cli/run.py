"""`moorage run`."""

import os
import signal
import sys
from typing import Annotated

import typer

from moorage.cli.libraries import import_libraries
from moorage.cli.options import ClusterOption, OwnNamespaceOption, SchedulerNamesOption, scheduler_names
from moorage.model.errors import UserError
from moorage.service import collector


def run(
    kubeconfig: ClusterOption = None,
    listen: Annotated[
        str, typer.Option(metavar="HOST:PORT", help="Where to serve the health checks and the REST API.")
    ] = "127.0.0.1:9080",
    namespace: OwnNamespaceOption = None,
    scheduler_name: SchedulerNamesOption = None,
    *,
    leader_elect: Annotated[
        bool, typer.Option("--leader-elect", help="Act only while holding a Lease, so that replicas can stand by.")
    ] = False,
    shadow: Annotated[
        bool, typer.Option("--shadow", help="Write nothing. Report where the real scheduler does otherwise.")
    ] = False,
    compare_with: Annotated[
        str | None,
        typer.Option(metavar="URL", help="With --shadow: YuniKorn's REST API, to compare the applications' queues."),
    ] = None,
) -> None:
    """Schedule a cluster's pods, until SIGTERM or Ctrl-C."""
    for number in (signal.SIGTERM, signal.SIGINT):  # Until the service takes these over, there is nothing to finish.
        signal.signal(number, lambda *_: os._exit(0))
    collector.hold_back()
    import_libraries()

    from moorage.cli.remote import server_url
    from moorage.kube.discovery import find_credentials, find_namespace
    from moorage.service.listener import Address
    from moorage.service.scheduler import Options, run_scheduler

    names = frozenset(scheduler_names(scheduler_name))
    if shadow and leader_elect:
        raise UserError("a shadow writes nothing, not even a Lease; leave out --leader-elect")
    if compare_with and not shadow:
        raise UserError("--compare-with is for a shadow; add --shadow")
    peer = server_url(compare_with, "--compare-with") if compare_with else ""
    address = Address.parse(listen)
    reserves = os.environ.get("DISABLE_RESERVATION", "").lower() not in ("1", "t", "true")
    options = Options(
        find_credentials(kubeconfig),
        address,
        find_namespace(namespace),
        names,
        reserves,
        elects=leader_elect,
        shadows=shadow,
        peer=peer,
    )
    sys.exit(run_scheduler(options))
