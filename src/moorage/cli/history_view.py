"""Fetching the history page by page, and printing it as a table, JSON or CSV."""

import math
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path

from moorage.cli.columns import Column, Grid, age
from moorage.cli.hours import gpu_hours, hours, short
from moorage.cli.libraries import import_client_libraries
from moorage.cli.output import as_json, closed_pipe_ignored, csv_date, csv_text, mention, print_csv, print_lines
from moorage.history.location import locate
from moorage.history.query import PATH, ROWS_MAX, ROWS_USUAL, JobRow, Page, Query, page_of
from moorage.model.meta import timestamp
from moorage.model.resources import CPU, MEMORY

Ask = Callable[[dict[str, str]], Page]


def from_scheduler(server: str | None, kubeconfig: Path | None, namespace: str | None) -> Ask:
    import_client_libraries()

    from moorage.cli.remote import Remote, question

    remote = Remote(server, kubeconfig, namespace)
    return lambda query: remote.ask(question(PATH, query), Page)


def from_database(option: str) -> Ask:
    from moorage.history.reader import Reader

    reader, now_s = Reader(locate(option)), time.time()
    return lambda query: page_of(reader.find(Query.read(query, now_s)), None)


def show(ask: Ask, filters: dict[str, str], limit: int | None, form: str) -> None:
    is_table = form not in ("json", "csv")
    given = {name: value.encode(errors="replace").decode() for name, value in filters.items() if value}
    pages = _pages(ask, given, limit or (ROWS_USUAL if is_table else math.inf))
    first = next(pages)  # If that fails, nothing has been printed.
    rows = (row for page in chain([first], pages) for row in page.rows)
    with closed_pipe_ignored():
        if not is_table:
            (_print_json if form == "json" else _print_csv)(rows)
        elif not first.rows:
            mention("No jobs found.")
        else:
            print_lines(Grid(_columns(first.as_of, is_wide=form == "wide")).lines(list(rows), with_titles=True))
            if first.next and limit is None:
                mention(f"These are the latest {ROWS_USUAL} jobs. For more, give --limit, -o csv or -o json.")


def _pages(ask: Ask, filters: dict[str, str], wanted: float) -> Iterator[Page]:
    while wanted > 0:
        yield (page := ask(filters | {"limit": str(int(min(wanted, ROWS_MAX)))}))
        if page.damaged:
            mention(f"moorage: rows of the history that are damaged, and left out: {page.damaged:,}")
        wanted, filters = wanted - len(page.rows) if page.next else 0, filters | {"continue": page.next}


def _columns(now_s: int, *, is_wide: bool) -> list[Column[JobRow]]:
    def span(since_s: int | None, until_s: int | None) -> str:
        return "" if since_s is None else age((until_s or now_s) - since_s)

    usual: list[Column[JobRow]] = [
        Column("NAMESPACE", lambda row: row.namespace),
        Column("JOB", lambda row: row.name),
        Column("USER", lambda row: row.user),
        Column("QUEUE", lambda row: row.queue),
        Column("STATE", lambda row: row.state),
        Column("PODS", lambda row: row.pods),
        Column("PREEMPTED", lambda row: row.preempted_pods or ""),
        Column("SUBMITTED", lambda row: timestamp(row.submitted)),
        Column("WAITED", lambda row: span(row.submitted, row.started or row.ended)),
        Column("RAN", lambda row: span(row.started, row.ended)),
        Column("GPU-HOURS", lambda row: short(gpu_hours(row.resource_seconds))),
        Column("CORE-HOURS", lambda row: short(hours(row.resource_seconds, CPU))),
    ]
    wide: list[Column[JobRow]] = [
        Column("LIMIT", lambda row: age(row.limit_seconds) if row.limit_seconds else ""),
        Column("ESTIMATED-WAIT", lambda row: span(row.submitted, row.estimate) if row.estimate else ""),
        Column("PREEMPTED-FOR", _preemptors),
    ]
    return usual + wide if is_wide else usual


def _print_json(rows: Iterable[JobRow]) -> None:
    """A list with a job on each line, so that it is printed as it comes."""
    opening = "["
    for row in rows:
        sys.stdout.write(f"{opening}\n{as_json(row)}")
        opening = ","
    print_lines(["[]" if opening == "[" else "\n]"])


def _print_csv(rows: Iterable[JobRow]) -> None:
    cells: dict[str, Callable[[JobRow], object]] = {
        "id": lambda row: csv_text(row.id),
        "namespace": lambda row: csv_text(row.namespace),
        "name": lambda row: csv_text(row.name),
        "application": lambda row: csv_text(row.application),
        "user": lambda row: csv_text(row.user),
        "queue": lambda row: csv_text(row.queue),
        "state": lambda row: row.state,
        "pods": lambda row: row.pods,
        "submitted_utc": lambda row: csv_date(row.submitted),
        "estimate_utc": lambda row: csv_date(row.estimate),
        "started_utc": lambda row: csv_date(row.started),
        "ended_utc": lambda row: csv_date(row.ended),
        "limit_seconds": lambda row: row.limit_seconds,
        "gpu_hours": lambda row: f"{gpu_hours(row.resource_seconds):.4f}",
        "core_hours": lambda row: f"{hours(row.resource_seconds, CPU):.4f}",
        "memory_gib_hours": lambda row: f"{hours(row.resource_seconds, MEMORY):.4f}",
        "preempted_pods": lambda row: row.preempted_pods,
        "preempted_by": lambda row: csv_text(_preemptors(row)),
    }
    print_csv(cells, rows)


def _preemptors(row: JobRow) -> str:
    return " ".join({f"{each.by.namespace}/{each.by.application}": None for each in row.preemptions if each.by})
