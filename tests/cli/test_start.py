import subprocess
import sys

LOADED_BY_A_START = """
import sys
from moorage.cli import main

try:
    main()
except SystemExit:
    print(*sys.modules)
"""


def test_the_scheduler_starts_without_the_libraries_that_are_slow_to_load(tmp_path):
    (kubeconfig := tmp_path / "empty").touch()
    command = [sys.executable, "-c", LOADED_BY_A_START, "run", f"--kubeconfig={kubeconfig}", "--listen=127.0.0.1:0"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "no current-context" in result.stderr
    slow = {"cel_expr_python", "cryptography", "kubernetes", "rich", "sqlalchemy"}
    assert slow & set(result.stdout.split()) == set()
