"""The tables that the terminal and the page share. Cells are plain text, and each form escapes them its own way."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from moorage.model.words import counted
from moorage.simulator.report import words
from moorage.simulator.report.comparison import Change, Verdict
from moorage.simulator.report.figures import Figures
from moorage.simulator.report.summary import Report, Summary

EXAMPLES_MAX = 3
REASON_MAX = 600

_OVERALL: dict[str, Callable[[Figures], str]] = {
    "Jobs": lambda each: f"{each.jobs:,}",
    "Never ran": lambda each: f"{each.never_ran:,}",
    "Mean wait": lambda each: words.duration(each.mean_wait_seconds),
    "Median wait": lambda each: words.duration(each.median_wait_seconds),
    "95% wait": lambda each: words.duration(each.p95_wait_seconds),
    "Longest wait": lambda each: words.duration(each.max_wait_seconds),
    "Slowdown": lambda each: words.ratio(each.mean_bounded_slowdown),
    "Preempted": lambda each: f"{each.preempted_pods:,}",
    "Lost work": lambda each: words.pod_time(each.lost_pod_seconds),
}
_SPELLED_OUT = {"95% wait": "95% start within", "Slowdown": "Mean bounded slowdown", "Preempted": "Pods preempted"}
_PER_GROUP = [title for title in _OVERALL if title != "Median wait"]


@dataclass(frozen=True, slots=True)
class Table:
    title: str
    headings: list[str]  # Empty if the rows name themselves.
    rows: list[list[str]]
    left_out: int = 0

    @property
    def footnote(self) -> str:
        return f"And {self.left_out:,} more, which --output json lists." if self.left_out else ""


def headline(report: Report) -> str:
    first = report.runs[0]
    return f"{counted(first.overall.jobs, 'job')} on {counted(first.outcome.nodes, 'node')}"


def overview(report: Report) -> Table:
    runs = report.runs
    rows = [[_SPELLED_OUT.get(title, title), *(cell(run.overall) for run in runs)] for title, cell in _OVERALL.items()]
    if any(run.overall.started > run.overall.finished for run in runs):
        rows.insert(2, ["Running at the end", *(f"{run.overall.started - run.overall.finished:,}" for run in runs)])
    rows.append(["Simulated time", *(words.duration(run.outcome.end_s) for run in runs)])
    for resource in resources_used(report):
        shares = [run.utilisation.get(resource) for run in runs]
        cells = (f"{words.percent(each.mean)} (peak {each.peak:.0%})" if each else words.NONE for each in shares)
        rows.append([f"Use of {words.name(resource)}", *cells])
        if any(each and each.kept for each in shares):
            rows.append(
                [
                    f"Idle {words.name(resource)} kept for jobs",
                    *(words.percent(each.kept) if each else words.NONE for each in shares),
                ]
            )
    headings = ["Run", *(words.name(run.label) for run in runs)] if runs[0].label else []
    return Table("Overall", headings, rows)


def resources_used(report: Report) -> list[str]:
    return sorted({name for run in report.runs for name in run.utilisation})


def by_group(noun: str, groups: Mapping[str, Figures], rows_max: int) -> Table:
    names = worst_off(groups)[:rows_max]
    rows = [[words.name(name), *(_OVERALL[title](groups[name]) for title in _PER_GROUP)] for name in names]
    return Table(f"By {noun}", [noun.title(), *_PER_GROUP], rows, len(groups) - len(names))


def worst_off(groups: Mapping[str, Figures]) -> list[str]:
    """Those with jobs that never ran, and then those that waited longest in all."""
    return sorted(
        groups,
        key=lambda name: (-groups[name].never_ran, -(groups[name].mean_wait_seconds or 0) * groups[name].started),
    )


def changes(noun: str, groups: Mapping[str, Change], rows_max: int) -> Table:
    names = most_changed(groups, rows_max)
    headings = [noun.title(), "Verdict", "Jobs", "Sooner", "Later", "Mean wait", "Change", "Never ran", "Preempted"]
    rows = [[words.name(name), *_change_cells(groups[name])] for name in names]
    return Table(f"Who gains and who loses, by {noun}", headings, rows, len(groups) - len(names))


def most_changed(groups: Mapping[str, Change], rows_max: int) -> list[str]:
    """From the greatest gain to the greatest loss. The cut is in the middle, so that many winners hide no loser."""
    side = {Verdict.GAINS: -1, Verdict.SAME: 0, Verdict.LOSES: 1}

    def loss(name: str) -> tuple[int, int, float]:
        change = groups[name]
        return side[change.verdict], change.only_before - change.only_after, change.wait_added_s

    ranked = sorted(groups, key=loss)
    places = sorted(
        range(len(ranked)),
        key=lambda place: (groups[ranked[place]].verdict is Verdict.SAME, min(place, len(ranked) - 1 - place)),
    )
    return [ranked[place] for place in sorted(places[:rows_max])]


def change_in_words(report: Report, change: Change) -> str:
    before, after = (words.name(run.label) for run in report.runs)
    parts = [f"{change.sooner:,} of {counted(change.jobs, 'job')} start sooner and {change.later:,} later"]
    if change.only_after:
        parts.append(f"{change.only_after:,} that never ran now do")
    if change.only_before:
        parts.append(f"{change.only_before:,} that ran no longer do")
    return f"With {after} in place of {before}, {'; '.join(parts)}."


def obstacles(run: Summary, rows_max: int) -> Table:
    shown = run.obstacles[:rows_max]
    rows = [
        [
            f"{len(each.jobs):,}",
            ", ".join(map(words.name, each.jobs[:EXAMPLES_MAX])),
            words.name(each.reason, REASON_MAX),
        ]
        for each in shown
    ]
    return Table("What never ran", ["Jobs", "Such as", "Why"], rows, len(run.obstacles) - len(shown))


def _change_cells(change: Change) -> list[str]:
    return [
        change.verdict.value,
        *(f"{count:,}" for count in (change.jobs, change.sooner, change.later)),
        f"{words.duration(change.mean_wait_seconds_before)} → {words.duration(change.mean_wait_seconds_after)}",
        words.signed_duration(change.wait_added_s),
        f"{change.neither + change.only_after:,} → {change.neither + change.only_before:,}",
        f"{change.preempted_pods_before:,} → {change.preempted_pods_after:,}",
    ]
