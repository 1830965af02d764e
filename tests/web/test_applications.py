import pytest

from moorage.engine.controllers.applications.history import KEPT_S
from moorage.engine.controllers.applications.lifecycle import COMPLETING_S
from moorage.model.kinds import POD
from moorage.model.pod import YUNIKORN
from moorage.simulator.timeline import EPOCH_S
from tests.gang_manifests import gang_job, group_pods, pod_group
from tests.manifests import config_map, node, pod
from tests.queue_files import document, queue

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
    waiting = site.applications()["job"]
    assert (waiting["startTime"], "finishedTime" in waiting) == (0, False)
    site.world.run(9)
    site.create(node("n"))
    job = site.applications()["job"]
    assert job["submissionTime"] == EPOCH_NS
    assert job["startTime"] // 1000 == job["stateLog"][-1]["time"] // 10**9 == EPOCH_S + 10


def test_a_bound_pod_is_an_allocation(site):
    [bound] = site.create(pod("p", "500m", None, app="job"))
    site.create(node("n"))
    job = site.applications()["job"]
    assert "requests" not in job
    bound_ns, delay_ns = (job["allocations"][0].pop(field) for field in ("allocationTime", "allocationDelay"))
    assert (bound_ns, delay_ns // 10**9) == (EPOCH_NS + delay_ns, 1)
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
    assert request["triggeredScaleUp"]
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
    assert {id_: each["queueName"] for id_, each in site.applications().items()} == {
        "job": "root.a",
        "job.b": "root.b",
        "job.b.c": "root.c",
    }
    assert site.rest("partition/default/application/job.b")["queueName"] == "root.b"
    assert site.rest("partition/default/queue/root.c/application/job.b.c")["applicationID"] == "job.b.c"
    assert site.request("/ws/v1/partition/default/queue/root.c/application/job.b").status == 404


def test_of_two_applications_of_one_age_the_id_does_not_go_by_order_of_arrival(site):
    site.create(pod("p", app="job", namespace="b"), pod("p", app="job", namespace="a"))
    assert site.applications().keys() == {"job", "job.b"}


def test_a_queue_lists_its_own_applications_and_not_those_below_it(site):
    site.create(node("n"), pod("p", app="runs", namespace="a"), pod("q", 8, app="waits", namespace="a"), pod("other"))

    def ids(path):
        return [each["applicationID"] for each in site.rest(f"partition/default/queue/{path}")]

    assert ids("root.a/applications") == ["runs", "waits"]
    assert ids("ROOT.A/applications/Active?status=accepted") == ["waits"]
    assert ids("root/applications") == []


def test_what_an_application_has_spent_outlives_it(site):
    site.create(node("n", labels={"node.kubernetes.io/instance-type": "m5"}), pod("p", 2, None, app="job"))
    site.world.run(9.5)
    site.delete(POD, "default/p")
    site.world.run(COMPLETING_S)
    history = site.applications("completed")["job"]["resourceHistory"]
    assert history == {"resourceUsage": {"m5": {"vcore": 20_000, "pods": 10}}}
    assert site.request("/ws/v1/partition/default/application/job").status == 404


def test_a_pod_that_took_over_a_placeholder_says_so(site):
    site.create(node("n"), *gang_job("job", 3))
    site.world.run(5)
    assert [each.get("placeholderUsed") for each in site.applications()["job"]["allocations"]] == [True] * 3


def test_a_member_of_a_gang_that_room_is_kept_for_is_a_request_and_on_no_node(site):
    site.create(node("n", 4), pod("busy", 2, app="busy"))
    site.create(pod_group("g", 3), *group_pods("g", 3, cpu=1))
    site.world.run(5)
    shown, [host] = site.applications()["g"], site.rest("partition/default/nodes")
    assert (len(shown["requests"]), "allocations" in shown) == (3, False)
    assert (len(host["allocations"]), host["available"]["vcore"]) == (1, 2000)
    assert (shown["hasReserved"], host["isReserved"], site.queue("root")["runningApps"]) == (True, True, 1)


def test_a_gang_that_its_queue_refuses_is_never_active(site):
    site.create(config_map("yunikorn-configs", {"queues.yaml": document(queue("small", maximum={"vcore": 1}))}))
    for manifest in gang_job("job", 3, "root.small"):
        site.world.server.create(manifest)
    for _ in range(200):
        site.world.run(0.001)
        assert "Rejected" not in [each["applicationState"] for each in site.applications().values()]
    assert list(site.applications("rejected")) == ["job"]
