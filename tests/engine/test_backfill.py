"""Short work goes around the first job in line, and never delays it."""

import pytest

from moorage.engine.commands import SetCondition
from moorage.engine.view import ADMINISTRATOR, View
from moorage.model.kinds import JOB
from moorage.model.meta import timestamp
from moorage.model.time_limits import KUEUE_LIMIT
from tests.device_manifests import device_claim, device_class, gpus, user_of, wanted
from tests.engine.observing import holding, running
from tests.engine.staging import DIALECTS, gang, only_on, tenant, tenants
from tests.manifests import HOSTNAME, container, daemon_pod, manifest, node
from tests.queue_files import document, identity, job, queue

EACH = pytest.mark.parametrize("dialect", DIALECTS)


def backfilling(*queues, order="arrival"):
    return document(*(queues or [queue("default")]), root={"submitacl": "*", "properties": {"moorage.backfill": order}})


def within(seconds):
    return {"activeDeadlineSeconds": seconds}


def estimate(cluster, name):
    return View(cluster.engine).pod_estimate(ADMINISTRATOR, cluster.engine.pods[cluster.pod(name).uid])


def message(cluster, name):
    return cluster.pod(name).condition.message


def half_full(cluster, queues=None, cores=4, **old):
    """Two cores are taken for 1,000 s. Returns when they will be free."""
    cluster.set_queues(queues or backfilling())
    cluster.settle(node("n", cpu=cores), *job("old", cpu=2, **(old or within(1000))))
    return cluster.pod("old-0").scheduled_s + 1000


@EACH
def test_a_short_job_goes_around_a_gang_and_a_long_one_does_not(cluster, dialect):
    half_full(cluster)
    cluster.settle(*gang(dialect, "big", 4))
    cluster.settle(*job("long", **within(2000)), *job("endless"), *job("short", count=2, **within(500)))
    assert (running(cluster), holding(cluster)) == ({"old": 1, "short": 2}, {})
    for name in ("short-0", "short-1", "old-0"):
        cluster.finish(name)
        cluster.settle()
    assert running(cluster) == {"big": 4}


def test_a_short_gang_goes_around_whole_or_not_at_all(cluster):
    half_full(cluster)
    cluster.settle(*job("big", cpu=4))
    cluster.settle(*gang("coscheduling", "three", 3, **within(9)), *gang("coscheduling", "two", 2, **within(9)))
    assert running(cluster) == {"old": 1, "two": 2}


def test_room_that_the_plan_does_not_need_is_for_anyone(cluster):
    half_full(cluster)
    cluster.settle(*job("big", cpu=3))
    cluster.settle(*job("endless", count=2))
    assert running(cluster) == {"old": 1, "endless": 1}


def test_the_plan_prefers_nodes_that_are_busy_now(cluster):
    cluster.set_queues(backfilling())
    cluster.settle(*(node(name, cpu=1) for name in "abcd"), *job("old", count=2, **within(1000)))
    cluster.settle(*gang("coscheduling", "big", 3))
    cluster.settle(*job("endless", count=2))
    assert running(cluster) == {"old": 2, "endless": 1}


@pytest.mark.parametrize(("order", "first"), [("arrival", "earlier"), ("shortest", "shorter")])
def test_the_property_picks_the_order_of_the_candidates(cluster, order, first):
    half_full(cluster, backfilling(order=order))
    cluster.settle(*job("filler", cpu=2, **within(100)))
    for name, limit_s in (("big", 0), ("earlier", 500), ("shorter", 400)):
        cluster.settle(*job(name, cpu=2 if limit_s else 4, **within(limit_s or None)))
    cluster.finish("filler-0")
    cluster.settle()
    assert running(cluster) == {"old": 1, first: 1}


def test_other_queues_go_around_by_the_same_rule(cluster):
    half_full(cluster, document(queue("default", properties={"moorage.backfill": "arrival"}), queue("other")))
    cluster.settle(*gang("coscheduling", "big", 4))
    cluster.settle(*job("long", "root.other", **within(2000)))
    cluster.settle(*job("short", "root.other", **within(20)), daemon_pod("agent", "n", cpu=None))
    assert {name for name in cluster.placed() if name != "old-0"} == {"short-0", "agent"}


def two_queues(cluster, order_of_a="arrival"):
    """The pods of `a` are always behind by fair shares. Four pods of `b` fill the one node that they can have."""
    a, b = (
        queue("a", properties={"moorage.backfill": order_of_a}),
        queue("b", properties={"moorage.backfill": "arrival"}),
    )
    cluster.set_queues(document(a, b))
    cluster.settle(node("n"), node("own", cpu=8), tenant("own", "root.a", "own", cpu=8))
    cluster.settle(*tenants("old", 4, on="n", **within(1000)))


def finish_in_turn(cluster, count):
    """The pods on that node end, the oldest first."""
    for _ in range(count):
        on_n = [cluster.pod(name) for name, each in cluster.placed().items() if each == "n" and "large" not in name]
        for each in sorted(on_n, key=lambda each: each.scheduled_s)[:1]:
            cluster.finish(each.name)
        cluster.settle(seconds=20)


@pytest.mark.parametrize("order", ["arrival", "off"])
@pytest.mark.parametrize("rivals", ["pods", "gangs"])
def test_a_pod_whose_queue_is_always_behind_is_not_starved_for_its_size(cluster, order, rivals):
    two_queues(cluster, order)
    gangs = [each for number in range(20) for each in gang("coscheduling", f"g{number}", 2, "root.b", **within(1000))]
    cluster.settle(*(tenants("small", 40, **within(1000)) if rivals == "pods" else gangs))
    cluster.settle(*job("large", "root.a", cpu=4, **only_on("n")))
    finish_in_turn(cluster, 16)
    assert running(cluster) == {"own": 1, "large": 1}


def test_pods_of_one_size_keep_to_fair_shares(cluster):
    two_queues(cluster)
    cluster.settle(*tenants("small", 40, **within(1000)), *tenants("behind", 4, "root.a", **within(1000)))
    finish_in_turn(cluster, 16)
    assert running(cluster) == {"own": 1, "small": 4}


def test_a_job_goes_around_once_another_queues_plan_has_ended(cluster):
    cluster.set_queues(document(queue("default", properties={"moorage.backfill": "arrival"}), queue("other")))
    cluster.settle(node("n"), node("m"), *tenants("old", 4, "root.other", "n", **within(1000)))
    cluster.settle(*tenants("older", 3, "root.other", "m"))
    cluster.settle(*gang("coscheduling", "rival", 2, "root.other", **only_on("m")))
    cluster.settle(*job("first", cpu=4, **only_on("n")))
    cluster.settle(*job("later"))
    assert "later" not in running(cluster)
    cluster.delete("rival-0")
    cluster.run(2)
    assert "later" in running(cluster)


def test_quota_is_kept_as_room_is(cluster):
    end_s = half_full(cluster, backfilling(queue("default", maximum={"vcore": 4})), cores=99)
    cluster.settle(*job("big", cpu=4))
    cluster.settle(*job("long", **within(2000)), *job("short", **within(20)))
    assert running(cluster) == {"old": 1, "short": 1}
    assert estimate(cluster, "big-0").start_time == end_s


@pytest.mark.parametrize("clash", ["port", "anti-affinity"])
def test_spare_room_is_not_for_a_pod_that_would_clash_with_the_job(cluster, clash):
    term = {"labelSelector": {"matchLabels": {"applicationId": "big"}}, "topologyKey": HOSTNAME}
    shy = {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}}

    def listening(cpu):
        return {"containers": [container(requests={"cpu": cpu}, ports=[{"hostPort": 80}])]}

    half_full(cluster)
    cluster.settle(*job("big", cpu=3, **(listening(3) if clash == "port" else {})))
    cluster.settle(*job("clashing", **(listening(1) if clash == "port" else shy)), *job("harmless"))
    assert running(cluster) == {"old": 1, "harmless": 1}


@pytest.mark.parametrize("source", ["pod label", "job deadline", "job label"])
def test_a_limit_can_come_from_a_label_or_from_the_job(cluster, source):
    cluster.set_queues(backfilling())
    began_s, label = int(cluster.timeline.now_s) - 100, {KUEUE_LIMIT: "1000"}
    [old] = job("old", cpu=4, labels=label if source == "pod label" else None)
    old["metadata"]["ownerReferences"] = [{"kind": "Job", "name": "train", "uid": "u"}]
    owner = manifest(
        "batch/v1",
        "Job",
        "train",
        namespace="default",
        labels=label if source == "job label" else None,
        spec=within(1000) if source == "job deadline" else {},
        status={"startTime": timestamp(began_s)},
    )
    cluster.settle(node("n"), old)
    cluster.settle(owner, *job("next"))
    assert estimate(cluster, "next-0").start_time == 1000 + (
        cluster.pod("old-0").scheduled_s if source == "pod label" else began_s
    )
    cluster.server.patch(JOB, "default/train", {"spec": within(500)})
    cluster.settle()
    assert estimate(cluster, "next-0").start_time == began_s + 500


def test_without_limits_it_is_the_plain_reservation(cluster):
    half_full(cluster, **within(None))
    cluster.settle(*job("big", cpu=4), seconds=5)
    cluster.settle(*job("short", **within(1)))
    assert running(cluster) == {"old": 1}
    assert list(cluster.engine.plans.on_node) == ["n"]
    assert "a guess of an hour" in estimate(cluster, "big-0").basis
    assert "start" not in message(cluster, "big-0")


def test_a_job_that_could_never_start_holds_nobody_up(cluster):
    half_full(cluster)
    cluster.settle(*job("huge", cpu=9), *job("lost", claims=["missing"]))
    cluster.settle(*job("small"))
    assert running(cluster) == {"old": 1, "small": 1}


def test_a_pod_that_outruns_its_limit_is_left_alone_and_moves_the_plan(cluster):
    end_s = half_full(cluster)
    cluster.settle(node("m"), *job("other", cpu=4, **within(5000)))
    cluster.settle(*job("big", cpu=4))
    cluster.settle(seconds=end_s + 10 - cluster.timeline.now_s)
    assert "default/old-0 has outrun its limit" in estimate(cluster, "big-0").basis
    cluster.settle(*job("endless"))
    assert running(cluster) == {"old": 1, "other": 1}
    cluster.settle(seconds=60)
    assert timestamp(cluster.pod("other-0").scheduled_s + 5000) in message(cluster, "big-0")
    assert (running(cluster), cluster.terminating()) == ({"old": 1, "other": 1, "endless": 1}, [])


def test_the_condition_has_the_estimate_and_is_not_rewritten_as_others_come_and_go(cluster):
    end_s = half_full(cluster)
    cluster.settle(*job("big", cpu=4), seconds=10)
    assert f"It should start by {timestamp(end_s)}, when the time limit of default/old-0 ends." in message(
        cluster, "big-0"
    )
    cluster.requests.clear()
    for number in range(10):
        cluster.settle(*job(f"short{number}", **within(30)))
        cluster.finish(f"short{number}-0")
    assert not [each for each in cluster.requests if isinstance(each, SetCondition) and each.pod.name == "big-0"]


def test_without_backfill_nothing_is_promised(cluster):
    end_s = half_full(cluster)
    cluster.settle(*job("big", cpu=4))
    cluster.set_queues(backfilling(order="off"))
    cluster.settle()
    assert estimate(cluster, "big-0").basis.startswith(f"It is expected to start at about {timestamp(end_s)}")
    assert "should start" not in message(cluster, "big-0")


def test_a_restart_makes_the_same_plan(cluster):
    end_s = half_full(cluster)
    cluster.settle(*gang("coscheduling", "big", 4))
    cluster.settle(*job("long", **within(2000)), seconds=100)
    cluster.restart()
    cluster.settle()
    assert (running(cluster), estimate(cluster, "big-0").start_time) == ({"old": 1}, end_s)


def test_those_behind_move_up_when_the_first_is_deleted(cluster):
    half_full(cluster)
    cluster.settle(*job("big", cpu=4))
    cluster.settle(*job("long", count=2))
    cluster.delete("big-0")
    cluster.settle()
    assert running(cluster) == {"old": 1, "long": 2}


@pytest.mark.parametrize("name", ["root.made", "root.made.deeper"])
def test_a_queue_that_a_rule_makes_inherits_the_property(cluster, name):
    root = {"submitacl": "*", "properties": {"moorage.backfill": "arrival"}}
    end_s = half_full(cluster, document(queue("default"), root=root, rules=[{"name": "provided", "create": True}]))
    cluster.settle(*job("big", name, cpu=4))
    assert estimate(cluster, "big-0").start_time == end_s


def test_a_short_job_does_not_take_the_last_application_slot(cluster):
    half_full(cluster, backfilling(queue("default", maxapplications=2)))
    cluster.settle(*job("big", cpu=4))
    cluster.settle(*job("short", **within(20)))
    assert running(cluster) == {"old": 1}


def test_a_gang_can_be_first_in_one_queue_and_behind_a_plan_in_another(cluster):
    cluster.set_queues(backfilling(queue("a"), queue("b")))
    cluster.settle(node("n", cpu=4), *job("old", "root.b", cpu=4, **within(1000)))
    cluster.settle(*job("first", "root.b", cpu=4))
    group, in_a, in_b = gang("coscheduling", "both", 2, "root.a")
    in_b["metadata"]["labels"]["applicationId"] = "other"
    in_b["metadata"]["annotations"] = identity("root.b")
    cluster.settle(group, in_a, in_b)
    cluster.finish("old-0")
    cluster.settle(node("m", cpu=4))
    assert running(cluster) == {"first": 1, "both": 2}


def test_a_plan_counts_on_the_devices_of_the_pods_that_will_have_ended(cluster):
    cluster.set_queues(backfilling())
    cluster.create(node("n"), device_class(), gpus("n", 2), device_claim("one"), device_claim("two", wanted(count=2)))
    cluster.settle(user_of("one", name="old", app="old", **within(1000)))
    cluster.settle(user_of("two", name="big", app="big"))
    assert estimate(cluster, "big").start_time == cluster.pod("old").scheduled_s + 1000
