import subprocess
import sys
from pathlib import Path

import pytest

from moorage.cli.quick_start import plain_flags
from moorage.cli.run import run

LOADED_BY_A_START = """
import sys
from moorage.cli import main

try:
    main()
except SystemExit:
    print(*sys.modules)
"""


def test_flags_are_read_in_either_form_and_the_rest_keep_their_defaults():
    flags = plain_flags(run, ["--kubeconfig", "a", "--scheduler-name=b", "--scheduler-name", "c", "--shadow"])
    assert flags == {
        "kubeconfig": Path("a"),
        "listen": "127.0.0.1:9080",
        "namespace": None,
        "scheduler_name": ["b", "c"],
        "leader_elect": False,
        "shadow": True,
        "compare_with": None,
    }


@pytest.mark.parametrize("words", ["--help", "--listen", "--kube=a", "--shadow=yes", "stray", "-s", "-- --shadow"])
def test_help_and_mistakes_are_left_to_typer(words):
    assert plain_flags(run, words.split()) is None


def test_the_scheduler_starts_without_the_libraries_that_are_slow_to_load(tmp_path):
    (kubeconfig := tmp_path / "empty").touch()
    command = [sys.executable, "-c", LOADED_BY_A_START, "run", f"--kubeconfig={kubeconfig}", "--listen=127.0.0.1:0"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "no current-context" in result.stderr
    slow = {"cel_expr_python", "cryptography", "importlib.metadata", "kubernetes", "pydantic", "rich"}
    assert slow & set(result.stdout.split()) == set()
