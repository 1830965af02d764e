"""The benchmarks of the engine alone still run at a small size, and their own checks hold."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "command",
    [
        "backlog --nodes 20 --waiting 200 --seconds 40",
        "device_selectors --nodes 5 --claims 10",
        "engine --nodes 100 --pods 200 --runs 1",
        "everything --nodes 20 --waiting 100 --queues 2 --seconds 60",
        "full_cluster --nodes 100 --gang 20",
        "node_changes --nodes 50 --rounds 3",
        "remembering --nodes 10 --users 10 --queues 5 --waiting 100 --seconds 60",
        "scale --nodes 50",
        "simulating_a_backlog --pods 100 --nodes 20",
    ],
)
def test_it_ends_well_and_prints_its_figures_as_json(command):
    arguments = [sys.executable, "-m", *f"benchmarks.{command}".split()]
    result = subprocess.run(arguments, cwd=Path(__file__).parents[1], capture_output=True, text=True, check=False)

    assert result.returncode == 0, result.stderr
    rows = [json.loads(line) for line in result.stdout.splitlines()]
    assert rows
    assert all(rows)
