"""A simulation's report, for the terminal."""

from collections.abc import Iterator
from operator import itemgetter

from moorage.cli.columns import Column, Grid
from moorage.cli.output import printable
from moorage.simulator.report import Report, tables
from moorage.simulator.report.tables import Table

ROWS_MAX = 10


def as_text(report: Report) -> str:
    return "\n\n".join("\n".join(map(printable, lines)) for lines in _paragraphs(report)) + "\n"


def _paragraphs(report: Report) -> Iterator[list[str]]:
    yield _table(tables.overview(report), tables.headline(report))
    if comparison := report.comparison:
        yield [tables.change_in_words(report, comparison.overall)]
        grouped = [
            tables.changes("queue", comparison.by_queue, ROWS_MAX),
            tables.changes("user", comparison.by_user, ROWS_MAX),
        ]
    else:
        (run,) = report.runs
        grouped = [tables.by_group("queue", run.by_queue, ROWS_MAX), tables.by_group("user", run.by_user, ROWS_MAX)]
    yield from (_table(table, table.title) for table in grouped if table.rows)
    for run in report.runs:
        if run.obstacles:
            yield list(_obstacles(tables.obstacles(run, ROWS_MAX), f", with {run.label}" if comparison else ""))
    if report.notes:
        yield ["Assumptions", *(f"- {note}" for note in report.notes)]


def _table(table: Table, title: str) -> list[str]:
    titles = table.headings or table.rows[0]
    grid = Grid[list[str]]([Column(title, itemgetter(at)) for at, title in enumerate(titles)])
    lines = [*grid.lines(table.rows, with_titles=bool(table.headings)), table.footnote]
    return [title, *(f"  {line}" for line in lines if line)]


def _obstacles(table: Table, suffix: str) -> Iterator[str]:
    """A reason is too long for a column."""
    yield table.title + suffix
    for count, examples, reason in table.rows:
        yield f"  {examples}" if count == "1" else f"  {count} jobs, such as {examples}"
        yield f"    {reason}"
    if table.footnote:
        yield f"  {table.footnote}"
