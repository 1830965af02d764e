"""Backfill and start estimates, with the real Job controller keeping a deadline."""

import re
import time
from datetime import datetime

from moorage.model.kinds import POD_GROUPS
from moorage.model.pod_groups import Dialect
from moorage.sandbox.definitions import define_pod_groups
from tests.cluster.identities import SCHEDULER_RULES, service_account
from tests.cluster.waiting import eventually
from tests.gang_manifests import group_pods, pod_group
from tests.manifests import manifest, node, pod
from tests.queue_files import document, queue

HOUR_S = 3600
NOTICE_S = 6  # Between cutting the Job's deadline and its end.
LATENESS_MAX_S = 5  # For the controller, the kubelet and the scheduler to act, on a busy machine.


def seconds(timestamp):
    return datetime.fromisoformat(timestamp).timestamp()


def batch_job(name, cpu, limit_s):
    template = {"metadata": {"labels": {"applicationId": name}}, "spec": pod(name, cpu, restartPolicy="Never")["spec"]}
    spec = {"activeDeadlineSeconds": limit_s, "template": template}
    return manifest("batch/v1", "Job", name, namespace="default", spec=spec)


def estimated_start_s(cluster, name):
    found = re.search(r"should start by (\S+Z)", cluster.scheduled_condition(name).get("message", ""))
    return found and seconds(found[1])


def test_a_short_job_goes_around_a_gang_a_long_one_does_not_and_the_gang_starts_as_estimated(cluster):
    """The deadline is an hour away until all is in place, so that a slow machine has no race to lose."""
    define_pod_groups(cluster.api, [POD_GROUPS[Dialect.COSCHEDULING]])
    cluster.configure({"queues.yaml": document(queue("default", properties={"moorage.backfill": "arrival"}))})
    cluster.create(node("n", cpu=4), batch_job("old", 2, HOUR_S))
    cluster.start_scheduler(user=service_account(cluster.plane, "scheduler", SCHEDULER_RULES))
    [old] = eventually(cluster.placements)
    began_s = seconds(eventually(lambda: cluster.api.get("Job", "old")["status"].get("startTime")))

    cluster.create(pod_group("big", 2), *group_pods("big", 2, cpu=2))
    eventually(lambda: estimated_start_s(cluster, "big-0") == began_s + HOUR_S)
    cluster.create(pod("long", app="long", activeDeadlineSeconds=2 * HOUR_S))
    cluster.create(pod("short", app="short", activeDeadlineSeconds=1))
    eventually(lambda: cluster.pod("short")["status"].get("reason") == "DeadlineExceeded")
    assert (cluster.node_of("short"), cluster.pod("short")["status"]["phase"]) == ("n", "Failed")
    assert list(cluster.placements()) == [old]
    [why] = cluster.http("/api/v1/explanations?pod=long").json()["pods"]
    assert re.search(r"kept for .*big until .* but its own gives it 7,200 s", why["summary"])

    limit_s = int(time.time() - began_s) + NOTICE_S
    cluster.api.patch("Job", "old", {"spec": {"activeDeadlineSeconds": limit_s}})
    eventually(lambda: estimated_start_s(cluster, "big-0") == began_s + limit_s)
    for name in ("big-0", "big-1"):
        cluster.wait_bound(name)
        started_s = seconds(cluster.scheduled_condition(name)["lastTransitionTime"])
        assert 0 <= started_s - (began_s + limit_s) <= LATENESS_MAX_S
    assert cluster.node_of("long") is None

    cluster.finish_pod("big-0")
    assert cluster.wait_bound("long") == "n"
