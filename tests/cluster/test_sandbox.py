"""`moorage sandbox` and the examples, as a newcomer meets them."""

import re
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from moorage.sandbox.binaries import find_binary
from moorage.sandbox.workspace import Workspace
from tests.cluster.waiting import eventually
from tests.sandbox.processes import has_ended

EXAMPLES = Path(__file__).parents[2] / "examples"
OUTCOMES = {
    "pod.yaml": ("pod", "Ready"),
    "job.yaml": ("job", "Complete"),
    "two-teams.yaml": ("job", "Complete"),
}
SANDBOX = [sys.executable, "-m", "moorage", "sandbox", "--port=0"]


@pytest.fixture(scope="module")
def kubectl():
    def run(*arguments, manifest=None):
        command = [find_binary("kubectl"), "--kubeconfig", kubeconfig, "--cache-dir", workspace.folder, *arguments]
        result = subprocess.run(command, input=manifest, capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stderr
        return result.stdout

    with Workspace() as workspace:
        process = workspace.spawn("sandbox", SANDBOX)
        process.wait_until(lambda: "Ctrl-C" in process.log())
        kubeconfig = re.search(r"KUBECONFIG=(.+)", process.log())[1]
        yield run


@pytest.mark.parametrize("example", sorted(path.name for path in EXAMPLES.glob("*.yaml")))
def test_each_example_runs(kubectl, example):
    kind, condition = OUTCOMES[example]
    hurried = (EXAMPLES / example).read_text().replace('[sleep, "5"]', '[sleep, "0.2"]')

    kubectl("apply", "-f", "-", manifest=hurried)

    kubectl("wait", kind, "--all", "--all-namespaces", f"--for=condition={condition}", "--timeout=120s")
    kubectl("delete", "pods,jobs", "--all", "--all-namespaces")
    eventually(lambda: not kubectl("get", "pods", "--all-namespaces"))


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=lambda how: how.name)
def test_a_signal_stops_it_cleanly_even_while_it_starts(how):
    with Workspace() as workspace:
        process = workspace.spawn("sandbox", SANDBOX)
        parent = psutil.Process(process.pid)
        process.wait_until(lambda: len(parent.children()) >= 3)  # The janitor, etcd and the API server.
        children = parent.children()
        folder = next(Path(c.cmdline()[-1]) for c in children if "moorage-janitor" in c.cmdline())
        assert folder.is_dir()

        assert process.stop(how) == 0

        assert "Traceback" not in process.log()
        eventually(lambda: not folder.exists() and all(map(has_ended, children)))
