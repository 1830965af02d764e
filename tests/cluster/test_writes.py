"""What a real API server makes of each write."""

import time

import pytest

from moorage.engine.commands import Announce, Bind, Create, Delete, MarkPreempted, Patch, Read, SetCondition
from moorage.engine.events import Outcome
from moorage.model.kinds import NODE, POD
from moorage.model.meta import Object
from moorage.model.pod import NotScheduled
from tests.cluster.connection import Background, Connection
from tests.cluster.waiting import eventually
from tests.kube.kubeconfigs import kubeconfig, save
from tests.manifests import node, pod

NO_ROOM = NotScheduled("Unschedulable", "no room")
NEW_YEAR_S = 1_767_225_600
WRITES = {
    "binding": lambda subject: Bind(subject, "n"),
    "condition": lambda subject: SetCondition(subject, NO_ROOM, NEW_YEAR_S),
    "patch": lambda subject: Patch(POD, subject, {"metadata": {"labels": {"patched": "yes"}}}),
}


@pytest.fixture
def background():
    with Background() as background:
        yield background


@pytest.fixture
def connection(cluster, background):
    return Connection(background, cluster.kubeconfig())


@pytest.fixture
def subject(cluster):
    return POD.convert(cluster.api.create(pod("p")))


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_a_write_lands_only_on_the_version_and_the_pod_that_it_was_meant_for(cluster, connection, subject, write):
    cluster.api.patch("Pod", "p", {"metadata": {"labels": {"changed": "yes"}}})
    assert connection.ask(write(subject)).outcome is Outcome.CONFLICT
    current = connection.ask(Read(POD, subject)).subject
    cluster.delete_pod("p")
    assert connection.ask(write(current)).outcome is Outcome.MISSING
    namesake = POD.convert(cluster.api.create(pod("p")))
    assert connection.ask(write(current)).outcome is Outcome.CONFLICT
    assert POD.convert(cluster.pod("p")) == namesake
    assert connection.ask(write(namesake)).outcome is Outcome.DONE
    assert POD.convert(cluster.pod("p")).version > namesake.version


def test_a_patch_returns_the_object_as_it_left_it(cluster, connection):
    before = NODE.convert(cluster.api.create(node("n")))
    after = connection.ask(Patch(NODE, before, {"metadata": {"labels": {"pool": "batch"}}})).subject
    assert after.labels == before.labels | {"pool": "batch"}


def test_a_condition_spares_the_others_and_keeps_the_time_at_which_it_first_became_false(cluster, connection, subject):
    theirs = {"status": {"conditions": [{"type": "example.com/Theirs", "status": "True"}]}}
    subject = POD.convert(cluster.api.patch("Pod", "p", theirs, subresource="status"))
    subject = connection.ask(SetCondition(subject, NO_ROOM, NEW_YEAR_S)).subject
    over_quota = NotScheduled("SchedulingSkipped", "over quota")
    assert connection.ask(SetCondition(subject, over_quota, NEW_YEAR_S + 60)).subject.condition == over_quota
    ours = cluster.scheduled_condition("p")
    assert (ours["lastTransitionTime"], ours["lastProbeTime"]) == ("2026-01-01T00:00:00Z", "2026-01-01T00:01:00Z")
    assert len(cluster.pod("p")["status"]["conditions"]) == 2


def test_a_condition_sets_and_clears_the_nominated_node(connection, subject):
    for node_name in ("n", "m", ""):
        subject = connection.ask(SetCondition(subject, NO_ROOM, NEW_YEAR_S, nominated_node=node_name)).subject
        assert subject.nominated_node == node_name


def test_a_pod_is_created_once(connection):
    request = Create(Object("default", "made", "", 0), pod("made"))
    assert connection.ask(request).subject.uid
    assert connection.ask(Create(request.subject, request.manifest)).outcome is Outcome.CONFLICT


def test_a_victim_is_marked_and_deleted_whatever_its_version_and_keeps_its_grace_period(cluster, connection):
    slow = pod("p", nodeName="n", annotations={"moorage/stop-for": "1h"}, terminationGracePeriodSeconds=77)
    victim = POD.convert(cluster.api.create(slow))
    eventually(lambda: cluster.pod("p")["status"]["phase"] == "Running")
    # The disruption controller takes back a mark that is two minutes old.
    for request in (MarkPreempted(victim, "for another", time.time()), Delete(victim)):
        reply = connection.ask(request)
        assert (reply.outcome, reply.subject) == (Outcome.DONE, None)
    found = cluster.pod("p")
    assert (POD.convert(found).was_preempted, found["metadata"]["deletionGracePeriodSeconds"]) == (True, 77)
    assert "Ready" in [condition["type"] for condition in found["status"]["conditions"]]


def test_a_victims_namesake_is_neither_marked_nor_deleted(cluster, connection, subject):
    def outcomes():
        return [connection.ask(each).outcome for each in (MarkPreempted(subject, "", NEW_YEAR_S), Delete(subject))]

    cluster.delete_pod("p")
    assert outcomes() == [Outcome.MISSING] * 2
    namesake = cluster.api.create(pod("p"))
    assert outcomes() == [Outcome.REFUSED, Outcome.CONFLICT]
    assert cluster.pod("p") == namesake


def test_a_lost_reply_is_unknown_and_the_write_is_not_sent_again(cluster, connection, subject):
    connection.ask(Read(POD, subject))  # Clients are most tempted to resend on a connection that was used before.
    lost = cluster.proxy.lose_reply("create|patch *")
    outcomes = [connection.ask(write(subject)).outcome for write in WRITES.values()]
    assert (outcomes, lost.hits) == ([Outcome.UNKNOWN] * 3, 3)


def test_a_write_into_silence_is_unknown_and_the_next_avoids_the_other_old_connections(cluster, background, subject):
    connection = Connection(background, cluster.kubeconfig(), deadline_s=4)
    with cluster.proxy.hold("get pods") as together:
        for _ in range(3):
            connection.submit(Read(POD, subject))
        eventually(lambda: together.hits == 3)
    eventually(lambda: len(connection.events) == 3)
    cluster.proxy.go_silent()
    reply = connection.ask(Bind(subject, "n"))
    assert (reply.outcome, reply.detail) == (Outcome.UNKNOWN, "no answer in time")
    assert connection.ask(Bind(subject, "n")).outcome is Outcome.DONE


def test_a_write_that_finds_no_server_is_deferred(cluster, background, subject, tmp_path):
    nowhere = kubeconfig(cluster={"server": f"https://127.0.0.1:{cluster.workspace.reserve_port()}"})
    reply = Connection(background, save(tmp_path / "config", nowhere)).ask(Bind(subject, "n"))
    assert (reply.outcome, reply.detail) == (Outcome.DEFERRED, "connection refused")


def test_events_are_accepted_whatever_the_length_of_the_name_and_the_note(cluster, connection):
    name = f"{'a' * 235}-{'b' * 17}"  # The longest there can be, with a dash just where it has to be cut.
    subject = POD.convert(cluster.api.create(pod(name)))
    for reason in ("First", "Second"):
        connection.submit(Announce(POD, subject, "Warning", reason, "€" * 1000, NEW_YEAR_S))
    eventually(lambda: len(cluster.events(name)) == 2)
    for event in cluster.events(name):
        assert (event["message"], event["reportingComponent"]) == ("€" * 341, "yunikorn")
        assert event["involvedObject"]["uid"] == subject.uid


def test_an_event_may_be_about_an_object_that_has_no_namespace(cluster, connection):
    connection.submit(Announce(NODE, NODE.convert(cluster.api.create(node("n"))), "Normal", "Seen", "hi", NEW_YEAR_S))
    assert eventually(lambda: cluster.events("n"))[0]["involvedObject"]["kind"] == "Node"


def test_repeats_of_an_event_become_one_series_even_if_a_reply_is_lost(cluster, background, subject):
    connection = Connection(background, cluster.kubeconfig(), event_repeat_s=0.05)
    cluster.proxy.lose_reply("create events", times=1)
    for count in (None, 2, 3):
        connection.submit(Announce(POD, subject, "Warning", "Again", "and again", NEW_YEAR_S + (count or 0)))
        eventually(lambda count=count: [e.get("series", {}).get("count") for e in cluster.events("p")] == [count])
    assert cluster.events("p")[0]["series"]["lastObservedTime"] == "2026-01-01T00:00:03.000000Z"
