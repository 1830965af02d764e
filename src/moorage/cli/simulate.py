"""`moorage simulate`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from moorage.cli.options import SinceOption, UntilOption
from moorage.cli.output import mention, safe_output, warn
from moorage.config.queues.schema import BackfillOrder
from moorage.simulator.replay.traces.options import DateOrder, DecimalMark, Format, TraceOptions

_TRACES = "Traces"


class ReportOutput(StrEnum):
    TABLE = "table"
    TEXT = "text"  # What the other commands call it.
    JSON = "json"
    HTML = "html"


@safe_output()
def simulate(  # noqa: PLR0913
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[FILE]...",
            readable=False,
            allow_dash=True,
            help="Manifests (files, folders, or - for standard input), a snapshot, and at most one trace (.swf, .csv).",
        ),
    ] = None,
    *,
    queues: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", readable=False, help="The queues.yaml to use. Give two to compare them."),
    ] = None,
    policy: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE|NAME", help="A policy in Python, or `default`. Give two to compare them."),
    ] = None,
    backfill: Annotated[BackfillOrder | None, typer.Option(help="Set moorage.backfill on the root queue.")] = None,
    output: Annotated[
        ReportOutput, typer.Option("--output", "-o", help="The form of the report.")
    ] = ReportOutput.TABLE,
    jobs: Annotated[
        Path | None, typer.Option(metavar="FILE", readable=False, help="Also write a CSV with a row for each job.")
    ] = None,
    nodes: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Add so many nodes. An SWF file's header is the default.")
    ] = None,
    node_size: Annotated[
        str | None, typer.Option(metavar="SIZE", help="Of each of those, such as cpu=32,memory=128Gi,gpu=8.")
    ] = None,
    limit: Annotated[int | None, typer.Option(min=1, metavar="N", help="Replay only the first N jobs.")] = None,
    history: Annotated[
        str | None,
        typer.Option(
            metavar="[FILE|URL]", help="Replay the jobs of this history. With no value, the one that `run` uses."
        ),
    ] = None,
    since: SinceOption = "",
    until: UntilOption = "",
    trace_format: Annotated[
        Format | None,
        typer.Option("--format", help="Read the first file as this, whatever its name.", rich_help_panel=_TRACES),
    ] = None,
    dates: Annotated[
        DateOrder | None, typer.Option(help="How to read a date such as 01/02/2026.", rich_help_panel=_TRACES)
    ] = None,
    decimal: Annotated[
        DecimalMark | None, typer.Option(help="The decimal mark in a number such as 1,250.", rich_help_panel=_TRACES)
    ] = None,
    skip_bad_rows: Annotated[
        bool, typer.Option("--skip-bad-rows", help="Report bad rows, and go on without them.", rich_help_panel=_TRACES)
    ] = False,
) -> None:
    """Replay a workload with the real scheduler on virtual time, and report who waited for how long."""
    from moorage.cli.simulate_jobs import check_destination, write_jobs
    from moorage.cli.simulate_runs import play, rendered
    from moorage.cli.simulate_sources import Sources, variants_of
    from moorage.history.location import locate
    from moorage.simulator.replay.traces.trace import BadRowsError

    options = TraceOptions(limit, dates, decimal, skip_bad_rows)
    try:
        variants = variants_of(queues or [], policy or [])
        scenario = Sources(files or [], trace_format, nodes, node_size, options, history, since, until).scenario()
        if not scenario.jobs:
            warn("the input has no job to play: no pod that waits or runs, and no workload that would make any")
        if jobs:
            file = [found] if history is not None and isinstance(found := locate(history), Path) else []
            check_destination(jobs, [*(files or ()), *(queues or ()), *file], len(variants))
        runs = play(scenario, variants, backfill, estimates=bool(jobs))
    except BadRowsError as error:
        for row in error.rows:
            mention(row)
        raise
    if jobs:
        write_jobs(jobs, runs[0].outcome)
    report = rendered(runs, output)
    typer.echo(report.encode() if output is ReportOutput.HTML else report, nl=False)  # The page says that it is UTF-8.
