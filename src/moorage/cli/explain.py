"""`moorage explain`."""

from pathlib import Path
from typing import Annotated

import typer

from moorage.cli.output import Output, OutputOption
from moorage.model.errors import UserError


def explain(
    pods: Annotated[
        list[str] | None,
        typer.Argument(metavar="[POD]...", help="NAME or NAMESPACE/NAME. By default, all that wait."),
    ] = None,
    *,
    files: Annotated[
        list[Path] | None,
        typer.Option(
            "--file",
            "-f",
            metavar="FILE",
            readable=False,
            allow_dash=True,
            help="Manifests or kubectl's output: a file, a folder, or - for standard input. Repeatable. "
            "Without nodes among them, their pods are judged against the live cluster.",
        ),
    ] = None,
    namespace: Annotated[
        str, typer.Option("--namespace", "-n", metavar="NAME", help="The pods' namespace. By default, any.")
    ] = "",
    output: OutputOption = Output.TEXT,
    server: Annotated[
        str | None,
        typer.Option(metavar="URL", help="The scheduler. By default the local one, then the cluster's Service."),
    ] = None,
    kubeconfig: Annotated[
        Path | None, typer.Option(metavar="FILE", readable=False, help="The cluster whose Service is asked.")
    ] = None,
    scheduler_namespace: Annotated[
        str | None, typer.Option(metavar="NAME", help="Where that Service is. By default $NAMESPACE, then yunikorn.")
    ] = None,
) -> None:
    """Say why pods wait and what would fix it. Exits with 1 if one of them cannot start."""
    from moorage.cli import explain_view
    from moorage.cli.explain_sources import Inquiry

    inquiry = Inquiry(pods or [], namespace, server, kubeconfig, scheduler_namespace)
    try:
        answer = inquiry.about_files(files) if files else inquiry.about_cluster()
    except UserError as error:
        raise UserError(explain_view.printable(str(error))) from None
    if answer.pods or not answer.not_found:
        (explain_view.show_json if output is Output.JSON else explain_view.show_text)(answer)
    if answer.not_found:
        raise UserError(explain_view.printable(f"found no pod named {', '.join(answer.not_found)}"))
    raise typer.Exit(0 if all(pod.can_start for pod in answer.pods) else 1)
