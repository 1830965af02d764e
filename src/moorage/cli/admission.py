"""`moorage admission`."""

import os
import signal
from typing import Annotated

import typer

from moorage.cli.options import ClusterOption, OwnNamespaceOption, SchedulerNamesOption, scheduler_names
from moorage.model.errors import UserError


def admission(
    kubeconfig: ClusterOption = None,
    listen: Annotated[str, typer.Option(metavar="HOST:PORT", help="Where to serve HTTPS.")] = "127.0.0.1:9089",
    namespace: OwnNamespaceOption = None,
    url: Annotated[
        str | None,
        typer.Option("--url", metavar="URL", help="Have the API server call this address instead of the Service."),
    ] = None,
    scheduler_name: SchedulerNamesOption = None,
    scheduler_account: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="The scheduler's service account, trusted with placeholders. Repeatable; by default yunikorn-admin.",
        ),
    ] = None,
) -> None:
    """Serve the webhook that sends pods to the scheduler, names their submitters and checks the ConfigMaps.

    Pods are sent to the first --scheduler-name. The webhook's Secret and Service are in --namespace too.
    """
    for number in (signal.SIGTERM, signal.SIGINT):  # Until the service takes these over, there is nothing to finish.
        signal.signal(number, lambda *_: os._exit(0))
    signal.signal(signal.SIGUSR1, signal.SIG_IGN)

    from moorage.admission.server import Options, run_webhook
    from moorage.admission.webhooks import parse_url
    from moorage.kube.discovery import find_credentials, find_namespace
    from moorage.service.listener import Address

    names, accounts = scheduler_names(scheduler_name), scheduler_account or ["yunikorn-admin"]
    if "" in accounts:
        raise UserError("--scheduler-account is empty; give the service account that `moorage run` has")
    address, public = Address.parse(listen), None if url is None else parse_url(url)
    options = Options(find_credentials(kubeconfig), address, find_namespace(namespace), public, names, accounts)
    raise typer.Exit(run_webhook(options))
