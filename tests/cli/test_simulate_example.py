"""The example that the manual starts with."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

PROJECT = Path(__file__).parents[2]
EXAMPLE = PROJECT / "examples" / "simulate"
FILES = [str(EXAMPLE / name) for name in ("cluster.yaml", "jobs.yaml")]
ARGUMENTS = ["simulate", *FILES, *(f"--queues={EXAMPLE / name}" for name in ("first-come.yaml", "guaranteed.yaml"))]


def test_a_guarantee_helps_the_team_that_comes_second_and_costs_the_other_its_work(shell):
    report = json.loads(shell.run(*ARGUMENTS, "--output=json").out)
    verdicts = {name: each["verdict"] for name, each in report["comparison"]["byQueue"].items()}
    assert verdicts == {"root.product": "gains", "root.research": "loses"}
    assert report["lostPodSeconds"] == 0 < report["second"]["lostPodSeconds"]
    assert [each["jobs"] for each in report["neverRanBecause"]] == [["default/too-wide"]]


def test_the_manual_shows_what_is_printed(shell):
    shown = (PROJECT / "docs" / "simulating.md").read_text().split("```text\n")[1].split("```")[0]
    assert shown.strip() in shell.run(*ARGUMENTS).out


@pytest.mark.parametrize("form", ["table", "json", "html"])
def test_two_processes_print_the_same_bytes(form):
    command = [sys.executable, "-m", "moorage", *ARGUMENTS, f"--output={form}"]
    first, second = (subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": seed}) for seed in "12")
    assert first == second
    assert b"root.product" in first


def test_explain_reads_a_snapshot_too(shell):
    snapshot = PROJECT / "tests" / "simulator" / "snapshot-v1.json"
    assert sorted(shell.explain("-f", str(snapshot), "-o", "json").pods) == ["train-0", "train-1"]
