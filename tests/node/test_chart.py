"""The chart's pods, from the built image, with its default values."""

import json
import sys
from contextlib import suppress

import pytest

from moorage.model.pod import YUNIKORN
from moorage.sandbox.client import ApiError
from tests.deploy.release import ADMISSION, NAMESPACE, SCHEDULER, Release
from tests.node.cache import run
from tests.node.images import MOORAGE, MOORAGE_TAGS
from tests.node.nodes import patiently
from tests.node.rig import real_pod

OLD, NEW = MOORAGE_TAGS


@pytest.fixture
def release(cluster):
    release = Release(cluster.plane, cluster.workspace)
    yield release
    print(logs(cluster))
    release.helm("uninstall")


def deploy(release, tag):
    release.deploy({"moorageImage": {"repository": MOORAGE, "tag": tag}})


def replicas(cluster, component):
    return cluster.api.items("Pod", NAMESPACE, labelSelector=f"component={component}")


def wait_rolled_out(cluster, tag):
    def states():
        return [
            (each["spec"]["containers"][0]["image"], is_ready(each) and "deletionTimestamp" not in each["metadata"])
            for name in (SCHEDULER, ADMISSION)
            for each in replicas(cluster, name)
        ]

    patiently(lambda: states() == [(f"{MOORAGE}:{tag}", True)] * 4)


def is_ready(replica):
    return any((each["type"], each["status"]) == ("Ready", "True") for each in replica["status"].get("conditions", ()))


def logs(cluster):
    everything = "--selector=app=yunikorn", "--tail=-1", "--prefix", "--ignore-errors"
    return cluster.kubectl("logs", f"--namespace={NAMESPACE}", *everything)


def leader(release):
    """The name of its pod, or nothing."""
    return release.lease()["spec"]["holderIdentity"].partition("_")[0]


def plain_pod(name):
    return real_pod(name, "100m", app=name, schedulerName=None)


def is_routed(api):
    rehearsed = api.request("POST", api.path("Pod", namespace="default"), plain_pod("probe"), dryRun="All")
    return rehearsed["spec"]["schedulerName"] == "yunikorn"


def submit_through_the_webhook(cluster, name):
    def is_admitted():
        with suppress(ApiError):  # A replica that is starved or has just gone misses the API server's deadline.
            return is_routed(cluster.api)

    patiently(is_admitted)
    [made] = cluster.create(plain_pod(name))
    assert made["spec"]["schedulerName"] == "yunikorn"
    assert f"{YUNIKORN}user.info" in made["metadata"]["annotations"]
    cluster.wait_running(name)


def applications(cluster):
    """As a user's command finds them: through the Service, with a ticket."""
    listed = run(sys.executable, "-m", "moorage", "apps", f"--kubeconfig={cluster.plane.kubeconfig}", "--output=json")
    return {each["name"] for each in json.loads(listed)}


def test_the_chart_schedules_through_a_failover_and_a_rolling_upgrade(cluster, release):
    deploy(release, OLD)
    wait_rolled_out(cluster, OLD)
    submit_through_the_webhook(cluster, "first")

    deposed = leader(release)
    status = cluster.kubectl("exec", f"--namespace={NAMESPACE}", deposed, "--", "cat", "/proc/1/status")
    assert {"Uid:" + "\t65532" * 4, "Gid:" + "\t65532" * 4, "CapEff:\t" + "0" * 16} <= set(status.splitlines())
    address = cluster.pod(deposed, NAMESPACE)["status"]["podIP"]
    cluster.create(real_pod("stranger", None, f"wget -O- http://{address}:9080/api/v1/nodes 2>&1 || true", app="first"))
    assert "401 Unauthorized" in cluster.output("stranger")

    cluster.api.delete("Pod", deposed, NAMESPACE)
    patiently(lambda: leader(release) not in {deposed, ""})
    cluster.create(real_pod("after-failover", "100m", app="after-failover"))
    cluster.wait_running("after-failover")
    wait_rolled_out(cluster, OLD)
    assert "Traceback" not in logs(cluster)

    deploy(release, NEW)
    cluster.create(real_pod("during-upgrade", "100m", app="during-upgrade"))
    cluster.wait_running("during-upgrade")
    wait_rolled_out(cluster, NEW)
    submit_through_the_webhook(cluster, "last")

    work = {"first", "after-failover", "during-upgrade", "last"}
    assert applications(cluster) == work
    assert {cluster.pod(name)["status"]["phase"] for name in work} == {"Running"}
    assert leader(release) in {each["metadata"]["name"] for each in replicas(cluster, SCHEDULER)}
    assert "Traceback" not in logs(cluster)
    requests = cluster.plane.requests_of_the_chart()
    assert work <= {each["objectRef"]["name"] for each in requests if "/binding" in each["requestURI"]}
    assert [each["requestURI"] for each in requests if each.get("responseStatus", {}).get("code") == 403] == []
