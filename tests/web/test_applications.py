import pytest

from moorage.engine.applications import COMPLETING_S
from moorage.engine.history import KEPT_S
from moorage.model.kinds import POD
from moorage.model.pod import YUNIKORN
from moorage.simulator.timeline import EPOCH_S
from tests.manifests import node, pod

EPOCH_NS = int(EPOCH_S) * 10**9


def test_an_application_shows_who_sent_it_what_it_has_and_what_it_wants(site):
    sender = {f"{YUNIKORN}user.info": '{"user": "ann", "groups": ["dev"]}'}
    site.create(node("n"), pod("driver", 1, None, app="job", annotations=sender), pod("big", 8, None, app="job"))
    job = site.applications()["job"]
    assert (job["partition"], job["queueName"], job["applicationState"]) == ("default", "root.default", "Running")
    assert (job["user"], job["groups"], job["resourceHistory"]) == ("ann", ["dev"], {})
    assert (job["usedResource"], job["pendingResource"]) == ({"vcore": 1000, "pods": 1}, {"vcore": 8000, "pods": 1})
    assert [entry["applicationState"] for entry in job["stateLog"]] == ["Accepted", "Running"]


def test_times_are_in_nanoseconds_except_the_start_which_is_in_milliseconds(site):
    site.create(pod("p", app="job"))
    assert not site.applications()["job"].keys() & {"startTime", "finishedTime"}
    site.world.run(9)
    site.create(node("n"))
    job = site.applications()["job"]
    assert job["submissionTime"] == EPOCH_NS
    assert job["startTime"] // 1000 == job["stateLog"][-1]["time"] // 10**9 == EPOCH_S + 10


def test_a_bound_pod_is_an_allocation(site):
    _, bound = site.create(node("n"), pod("p", "500m", None, app="job"))
    job = site.applications()["job"]
    assert "requests" not in job
    assert job["allocations"] == [
        {
            "allocationKey": bound.uid,
            "allocationTags": {
                "creationTime": str(int(EPOCH_S)),
                "kubernetes.io/meta/namespace": "default",
                "kubernetes.io/meta/podName": "p",
                "kubernetes.io/label/applicationId": "job",
            },
            "applicationId": "job",
            "nodeId": "n",
            "originator": True,
            "priority": "0",
            "requestTime": EPOCH_NS,
            "resource": {"vcore": 500, "pods": 1},
        }
    ]


def test_a_waiting_pod_is_a_request_that_says_why(site):
    site.create(node("n"), pod("first", app="job"), pod("big", cpu=8, app="job", priority=3))
    job = site.applications()["job"]
    [request] = job["requests"]
    assert (request["priority"], job["maxRequestPriority"], request["schedulingAttempted"]) == ("3", 3, True)
    assert "too little cpu" in request["allocationLog"][0]["message"]
    assert not request.keys() & {"nodeId", "originator"}


def test_without_user_info_the_user_is_nobody_in_a_group_of_that_name(site):
    site.create(pod("p"))
    shown = site.applications()["yunikorn-default-autogen"]
    assert (shown["user"], shown["groups"]) == ("nobody", ["nobody"])


@pytest.mark.parametrize(
    ("state", "ids"),
    [
        ("Active", {"runs", "waits"}),
        ("active?status=RUNNING", {"runs"}),
        ("active?status=accepted", {"waits"}),
        ("active?status=failing", set()),
        ("completed", set()),
        ("rejected", set()),
    ],
)
def test_applications_are_chosen_by_state_in_any_case(site, state, ids):
    site.create(node("n"), pod("a", app="runs"), pod("b", cpu=8, app="waits"))
    assert site.applications(state).keys() == ids


def test_an_application_is_completing_then_completed_then_forgotten(site):
    site.create(node("n"), pod("p", 2, None, app="job"))
    site.delete(POD, "default/p")
    assert site.applications()["job"]["applicationState"] == "Completing"

    site.world.run(COMPLETING_S)
    job = site.applications("completed")["job"]
    assert site.applications() == {}
    assert (job["applicationState"], job["maxUsedResource"]) == ("Completed", {"vcore": 2000, "pods": 1})
    assert job["finishedTime"] // 10**9 == EPOCH_S + 1 + COMPLETING_S
    assert "usedResource" not in job

    site.world.run(KEPT_S)
    assert site.applications("completed") == {}


def test_of_two_namespaces_with_one_id_the_younger_is_shown_with_its_namespace(site):
    site.create(pod("p", cpu=8, app="job", namespace="old"))
    site.create(node("n"), pod("p", app="job", namespace="new"))
    assert {id_: each["queueName"] for id_, each in site.applications().items()} == {
        "job": "root.old",
        "job.new": "root.new",
    }
    assert site.applications("active?status=running")["job.new"]["allocations"][0]["applicationId"] == "job.new"


def test_ids_stay_unique_when_one_is_spelled_like_anothers_longer_form(site):
    for application, namespace in (("job", "a"), ("job", "b"), ("job.b", "c")):
        site.create(pod("p", app=application, namespace=namespace))
    assert list(site.applications()) == ["job", "job.b", "job.b.c"]


def test_of_two_applications_of_one_age_the_id_does_not_go_by_order_of_arrival(site):
    site.create(pod("p", app="job", namespace="b"), pod("p", app="job", namespace="a"))
    assert site.applications().keys() == {"job", "job.b"}
