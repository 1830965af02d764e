"""A replay as CSV, with a row for each job in the input's order."""

import csv
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from moorage.cli.output import csv_text
from moorage.model.errors import UserError
from moorage.simulator.replay.outcome import Outcome

HEADER = "name", "queue", "user", "submit", "start", "end", "estimate"


def check_destination(path: Path, inputs: list[Path], runs: int) -> None:
    """Before a replay, which may take minutes."""
    if runs > 1:
        raise UserError("--jobs writes the jobs of one replay; give only one --queues with it")
    with _writing(path):
        if path.exists() and any(each.exists() and path.samefile(each) for each in inputs):
            raise UserError(f"--jobs would overwrite {path}, which is an input; name another file")
        path.open("a").close()


def write_jobs(path: Path, outcome: Outcome) -> None:
    """Times are seconds from the start, and empty where there is none."""
    with _writing(path), path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(HEADER)
        for job in outcome.jobs:
            texts = map(csv_text, (job.name, job.queue, job.user))
            writer.writerow([*texts, job.submit_s, job.start_s, job.end_s, job.estimate_s])


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from None
