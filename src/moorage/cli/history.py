"""`moorage history`."""

from enum import StrEnum
from typing import Annotated

import typer

from moorage.cli.options import KubeconfigOption, SchedulerNamespaceOption, ServerOption, SinceOption, UntilOption
from moorage.cli.output import safe_output
from moorage.cli.tables import full_path
from moorage.model.errors import UserError
from moorage.service import collector


class HistoryOutput(StrEnum):
    TEXT = "text"
    WIDE = "wide"
    JSON = "json"
    CSV = "csv"


@safe_output()
def history(  # noqa: PLR0913 - Each is an option.
    *,
    user: Annotated[str, typer.Option(metavar="NAME", help="Of this user.")] = "",
    queue: Annotated[str, typer.Option("--queue", "-q", metavar="PATH", help="In this queue, or below it.")] = "",
    namespace: Annotated[str, typer.Option("--namespace", "-n", metavar="NAME", help="By default, any.")] = "",
    since: SinceOption = "",
    until: UntilOption = "",
    limit: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Only the latest N.", show_default="50 in a table, else all")
    ] = None,
    output: Annotated[
        HistoryOutput, typer.Option("--output", "-o", help="The form of the answer.")
    ] = HistoryOutput.TEXT,
    database: Annotated[
        str | None,
        typer.Option(
            "--history",
            metavar="[FILE|URL]",
            help="Read this database, and ask no scheduler. With no value, the one that `run --history` uses.",
        ),
    ] = None,
    server: ServerOption = None,
    kubeconfig: KubeconfigOption = None,
    scheduler_namespace: SchedulerNamespaceOption = None,
) -> None:
    """List the jobs that have run, with what they used and how they ended."""
    collector.hold_back()  # Most of this command's time goes into imports.

    from moorage.cli.history_view import from_database, from_scheduler, show

    if database is not None and (server or kubeconfig):
        raise UserError("--history reads a database and asks no scheduler; leave out --server and --kubeconfig")
    ask = from_scheduler(server, kubeconfig, scheduler_namespace) if database is None else from_database(database)
    filters = {
        "user": user,
        "queue": queue and full_path(queue),
        "namespace": namespace,
        "since": since,
        "until": until,
    }
    show(ask, filters, limit, output)
