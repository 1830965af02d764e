"""The usage record of real processes, on a real API server. `test_install.py` has it under the chart's own rules."""

import gzip
import json
import signal
from base64 import b64decode
from datetime import datetime

from moorage.simulator.inputs import scenario_from_files
from moorage.simulator.replay.run import replay
from tests.cluster.identities import SCHEDULER_RULES, service_account
from tests.cluster.test_snapshot import snapshot
from tests.cluster.waiting import eventually, stays
from tests.manifests import container, manifest, namespace, node, pod
from tests.queue_files import identity

RECORD = "moorage-yunikorn-usage"


def pod_seconds(cluster):
    """By user, and the second that they are current to."""
    reply = cluster.http("/api/v1/usage?by=user")
    assert reply.status == 200, reply.data
    return {row["name"]: row["resourceSeconds"]["pods"] for row in reply.json()["rows"]}, reply.json()["asOf"]


def of(user, name=None, **options):
    return pod(name or user, app=name or user, annotations=identity("root.default", user), **options)


def unix_time(text):
    return datetime.fromisoformat(text).timestamp()


def bound_s(cluster, name):
    cluster.wait_bound(name)
    return unix_time(cluster.scheduled_condition(name)["lastTransitionTime"])


def writes(cluster):
    return [call for call in cluster.proxy.calls if call.verb not in ("get", "list", "watch")]


def test_each_second_is_charged_once_through_a_failover_kill_9_and_a_time_without_a_scheduler(cluster):
    rules = [*SCHEDULER_RULES, {"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": ["*"]}]
    user = service_account(cluster.plane, "scheduler", rules)
    cluster.create(node("n"), of("long"), of("done"))
    leader = cluster.start_scheduler("--leader-elect", user=user)
    began_s = {name: bound_s(cluster, name) for name in ("long", "done")}
    eventually(lambda: cluster.api.get("ConfigMap", RECORD, "yunikorn"))
    standby = cluster.start_scheduler("--leader-elect", user=user)
    eventually(lambda: pod_seconds(cluster)[0].get("long"))
    assert leader.process.stop(signal.SIGTERM) == 0
    eventually(lambda: "recovered" in standby.process.log() and pod_seconds(cluster))

    cluster.stop_scheduler()
    stays(lambda: "done" in cluster.placements(), 3)
    cluster.finish_pod("done")
    ended_s = unix_time(cluster.pod("done")["status"]["containerStatuses"][0]["state"]["terminated"]["finishedAt"])
    cluster.start_scheduler(user=user)
    # The scheduler may have seen a binding in the second before the one that the API server noted.
    eventually(lambda: abs(pod_seconds(cluster)[0]["done"] - (ended_s - began_s["done"])) <= 1)
    used, now_s = pod_seconds(cluster)
    assert abs(used["long"] - (now_s - began_s["long"])) <= 1


def test_a_standby_and_a_shadow_write_no_record(cluster):
    holder = {"holderIdentity": "another", "leaseDurationSeconds": 3600}
    lease = manifest("coordination.k8s.io/v1", "Lease", "moorage-yunikorn", namespace="yunikorn", spec=holder)
    cluster.create(lease, node("n"), of("ann", nodeName="n"))
    standby, shadow = cluster.start_scheduler("--leader-elect", wait=False), cluster.start_scheduler("--shadow")
    standby.wait_until_ready()
    eventually(lambda: pod_seconds(cluster)[0].get("ann", 0) > 2)
    assert (standby.process.stop(signal.SIGTERM), shadow.process.stop(signal.SIGTERM)) == (0, 0)
    cluster.scheduler = None
    assert writes(cluster) == []


def test_a_scheduler_of_another_name_has_its_own_record_which_a_snapshot_carries_without_images(cluster, tmp_path):
    own = {"schedulerName": "batch", "containers": [container(image="registry.example/hunter2", requests={"cpu": 1})]}
    cluster.create(node("n"), of("ann", "train-1", **own))
    cluster.start_scheduler("--scheduler-name=batch")
    eventually(lambda: pod_seconds(cluster)[0].get("ann"))
    cluster.finish_pod("train-1")
    eventually(lambda: not cluster.queue("root").get("allocatedResource"))
    ran_s = pod_seconds(cluster)[0]["ann"]
    assert cluster.stop_scheduler(signal.SIGTERM) == 0
    assert cluster.api.get("ConfigMap", "moorage-batch-usage", "yunikorn")
    assert not cluster.api.get("ConfigMap", RECORD, "yunikorn")

    cluster.create(of("ann", "train-2", **own))
    file = tmp_path / "cluster.json"
    assert snapshot(cluster, file, None, "--scheduler-name=batch").returncode == 0
    parts = (part for each in json.loads(file.read_text())["items"] for part in each.get("binaryData", {}).values())
    unpacked = b"".join(gzip.decompress(b64decode(part)) for part in parts).decode()
    assert ("train" in unpacked, "hunter2" in unpacked + file.read_text()) == (True, False)
    [job] = replay(scenario_from_files([file])).jobs
    assert abs(job.end_s - ran_s) <= 1


def test_a_namespace_that_does_not_exist_is_named_and_stops_no_pod(cluster):
    cluster.create(node("n"), of("ann"))
    cluster.start_scheduler("--namespace=nowhere")
    cluster.wait_bound("ann")
    eventually(lambda: "namespace nowhere does not exist; create it" in cluster.log())
    assert not cluster.rest("scheduler/healthcheck")["Healthy"]
    cluster.create(namespace("nowhere"))
    eventually(lambda: cluster.api.get("ConfigMap", RECORD, "nowhere"))
