import math

import pytest

from moorage.sandbox.pods import run_time_s
from tests.manifests import container, pod


def running(*commands, restart="Never", annotations=None):
    containers = [container(command=command[:1], args=command[1:]) for command in commands]
    return pod("p", containers=containers, restartPolicy=restart, annotations=annotations)


@pytest.mark.parametrize(
    ("manifest", "seconds"),
    [
        pytest.param(running(["sleep", "1.5"]), 1.5, id="a sleep"),
        pytest.param(running(["sh", "-c", "echo hello && sleep 2m"]), 120, id="a sleep in a script"),
        pytest.param(running(["sleep", "1"], ["sleep", "9"]), 9, id="the last container ends the pod"),
        pytest.param(running(["sleep", "1"], ["nginx"]), math.inf, id="a server never ends"),
        pytest.param(running(["sleep", "infinity"]), math.inf, id="an endless sleep"),
        pytest.param(running(["sleep", "1"], restart="Always"), math.inf, id="a restarted container never ends"),
        pytest.param(running(["sleep", "1"], annotations={"moorage/run-time": "1h"}), 3600, id="the annotation wins"),
        pytest.param(
            running(["nginx"], annotations={"moorage/run-time": "1h30m"}), 5400, id="as a simulation reads it"
        ),
        pytest.param(running(["sleep", "1"], annotations={"moorage/run-time": "soon"}), 1, id="nonsense is ignored"),
        pytest.param(running(["sleep", "1"], annotations={"moorage/run-time": "-5s"}), 1, id="so is a negative time"),
    ],
)
def test_how_long_a_pod_runs(manifest, seconds):
    assert run_time_s(manifest) == seconds
