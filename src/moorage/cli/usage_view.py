"""Fetching usage and budgets, and printing them as a table, JSON or CSV."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from moorage.cli.columns import Column, Grid
from moorage.cli.hours import gpu_hours, hours, in_hours, short
from moorage.cli.output import as_json, closed_pipe_ignored, csv_date, csv_text, mention, print_csv, print_lines, warn
from moorage.cli.remote import Remote, question
from moorage.model.meta import timestamp
from moorage.model.resources import CPU, MEMORY, is_gpu
from moorage.web.usage.rows import BUDGETS_PATH, USAGE_PATH, BudgetRow, Budgets, Grouping, Usage, UsageRow

_Answer = TypeVar("_Answer", Usage, Budgets)


@closed_pipe_ignored()
def show_usage(remote: Remote, query: dict[str, str], form: str) -> None:
    usage = _fetch(remote, USAGE_PATH, query, Usage)
    days = f"from {usage.first_day} to {usage.last_day} (UTC)" if usage.first_day else "on record for those days"
    if form == "json":
        print_lines([as_json(usage, indent=2)])
    elif form == "csv":
        print_csv(_usage_cells(usage), usage.rows)
    elif not usage.rows:
        mention(f"No usage {days}.")
    else:
        mention(f"Usage {days}.")
        print_lines(_usage_table(usage))


@closed_pipe_ignored()
def show_budgets(remote: Remote, query: dict[str, str], form: str) -> None:
    budgets = _fetch(remote, BUDGETS_PATH, query, Budgets)
    if form == "json":
        print_lines([as_json(budgets, indent=2)])
    elif form == "csv":
        print_csv(_BUDGET_CELLS, budgets.rows)
    elif not budgets.rows:
        mention("No budgets found.")
    else:
        print_lines(Grid(_BUDGET_COLUMNS).lines(budgets.rows, with_titles=True))


def _fetch(remote: Remote, path: str, query: dict[str, str], form: type[_Answer]) -> _Answer:
    answer = remote.ask(question(path, query), form)
    for warning in answer.warnings:
        warn(f"this may be incomplete. {warning}")
    return answer


def _usage_table(usage: Usage) -> list[str]:
    """The largest first, unless the rows are days."""
    rows, total = list(usage.rows), Counter[str]()
    if usage.by is not Grouping.DAY:
        rows.sort(key=lambda row: (-gpu_hours(row.resource_seconds), -hours(row.resource_seconds, CPU)))
    for row in rows:
        total.update(row.resource_seconds)
    columns: list[Column[UsageRow]] = [Column(usage.by.upper(), lambda row: row.name)]
    for title, figure in _figures(usage).items():
        columns.append(Column(title.upper().replace("_", "-"), partial(_shown, figure, short), is_figure=True))
    return Grid(columns).lines([*rows, UsageRow("TOTAL", dict(total))], with_titles=True)


def _usage_cells(usage: Usage) -> dict[str, Callable[[UsageRow], object]]:
    """Each row has the days, so that the files of several months can be joined."""
    return {
        "first_day": lambda _: usage.first_day,
        "last_day": lambda _: usage.last_day,
        usage.by.replace("-", "_"): lambda row: csv_text(row.name),
        **{csv_text(title): partial(_shown, figure, "{:.4f}".format) for title, figure in _figures(usage).items()},
    }


def _figures(usage: Usage) -> dict[str, Callable[[dict[str, float]], float]]:
    """A device that is no GPU gets a column of its own."""
    if usage.by is Grouping.GPU_MODEL:
        return {"gpu_hours": gpu_hours}
    devices = {name for row in usage.rows for name in row.resource_seconds if "/" in name and not is_gpu(name)}
    resources = {"core": CPU, "memory_gib": MEMORY} | {name: name for name in sorted(devices)}
    others = {f"{title}_hours": partial(hours, resource=name) for title, name in resources.items()}
    return {"gpu_hours": gpu_hours, **others}


def _shown(figure: Callable[[dict[str, float]], float], in_text: Callable[[float], str], row: UsageRow) -> str:
    return in_text(figure(row.resource_seconds))


def _state(row: BudgetRow) -> str:
    if row.part_used < 1:
        return f"{int(100 * row.part_used)}% used"
    return "spent, goes last" if row.when_spent == "last" else "spent"


_BUDGET_COLUMNS: list[Column[BudgetRow]] = [
    Column("QUEUE", lambda row: row.queue),
    Column("USER", lambda row: row.user),
    Column("RESOURCE", lambda row: row.resource),
    Column("USED-HOURS", lambda row: f"{in_hours(row.resource, row.used_seconds):,.2f}", is_figure=True),
    Column("LIMIT-HOURS", lambda row: f"{in_hours(row.resource, row.limit_seconds):,.2f}", is_figure=True),
    Column("STATE", _state),
    Column("PERIOD", lambda row: row.period),
    Column("RENEWS", lambda row: timestamp(row.renews)),
]
_BUDGET_CELLS: dict[str, Callable[[BudgetRow], object]] = {
    "queue": lambda row: csv_text(row.queue),
    "user": lambda row: csv_text(row.user),
    "resource": lambda row: csv_text(row.resource),
    "used_hours": lambda row: f"{in_hours(row.resource, row.used_seconds):.4f}",
    "limit_hours": lambda row: f"{in_hours(row.resource, row.limit_seconds):.4f}",
    "period": lambda row: row.period,
    "renews_utc": lambda row: csv_date(row.renews),
    "when_spent": lambda row: row.when_spent,
}
