"""Moorage, kube-scheduler and a binder that decides nothing take turns to drain the same backlog."""

import argparse
import json
import statistics
import sys
from dataclasses import asdict, fields

from rich import box
from rich.console import Console
from rich.table import Table

from benchmarks.contenders import BLIND_BINDER, CONTENDERS, MOORAGE
from benchmarks.heat import Figures, run_heat
from benchmarks.workloads import WORKLOADS
from moorage.model.errors import UserError

UNWRAPPED = 200  # Columns: wide enough that a table can be pasted as Markdown.


def compare(workload, contenders, nodes, pods, runs):
    """Each contender's median figures. They alternate, so that a machine's slow spell is shared."""
    heats = {contender: [] for contender in contenders}
    for run in range(runs):
        for contender in contenders:
            figures = run_heat(contender, workload, nodes, pods)
            print(f"run {run + 1} of {runs}, {contender}: {figures.pods_per_s:.0f} pods/s", file=sys.stderr)
            heats[contender].append(asdict(figures))
    return {
        contender: {name: median([heat[name] for heat in results]) for name in results[0]}
        for contender, results in heats.items()
    }


def median(values):
    return None if None in values else statistics.median(values)


def ratios(medians):
    if MOORAGE not in medians:
        return {}
    return {
        f"{MOORAGE} / {other}": {
            name: medians[MOORAGE][name] / value if value and medians[MOORAGE][name] is not None else None
            for name, value in theirs.items()
        }
        for other, theirs in medians.items()
        if other != MOORAGE
    }


def table(columns, figures):
    result = Table("", box=box.MARKDOWN)
    for heading in columns:
        result.add_column(heading, justify="right")
    for figure in fields(figures):
        result.add_row(figure.metadata["label"], *(cell(column[figure.name]) for column in columns.values()))
    return result


def cell(value):
    if value is None:
        return "-"
    return f"{value:.0f}" if value >= 100 else f"{value:.2f}"


def at_least(minimum):
    def number(text):
        if int(text) < minimum:
            raise argparse.ArgumentTypeError(f"must be at least {minimum}")
        return int(text)

    return number


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.side_by_side", description=__doc__)
    parser.add_argument("--workload", action="append", choices=WORKLOADS, help="may be repeated (default: all)")
    parser.add_argument("--contender", action="append", choices=CONTENDERS, help="may be repeated (default: all)")
    parser.add_argument("--runs", type=at_least(1), default=3, help="medians are over this many (default: 3)")
    parser.add_argument("--nodes", type=at_least(1), help="default: the workload's size")
    parser.add_argument("--pods", type=at_least(2), help="default: the workload's size")
    parser.add_argument("--output", choices=("table", "json"), default="table", help="json is a line per workload")
    return parser.parse_args()


def main():
    options = parse_arguments()
    for name in options.workload or WORKLOADS:
        workload = WORKLOADS[name]
        nodes, pods = options.nodes or workload.size, options.pods or workload.size
        contenders = [
            each for each in options.contender or CONTENDERS if each != BLIND_BINDER or not workload.needs_a_scheduler
        ]
        medians = compare(workload, contenders, nodes, pods, options.runs)
        columns = medians | ratios(medians)
        if options.output == "json":
            print(json.dumps({"workload": name, "nodes": nodes, "pods": pods, **columns}), flush=True)
        else:
            print(f"{name}, {pods:,} pods on {nodes:,} nodes: {workload.summary}")
            Console(width=UNWRAPPED).print(table(columns, Figures))


if __name__ == "__main__":
    try:
        main()
    except UserError as error:
        sys.exit(f"side_by_side: {error}")
