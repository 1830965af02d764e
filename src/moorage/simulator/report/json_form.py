"""A report for programs. It leaves out no queue, user or reason."""

import json

from msgspec import to_builtins

from moorage.simulator.report.summary import Report, Summary


def as_json(report: Report) -> str:
    """The first run is at the top level whether or not there is a second, so one script reads both forms."""
    document = _run(report.runs[0]) | {"notes": report.notes}
    if report.comparison:
        document |= {"second": _run(report.runs[1]), "comparison": report.comparison}
    return json.dumps(to_builtins(document), indent=2) + "\n"


def _run(run: Summary) -> dict[str, object]:
    return {
        "label": run.label,
        **to_builtins(run.overall),
        "nodes": run.outcome.nodes,
        "durationSeconds": round(run.outcome.end_s, 3),
        "utilisation": run.utilisation,
        "byQueue": run.by_queue,
        "byUser": run.by_user,
        "neverRanBecause": run.obstacles,
        **({} if run.outcome.placements is None else {"placements": run.outcome.placements}),
    }
