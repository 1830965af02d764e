"""Restarts and lost watches leave the books right."""

import pytest

from moorage.engine.events import Listed
from moorage.model.kinds import CLAIM, CONFIG_MAP, NODE, POD
from tests.manifests import node, pod


def allocated(cluster):
    return {uid for uid, info in cluster.engine.pods.items() if info.node}


def test_after_a_restart_one_deletion_releases_that_pod_alone(cluster):
    cluster.create(node("n", cpu=5), *(pod(f"old{i}", app="job") for i in range(5)))
    cluster.run(1)
    cluster.restart()
    cluster.create(*(pod(f"new{i}", app="other") for i in range(3)))
    cluster.delete("old2")
    cluster.run(1)
    assert list(cluster.placed()) == ["old0", "old1", "old3", "old4", "new0"]
    assert cluster.applications()["job"].allocated.pods == 4


def test_across_several_restarts_each_ending_releases_one_pod(cluster):
    cluster.create(node("n", cpu=8))
    for wave in ("old", "new"):
        cluster.create(*(pod(f"{wave}{i}", app="job") for i in range(3)))
        cluster.run(1)
        cluster.restart()
    cluster.run(1)
    live = {cluster.pod(name).uid for name in cluster.placed()}
    for name, ending in zip(
        ["new1", "old0", "old2", "new0", "new2", "old1"], ["deleted", "Succeeded", "Failed"] * 2, strict=True
    ):
        live.remove(cluster.pod(name).uid)
        cluster.delete(name) if ending == "deleted" else cluster.finish(name, ending)
        cluster.run(1)
        assert allocated(cluster) == live


@pytest.mark.parametrize("slow", [POD, NODE, CLAIM, CONFIG_MAP], ids=repr)
def test_nothing_is_placed_before_every_first_list_is_in(cluster, slow):
    cluster.stop()
    cluster.create(node("full", cpu=1), node("free", cpu=1), pod("a-waiting"), pod("z-running", nodeName="full"))
    cluster.list_delays_s = {slow: 30}
    cluster.restart()
    cluster.run(29)
    assert (cluster.engine.ready, cluster.requests) == (False, [])
    cluster.run(2)
    assert cluster.placed() == {"a-waiting": "free", "z-running": "full"}


def test_an_application_is_rebuilt_from_its_oldest_pod_whatever_the_names(cluster):
    user = {"yunikorn.apache.org/user.info": '{"user": "ada", "groups": ["research"]}'}
    _, driver = cluster.create(node("n", cpu=2), pod("z-driver", app="job", annotations=user))
    cluster.run(5)
    cluster.create(*(pod(f"executor{i}", app="job") for i in range(3)))
    cluster.run(1)
    cluster.server.objects[POD] = dict(sorted(cluster.server.objects[POD].items()))
    cluster.restart()
    cluster.run(1)
    job = cluster.applications()["job"]
    assert (job.originator, job.user, job.submitted_s) == (driver.uid, "ada", driver.created_s)


def test_pods_that_ended_before_a_restart_hold_nothing_and_revive_nothing(cluster):
    cluster.create(node("n", cpu=2), pod("done", app="done"), pod("crashed", app="crashed"))
    cluster.run(1)
    cluster.finish("done")
    cluster.finish("crashed", "Failed")
    cluster.restart()
    cluster.create(pod("new", cpu=2, app="new"))
    cluster.run(1)
    assert (cluster.placed(), list(cluster.applications())) == ({"new": "n"}, ["new"])


def test_a_relist_releases_what_was_deleted_and_takes_a_namesake_for_a_new_pod(cluster):
    cluster.create(node("n", cpu=2), pod("deleted"), pod("replaced"))
    cluster.run(1)
    cluster.scheduler.lagging.add(POD)
    cluster.delete("deleted")
    cluster.delete("replaced")
    [namesake] = cluster.create(pod("replaced", cpu=2))
    cluster.scheduler.relist(POD)
    cluster.run(1)
    assert allocated(cluster) == {namesake.uid}


def test_a_list_that_began_before_a_binding_does_not_undo_it(cluster):
    cluster.create(pod("first"), pod("second"))
    cluster.run(1)
    stale = Listed(POD, cluster.server.views(POD), cluster.timeline.now_s)
    cluster.scheduler.lagging.add(POD)
    cluster.create(node("n", cpu=1))
    cluster.run(1)
    cluster.scheduler.receive(stale)
    cluster.run(1)
    assert allocated(cluster) == {cluster.pod("first").uid}


def test_a_later_list_is_believed_even_if_etcd_was_restored_to_older_versions(cluster):
    cluster.create(node("n", cpu=1), pod("p"))
    backup = dict(cluster.server.objects[POD])
    cluster.run(1)
    cluster.server.objects[POD] = backup
    cluster.scheduler.relist(POD)
    cluster.run(1)
    assert cluster.placed() == {"p": "n"}
