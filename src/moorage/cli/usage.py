"""`moorage usage`."""

from enum import StrEnum
from typing import Annotated

import typer

from moorage.cli.options import KubeconfigOption, SchedulerNamespaceOption, ServerOption
from moorage.cli.output import safe_output
from moorage.cli.tables import full_path
from moorage.model.errors import UserError
from moorage.web.usage.rows import Grouping


class UsageOutput(StrEnum):
    TEXT = "text"
    JSON = "json"
    CSV = "csv"


@safe_output()
def usage(  # noqa: PLR0913 - Each is an option.
    *,
    by: Annotated[Grouping | None, typer.Option(help="What a row stands for.", show_default="queue")] = None,
    month: Annotated[
        str, typer.Option("--month", metavar="MONTH", help="One calendar month in UTC: last, this or 2026-01.")
    ] = "",
    since: Annotated[
        str, typer.Option(metavar="WHEN", help="From this day on: 7d or 2026-01-15. By default, all on record.")
    ] = "",
    until: Annotated[str, typer.Option(metavar="WHEN", help="Up to this day, which is left out.")] = "",
    queue: Annotated[str, typer.Option("--queue", "-q", metavar="PATH", help="In this queue, or below it.")] = "",
    user: Annotated[str, typer.Option(metavar="NAME", help="Of this user.")] = "",
    namespace: Annotated[str, typer.Option("--namespace", "-n", metavar="NAME", help="By default, any.")] = "",
    budgets: Annotated[bool, typer.Option("--budgets", help="List the budgets in their present period.")] = False,
    output: Annotated[UsageOutput, typer.Option("--output", "-o", help="The form of the answer.")] = UsageOutput.TEXT,
    server: ServerOption = None,
    kubeconfig: KubeconfigOption = None,
    scheduler_namespace: SchedulerNamespaceOption = None,
) -> None:
    """Show the GPU-hours and core-hours that have been used, and how much of each budget is left."""
    from moorage.cli.remote import Remote
    from moorage.cli.usage_view import show_budgets, show_usage

    remote, whose = Remote(server, kubeconfig, scheduler_namespace), {"queue": queue and full_path(queue), "user": user}
    choices = {"by": by or "", "month": month, "since": since, "until": until, "namespace": namespace}
    if not budgets:
        show_usage(remote, whose | choices, output)
    elif extra := [name for name, value in choices.items() if value]:
        raise UserError(f"a budget is of a queue or a user, in its present period; leave out --{extra[0]}")
    else:
        show_budgets(remote, whose, output)
