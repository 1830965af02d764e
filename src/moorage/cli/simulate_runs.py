"""The replays of `moorage simulate`, with a progress bar where someone is watching."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from moorage.cli.output import printable
from moorage.cli.report_view import as_text
from moorage.cli.simulate_sources import Variant
from moorage.service import collector
from moorage.simulator.replay.run import replay
from moorage.simulator.replay.scenario import Scenario
from moorage.simulator.replay.traces.assembly import with_own_names
from moorage.simulator.report import Run, as_html, as_json, summarise


def play(scenario: Scenario, variants: list[Variant], backfill: str | None, *, estimates: bool) -> list[Run]:
    runs = []
    for label, queues, policy in variants:
        with _progress(label or "Jobs", len(scenario.jobs)) as on_progress, collector.collecting_seldom():
            outcome = replay(
                scenario, queues=queues, backfill=backfill, on_progress=on_progress, estimates=estimates, policy=policy
            )
        runs.append(Run(label, with_own_names(outcome, scenario)))
    return runs


def rendered(runs: list[Run], form: str) -> str:
    return {"json": as_json, "html": as_html}.get(form, as_text)(summarise(runs))


@contextmanager
def _progress(title: str, jobs: int) -> Iterator[Callable[[int], object] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4) as progress:
        task = progress.add_task(printable(title), total=jobs)
        yield lambda settled: progress.update(task, completed=settled)
