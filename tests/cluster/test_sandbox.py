"""`moorage sandbox` and the examples, as a newcomer meets them."""

import re
import signal
import subprocess
import sys
from contextlib import contextmanager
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
WAIT = "--timeout=120s"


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


def hurried(path):
    return re.sub(r": 2s\b", ": 0.2s", path.read_text().replace('[sleep, "5"]', '[sleep, "0.2"]'))


@contextmanager
def applied(kubectl, example):
    manifest = hurried(EXAMPLES / "gangs" / example)
    kubectl("apply", "-f", "-", manifest=manifest)
    try:
        yield
    finally:
        kubectl("delete", "-f", "-", manifest=manifest)
    eventually(lambda: not kubectl("get", "pods"))


def resume_and_finish(kubectl, job):
    kubectl("patch", "job", job, "--patch", '{"spec": {"suspend": false}}')
    kubectl("wait", "job", job, "--for=condition=Complete", WAIT)


@pytest.mark.parametrize("example", sorted(path.name for path in EXAMPLES.glob("*.yaml")))
def test_each_example_runs(kubectl, example):
    kind, condition = OUTCOMES[example]

    kubectl("apply", "-f", "-", manifest=hurried(EXAMPLES / example))

    kubectl("wait", kind, "--all", "--all-namespaces", f"--for=condition={condition}", WAIT)
    kubectl("delete", "pods,jobs", "--all", "--all-namespaces")
    eventually(lambda: not kubectl("get", "pods", "--all-namespaces"))


def test_the_spark_example_holds_room_until_the_executors_come(kubectl):
    with applied(kubectl, "spark-operator.yaml"):
        kubectl("wait", "pod/spark-pi-driver", "--for=condition=Ready", WAIT)
        assert kubectl("get", "pods").count("tg-") == 4
        resume_and_finish(kubectl, "spark-pi-exec")
        assert "tg-" not in kubectl("get", "pods")


def test_the_ray_example_starts(kubectl):
    with applied(kubectl, "kuberay.yaml"):
        kubectl("wait", "pods", "--selector=ray.io/cluster", "--for=condition=Ready", WAIT)


def test_the_pod_group_example_finishes(kubectl):
    with applied(kubectl, "pod-groups.yaml"):
        kubectl("wait", "podgroups.scheduling.x-k8s.io/resnet", "--for=jsonpath={.status.phase}=Finished", WAIT)
        kubectl("wait", "podgroups.scheduling.volcano.sh/bert", "--for=jsonpath={.status.phase}=Completed", WAIT)


def test_the_preemption_example_takes_four_victims(kubectl):
    with applied(kubectl, "preemption.yaml"):
        kubectl("wait", "deployment/filler", "--for=jsonpath={.status.readyReplicas}=12", WAIT)
        resume_and_finish(kubectl, "report")
        eventually(lambda: kubectl("get", "events", "--field-selector=reason=Preempted").count("pod/filler") == 4)


def test_the_backfill_example_lets_only_the_short_pod_go_first(kubectl):
    folder = EXAMPLES / "backfill"
    running, gang, latecomers = sorted(folder.glob("*.yaml"))
    try:
        kubectl("apply", "-f", running)
        kubectl("wait", "job/old", "--for=jsonpath={.status.ready}=2", WAIT)
        kubectl("apply", "-f", gang)
        eventually(lambda: "should start by" in kubectl("get", "pods", "--selector=applicationId=big", "-o", "json"))
        kubectl("apply", "-f", "-", manifest=hurried(latecomers))
        kubectl("wait", "pod/short", "--for=jsonpath={.status.phase}=Succeeded", WAIT)
        assert "Pending" in kubectl("get", "pod/long")
        kubectl("patch", "job/old", "--patch", '{"spec": {"activeDeadlineSeconds": 1}}')
        kubectl("wait", "job/big", "--for=jsonpath={.status.ready}=3", WAIT)
    finally:
        kubectl("delete", "--ignore-not-found", "-f", folder)
    eventually(lambda: not kubectl("get", "pods"))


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
