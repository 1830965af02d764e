"""Bindings, queues and restarts, end to end."""

import getpass
import grp
import os

from tests.cluster.proxy import BINDING
from tests.cluster.waiting import eventually, stays
from tests.manifests import node, pod
from tests.queue_files import document, job, queue


def test_a_binding_of_unknown_outcome_is_fenced_off_on_the_real_server(cluster):
    cluster.create(node("n", cpu=1), pod("doubted"))
    refusing = cluster.proxy.refuse(BINDING, 500, name="doubted")
    cluster.start_scheduler()
    eventually(lambda: refusing.hits)
    first = cluster.proxy.seen(BINDING, name="doubted")[0].json
    cluster.create(pod("next"))
    assert cluster.wait_bound("next") == "n"
    assert first["metadata"]["resourceVersion"] != cluster.pod("doubted")["metadata"]["resourceVersion"]
    assert eventually(lambda: cluster.events("doubted", "PodBindFailure"))


def test_after_a_kill_one_pods_end_makes_room_for_exactly_one_other(cluster):
    cluster.create(node("n", cpu=3), *job("old", count=3))
    cluster.start_scheduler()
    eventually(lambda: len(cluster.placements()) == 3)
    cluster.restart_scheduler()
    cluster.create(*job("new", count=3))
    cluster.delete_pod("old-1")
    cluster.wait_bound("new-0")
    stays(lambda: set(cluster.placements()) == {"old-0", "old-2", "new-0"})
    assert len(cluster.applications()["old"]["allocations"]) == 2


def test_a_quota_holds_a_pod_until_a_reload_raises_it(cluster):
    cluster.configure({"queues.yaml": document(queue("a", maximum={"vcore": 1}))})
    cluster.create(node("n"), *job("job", "root.a", 2))
    cluster.start_scheduler()
    condition = eventually(lambda: cluster.scheduled_condition("job-1"))
    assert (condition["reason"], "maximum of 1 cpu for queue root.a" in condition["message"]) == (
        "SchedulingSkipped",
        True,
    )
    assert cluster.queue("root.a")["headroom"]["vcore"] == 0
    cluster.configure({"queues.yaml": document(queue("a", maximum={"vcore": 2}))})
    assert cluster.wait_bound("job-1") == "n"


def test_the_os_resolver_lets_in_a_real_account_and_an_unknown_one_is_rejected(cluster):
    staff = queue("staff", submitacl=f" {grp.getgrgid(os.getgid()).gr_name}")
    cluster.configure({"queues.yaml": document(staff, root={}, usergroupresolver={"type": "os"})})
    cluster.create(
        node("n"), *job("known", "staff", user=getpass.getuser()), *job("stranger", "staff", user="no-such-user")
    )
    cluster.start_scheduler()
    assert cluster.wait_bound("known-0") == "n"
    eventually(lambda: cluster.pod("stranger-0")["status"]["phase"] == "Failed")
    assert cluster.pod("stranger-0")["status"]["reason"] == "ApplicationRejected"
    assert "no-such-user" in cluster.applications("rejected")["stranger"]["rejectedMessage"]
