"""Of the gangs that want the same room only one holds a part, so none deadlocks and none starves."""

from itertools import product

import pytest

from moorage.model.kinds import NODE
from tests.engine.observing import holding, reasons, rest_cores, running
from tests.engine.staging import DIALECTS, GPU, gang, only_on, timeout
from tests.gang_manifests import gang_job
from tests.manifests import daemon_pod, node
from tests.queue_files import document, job, queue

EACH = pytest.mark.parametrize("dialect", DIALECTS)
KINDS = DIALECTS[:2]  # With placeholders, and without.
PAIRS = pytest.mark.parametrize(("one", "other"), list(product(KINDS, KINDS)))


def finish(cluster, name, numbers):
    for number in numbers:
        cluster.finish(f"{name}-{number}")
        cluster.settle()


@PAIRS
@pytest.mark.parametrize("scarce", ["room", "quota"])
def test_two_gangs_never_hold_half_each(cluster, one, other, scarce):
    cluster.set_queues(document(queue("default", maximum={"vcore": 4 if scarce == "quota" else 99})))
    cluster.settle(node("n", cpu=4 if scarce == "room" else 99), *job("old", count=4))
    cluster.settle(*gang(one, "first", 4), *gang(other, "second", 4))
    for number in range(4):
        finish(cluster, "old", [number])
        assert "second" not in holding(cluster) + running(cluster)
    assert running(cluster) == {"first": 4}
    finish(cluster, "first", range(4))
    assert running(cluster) == {"second": 4}


@PAIRS
def test_gangs_in_different_queues_do_not_share_out_the_room_as_it_frees(cluster, one, other):
    cluster.set_queues(document(queue("a"), queue("b"), queue("c")))
    cluster.settle(node("n"), *job("old", "root.c", 4))
    cluster.settle(*gang(one, "first", 4, "root.a"), *gang(other, "second", 4, "root.b"))
    for number in range(4):
        finish(cluster, "old", [number])
        assert len(holding(cluster)) <= 1
    assert list(running(cluster).values()) == [4]


@EACH
def test_gangs_that_arrive_together_start_whole_for_as_long_as_there_is_room(cluster, dialect):
    gangs = [gang(dialect, name, 3) for name in "abc"]
    cluster.settle(node("n", cpu=7), *(each for turn in zip(*gangs, strict=True) for each in turn))
    assert running(cluster) == {"a": 3, "b": 3}


@EACH
def test_a_stream_of_small_pods_does_not_starve_a_gang(cluster, dialect):
    cluster.settle(node("a", cpu=2), node("b", cpu=2), *job("old", count=4))
    cluster.settle(*gang(dialect, "gang", 2, cpu=2))
    for number in range(4):
        cluster.finish(f"old-{number}")
        cluster.settle(*job(f"small{number}"))
    assert running(cluster) == {"gang": 2}


@EACH
def test_the_leading_gang_gets_freed_room_before_a_queue_that_has_less(cluster, dialect):
    cluster.set_queues(document(queue("busy"), queue("idle")))
    cluster.settle(node("n"), *job("old", "root.busy", 4))
    cluster.settle(*gang(dialect, "gang", 3, "root.busy"))
    cluster.settle(*job("small", "root.idle", 3))
    finish(cluster, "old", range(3))
    assert running(cluster) == {"old": 1, "gang": 3}


@EACH
def test_a_pod_of_higher_priority_gets_freed_room_before_the_leading_gang(cluster, dialect):
    cluster.settle(node("n"), *job("old", count=4))
    cluster.settle(*gang(dialect, "gang", 3))
    cluster.settle(*job("urgent", priority=1))
    finish(cluster, "old", [0])
    assert running(cluster) == {"old": 3, "urgent": 1}


@pytest.mark.parametrize("comer", [job("p", priority=1)[0], daemon_pod("p-0", "n")], ids=["urgent", "daemon"])
def test_room_that_a_pod_group_holds_is_charged_to_nobody_and_gives_way(cluster, comer):
    cluster.settle(node("n"), *job("old", count=2))
    cluster.settle(*gang("coscheduling", "gang", 3))
    cluster.settle(*job("small"))
    assert (running(cluster), rest_cores(cluster)) == ({"old": 2}, 2)
    cluster.settle(comer)
    assert running(cluster) == {"old": 2, "p": 1}


@EACH
def test_the_room_of_a_deleted_gang_goes_to_those_behind_it(cluster, dialect):
    cluster.settle(node("n"), *job("old", count=2))
    cluster.settle(*gang(dialect, "first", 3))
    cluster.settle(*gang(dialect, "second", 2))
    assert running(cluster) == {"old": 2}
    for number in range(3):
        cluster.delete(f"first-{number}")
    cluster.settle()
    assert running(cluster) == {"old": 2, "second": 2}


@PAIRS
def test_a_gang_that_waits_for_gpus_does_not_hold_up_one_that_needs_none(cluster, one, other):
    cluster.settle(node("n", cpu=8, resources={GPU: 3}), *job("old", requests={GPU: 1}))
    cluster.settle(*gang(one, "training", 3, requests={GPU: 1}))
    cluster.settle(*gang(other, "etl", 3))
    assert running(cluster) == {"old": 1, "etl": 3}


@PAIRS
def test_gangs_that_want_different_nodes_each_hold_their_part(cluster, one, other):
    cluster.settle(node("a"), node("b"), *job("olda", cpu=2, nodeName="a"), *job("oldb", cpu=2, nodeName="b"))
    cluster.settle(*gang(one, "first", 4, **only_on("a")), *gang(other, "second", 4, **only_on("b")))
    cluster.settle(*job("small"))
    assert running(cluster) == {"olda": 1, "oldb": 1}
    finish(cluster, "oldb", [0])
    assert running(cluster) == {"olda": 1, "second": 4}


@pytest.mark.parametrize(("cores", "maximum"), [(4, 99), (99, 4)], ids=["the cluster", "its queue"])
def test_a_pod_group_that_could_never_fit_holds_nothing(cluster, cores, maximum):
    cluster.set_queues(document(queue("default", maximum={"vcore": maximum})))
    cluster.settle(node("n", cpu=cores), *gang("coscheduling", "huge", 5))
    cluster.settle(*job("small", count=4))
    assert running(cluster) == {"small": 4}


def test_a_pod_group_lets_go_once_the_cluster_has_become_too_small_for_it(cluster):
    cluster.settle(node("a", cpu=2), node("b", cpu=2), *job("old", nodeName="a"))
    cluster.settle(*gang("coscheduling", "gang", 4))
    cluster.settle(*job("small"))
    cluster.server.delete(NODE, "b")
    cluster.settle()
    assert running(cluster) == {"old": 1, "small": 1}


@EACH
def test_autoscalers_are_shown_only_the_gangs_that_quota_would_let_run(cluster, dialect):
    def members(name):
        placeholders = [each for each in cluster.placeholders() if name in each.name]
        return placeholders or [cluster.pod(f"{name}-{number}") for number in range(3)]

    cluster.set_queues(document(queue("default", maximum={"vcore": 5})))
    cluster.settle(*gang(dialect, "first", 3), *gang(dialect, "second", 3))
    assert reasons(cluster, members("first")) == {"Unschedulable": 3}
    assert reasons(cluster, members("second")) == {"SchedulingSkipped": 3}


@EACH
def test_a_gang_takes_one_application_slot(cluster, dialect):
    cluster.set_queues(document(queue("default", maxapplications=1)))
    cluster.settle(node("n", cpu=8), *gang(dialect, "first", 2), *gang(dialect, "second", 2))
    assert (running(cluster), holding(cluster)) == ({"first": 2}, {})
    finish(cluster, "first", range(2))
    assert running(cluster) == {"second": 2}


def test_the_next_gang_takes_the_lead_with_its_whole_timeout_when_the_first_times_out(cluster):
    cluster.settle(node("n", cpu=2), *gang_job("first", 3, policy=timeout(20, "Hard")))
    cluster.settle(*gang_job("second", 3, policy=timeout(20, "Hard")), seconds=32)
    assert holding(cluster) == {"second": 2}


def test_a_younger_gang_that_is_found_holding_a_part_gives_it_up(cluster):
    cluster.settle(node("a", cpu=2), *gang_job("first", 4))
    cluster.settle(*gang_job("second", 4))
    cluster.stop()
    cluster.create(node("b", cpu=2))
    for each in [each for each in cluster.placeholders() if "second" in each.name][:2]:
        cluster.change_pod(each.name, {"spec": {"nodeName": "b"}, "status": {"conditions": None}})
    cluster.restart()
    cluster.settle()
    assert running(cluster) == {"first": 4}
    finish(cluster, "first", range(4))
    assert running(cluster) == {"second": 4}
