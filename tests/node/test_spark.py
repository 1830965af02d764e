"""Spark's own spark-submit, driver and executors against the sandbox.

Its kubelets are fake, so the test starts each pod's process on this machine once the pod is bound.
"""

import json
import sys

import pytest

from moorage.model.pod import PLACEHOLDER
from moorage.sandbox.cluster import open_sandbox
from moorage.sandbox.pods import status_in
from moorage.sandbox.workspace import LOOPBACK
from tests.gang_manifests import TASK_GROUP_NAME, TASK_GROUPS, task_group
from tests.manifests import node, pod
from tests.node.cache import cached, run
from tests.node.nodes import RunningPlane, patiently
from tests.node.rig import Witness, is_bound, version

PYSPARK = "pyspark==4.3.0"
EXECUTOR_CLASS = "org.apache.spark.scheduler.cluster.k8s.KubernetesExecutorBackend"
GROUPS = task_group("driver", 1, memory="2Gi"), task_group("executor", 2, memory="2Gi")
SETTINGS = {
    "spark.executor.instances": 2,
    "spark.kubernetes.container.image": "spark",
    "spark.kubernetes.driver.pod.name": "driver",
    "spark.kubernetes.scheduler.name": "yunikorn",
    f"spark.kubernetes.driver.annotation.{TASK_GROUPS}": json.dumps(GROUPS),
    f"spark.kubernetes.driver.annotation.{TASK_GROUP_NAME}": "driver",
    f"spark.kubernetes.executor.annotation.{TASK_GROUP_NAME}": "executor",
    "spark.scheduler.minRegisteredResourcesRatio": 1,
    "spark.scheduler.maxRegisteredResourcesWaitingTime": "1h",
    "spark.ui.enabled": "false",
}


def spark_home():
    def make(folder):
        run(sys.executable, "-m", "pip", "install", "--no-compile", "--no-cache-dir", f"--target={folder}", PYSPARK)

    return cached("spark", [PYSPARK], make) / "pyspark"


def as_options(settings):
    return [word for name, value in settings.items() for word in ("--conf", f"{name}={value}")]


class Spark:
    def __init__(self, sandbox):
        self._sandbox, self._home = sandbox, spark_home()
        self._plane = RunningPlane(sandbox.workspace.folder)
        self._program = self._home / "examples/src/main/python/pi.py"
        self.api, self.processes = self._plane.api, []

    def submit(self):
        where = "--master", f"k8s://{self._plane.url}", "--deploy-mode", "cluster"
        return self._start("submit", "spark-submit", *where, *as_options(SETTINGS), f"local://{self._program}")

    def start_driver(self, driver):
        """With the properties that its pod mounts, but for the addresses."""
        [name] = {each["configMap"]["name"] for each in driver["spec"]["volumes"] if "configMap" in each}
        text = patiently(lambda: self.api.get("ConfigMap", name))["data"]["spark.properties"]
        properties = self._sandbox.workspace.write("spark.properties", text.encode())
        addresses = {
            "spark.kubernetes.driver.master": self._plane.url,
            "spark.driver.host": LOOPBACK,
            **dict.fromkeys(("spark.driver.port", "spark.driver.blockManager.port"), 0),
        }
        options = "--deploy-mode", "client", "--properties-file", properties, *as_options(addresses)
        return self._start("driver", "spark-submit", *options, self._program)

    def start_executor(self, executor):
        given = {each["name"]: each.get("value") for each in executor["spec"]["containers"][0]["env"]}
        options = {
            "--driver-url": given["SPARK_DRIVER_URL"],
            "--executor-id": given["SPARK_EXECUTOR_ID"],
            "--cores": given["SPARK_EXECUTOR_CORES"],
            "--app-id": given["SPARK_APPLICATION_ID"],
            "--hostname": LOOPBACK,
            "--podName": executor["metadata"]["name"],
        }
        self._start("executor", "spark-class", EXECUTOR_CLASS, *(word for option in options.items() for word in option))

    def _start(self, name, program, *arguments):
        folder = self._sandbox.workspace.folder
        environment = {
            "KUBECONFIG": self._sandbox.kubeconfig,
            "SPARK_HOME": self._home,
            "SPARK_LOCAL_IP": LOOPBACK,
            "SPARK_LOCAL_DIRS": folder,
            "PYSPARK_PYTHON": sys.executable,
            "JAVA_TOOL_OPTIONS": f"-XX:TieredStopAtLevel=1 -Djava.io.tmpdir={folder}",  # It starts sooner so.
        }
        variables = (f"{variable}={value}" for variable, value in environment.items())
        command = ["env", f"--chdir={folder}", *variables, self._home / "bin" / program, *arguments]
        self.processes.append(self._sandbox.workspace.spawn(name, command))
        return self.processes[-1]


@pytest.fixture
def spark():
    with open_sandbox([node("a", cpu=2), node("b", cpu=1)], scheduler_port=0) as sandbox:
        spark = Spark(sandbox)
        yield spark
        for process in spark.processes:
            print(f"--- {process.log_path.name}", *process.log().splitlines()[-40:], sep="\n")


def test_a_spark_job_waits_for_room_for_all_its_pods_and_then_computes_pi(spark):
    api = spark.api

    def running(role, process):
        process.ensure_running()
        return api.items("Pod", labelSelector=f"spark-role={role}", fieldSelector="status.phase=Running")

    def placeholders():
        return [each for each in api.items("Pod") if PLACEHOLDER in each["metadata"].get("annotations", {})]

    with Witness(api) as witness:
        api.create(pod("blocker", nodeName="b"))
        submit = spark.submit()
        patiently(lambda: submit.ensure_running() or api.get("Pod", "driver"))
        witness.first("driver", lambda seen: seen["status"].get("conditions"))
        api.delete("Pod", "blocker")
        [driver_pod] = patiently(lambda: running("driver", submit))
        assert version(witness.first("blocker", lambda seen: "deletionTimestamp" in seen["metadata"])) < version(
            witness.first("driver", is_bound)
        )
        held = sorted(each["spec"]["nodeName"] for each in placeholders())

    api.create(pod("stranger"))
    driver = spark.start_driver(driver_pod)
    patiently(lambda: len(running("executor", driver)) == 2)
    executors = running("executor", driver)
    assert (sorted(each["spec"]["nodeName"] for each in executors), placeholders()) == (held, [])
    assert not is_bound(api.get("Pod", "stranger"))

    for each in executors:
        spark.start_executor(each)
    patiently(lambda: not driver.running)
    assert "Pi is roughly 3.1" in driver.log()
    api.patch("Pod", "driver", {"status": status_in("Succeeded", driver_pod)}, subresource="status")
    patiently(lambda: not submit.running)  # Its watch has told it.
    assert submit.stop() == 0
    assert "RequestWatchProgress" not in submit.log() + driver.log()
