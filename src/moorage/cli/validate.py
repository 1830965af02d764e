"""`moorage validate`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from moorage.cli.output import Output, OutputOption, safe_output
from moorage.service import collector

if TYPE_CHECKING:
    from moorage.config.queues.verdict import Verdict

_STANDARD_INPUT = "-"
_COLOURS = {"error": typer.colors.RED, "not portable": typer.colors.MAGENTA, "warning": typer.colors.YELLOW}


@safe_output()
def validate(
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="A queues.yaml, ConfigMaps or Helm values. - is standard input.")
    ],
    *,
    yunikorn: Annotated[bool, typer.Option("--yunikorn", help="Also refuse what only Moorage accepts.")] = False,
    strict: Annotated[bool, typer.Option("--strict", help="Refuse any finding, even a warning.")] = False,
    output: OutputOption = Output.TEXT,
) -> None:
    """Check queues and settings as the webhook does. Exits with 0 if they would be accepted, and with 1 if not."""
    from moorage.config.queues.files import read_file
    from moorage.config.queues.findings import Level
    from moorage.config.queues.verdict import judge
    from moorage.config.yaml_text import LIMITS
    from moorage.manifests.content import content_of

    refused = set(Level) if strict else {Level.ERROR, Level.NOT_PORTABLE} if yunikorn else {Level.ERROR}
    with collector.collecting_seldom():
        verdict = judge(*read_file(content_of(Path(file), LIMITS.size_max)), refused=refused)
    if output is Output.JSON:
        typer.echo(json.dumps(verdict.as_json(), indent=2))
    else:
        _show("<stdin>" if file == _STANDARD_INPUT else typer.format_filename(file), verdict)
    raise typer.Exit(0 if verdict.allowed else 1)


def _show(name: str, verdict: "Verdict") -> None:
    for each in verdict.findings:
        typer.echo(
            f"{name}:{each.line}: {typer.style(each.finding.level, _COLOURS[each.finding.level])}: {each.message}"
        )
    typer.echo(f"{name}: {verdict.summary}")
