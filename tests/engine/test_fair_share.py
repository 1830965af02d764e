"""With a half-life, the queue or user that has used less goes first."""

import pytest

from moorage.engine.core.viewer import Viewer
from moorage.engine.explain.explainer import Explainer
from tests.engine.observing import explain, running
from tests.engine.remembering import HOUR, gpu_job, run_for, start, stop, teams
from tests.engine.staging import DIALECTS, GPU, gang
from tests.manifests import node
from tests.queue_files import document, queue

REMEMBERS = {"moorage.fairshare.halflife": "1h"}


@pytest.fixture
def cluster(cluster):
    cluster.audits_every_step = False
    cluster.create(node("n", resources={GPU: "4"}))
    cluster.set_queues(teams(REMEMBERS, a={}, b={}))
    start(cluster)
    return cluster


def winner(cluster, *contenders):
    """Of jobs that each need the whole node, and are submitted in this order while it is busy."""
    cluster.settle(*gpu_job("busy", schedulerName="other", nodeName="n"), seconds=1)
    for each in contenders:
        cluster.settle(*each, seconds=1)
    cluster.delete("busy-0")
    cluster.run(3)
    [name] = running(cluster)
    return name


def test_it_is_off_unless_a_half_life_is_set(cluster):
    cluster.set_queues(teams(a={}, b={}))
    run_for(cluster, gpu_job("earlier"), 100)
    assert winner(cluster, gpu_job("ours", "a"), gpu_job("theirs", "b")) == "ours"


@pytest.mark.parametrize("restarts", [False, True])
def test_the_queue_that_has_used_less_goes_first(cluster, restarts):
    run_for(cluster, gpu_job("earlier"), 100)
    if restarts:
        stop(cluster)
        start(cluster)
    assert winner(cluster, gpu_job("ours", "a"), gpu_job("theirs", "b")) == "theirs"


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_gang_is_ordered_like_any_job(cluster, dialect):
    run_for(cluster, gpu_job("earlier"), 100)
    theirs = gang(dialect, "theirs", 2, "root.b", cpu=0, requests={GPU: 2})
    assert winner(cluster, gpu_job("ours", "a"), theirs) == "theirs"


def test_a_user_whose_pod_still_runs_falls_behind(cluster):
    cluster.create(*gpu_job("long", user="ann", gpus=2), *gpu_job("busy", "b", "cy", gpus=2))
    cluster.settle(*gpu_job("ours", user="ann", gpus=2), seconds=5)
    cluster.settle(*gpu_job("theirs", user="bo", gpus=2))
    cluster.delete("busy-0")
    cluster.run(1)
    assert running(cluster) == {"long": 1, "theirs": 1}


def test_users_take_turns_as_their_usage_overtakes_each_other(cluster):
    cluster.settle(*gpu_job("ann", user="ann", count=6), *gpu_job("bo", user="bo", count=6), seconds=1)
    order = []
    for _ in range(8):
        [name] = cluster.placed()
        order.append(name.partition("-")[0])
        cluster.run(100 if name.startswith("ann") else 40)
        cluster.delete(name)
        cluster.run(1)
    assert order == ["ann", "bo", "bo", "bo", "ann", "bo", "bo", "ann"]


def test_usage_fades(cluster):
    run_for(cluster, gpu_job("much", "a"), 400)
    cluster.run(3 * HOUR)
    run_for(cluster, gpu_job("little", "b"), 60)
    assert winner(cluster, gpu_job("theirs", "b"), gpu_job("ours", "a")) == "ours"


@pytest.mark.parametrize(
    "first",
    [queue("a", properties={"moorage.fairshare.weight": "3"}), queue("a", guaranteed={GPU: 3})],
    ids=["set", "by guarantees"],
)
def test_usage_counts_over_the_weight(cluster, first):
    second = queue("b", guaranteed={GPU: 1} if "resources" in first else None)
    cluster.set_queues(document(first, second, root={"submitacl": "*", "properties": REMEMBERS}))
    run_for(cluster, gpu_job("much", "a"), 200)
    run_for(cluster, gpu_job("little", "b"), 100)
    assert winner(cluster, gpu_job("theirs", "b"), gpu_job("ours", "a")) == "ours"


def test_priority_and_an_unmet_guarantee_come_first(cluster):
    run_for(cluster, gpu_job("earlier"), 100)
    assert winner(cluster, gpu_job("theirs", "b"), gpu_job("urgent", "a", priority=5)) == "urgent"
    for name in ("urgent-0", "theirs-0"):
        cluster.delete(name)
    cluster.set_queues(
        document(queue("a", guaranteed={GPU: 1}), queue("b"), root={"submitacl": "*", "properties": REMEMBERS})
    )
    assert winner(cluster, gpu_job("theirs", "b"), gpu_job("owed", "a")) == "owed"


def test_a_half_life_that_is_set_later_counts_the_usage_on_record(cluster):
    cluster.set_queues(teams(a={}, b={}))
    run_for(cluster, gpu_job("earlier"), 100)
    cluster.set_queues(teams(REMEMBERS, a={}, b={}))
    assert winner(cluster, gpu_job("ours", "a"), gpu_job("theirs", "b")) == "theirs"


def test_a_queue_that_a_rule_makes_keeps_its_past_when_it_is_made_again(cluster):
    cluster.set_queues(
        document(
            rules=[{"name": "provided", "create": True}],
            root={"submitacl": "*", "parent": True, "properties": REMEMBERS},
        )
    )
    run_for(cluster, gpu_job("earlier", "x"), 100)
    cluster.run(100)
    assert cluster.engine.tree.find("root.x") is None
    assert winner(cluster, gpu_job("ours", "x"), gpu_job("theirs", "y")) == "theirs"


def test_explain_says_by_how_much_a_job_is_behind_and_names_others_only_to_administrators(cluster):
    cluster.set_queues(teams({"moorage.fairshare.halflife": "10000h"}, a={}, b={}))
    run_for(cluster, gpu_job("much", "a"), 1800)
    run_for(cluster, gpu_job("little", "b", "bo"), 900)
    cluster.settle(*gpu_job("busy", schedulerName="other", nodeName="n"))
    cluster.settle(*gpu_job("ours", "a"), *gpu_job("peer", "a", "cy"), *gpu_job("theirs", "b", "bo"))
    said = explain(cluster, "ours-0").past_usage
    assert "puts queue root.a behind 1 other queue. It has used 2 GPU-hours lately" in said
    assert "for its weight is 2 times as much as queue root.b." in said
    assert "puts user ann behind 1 other user of queue root.a" in said
    assert "user cy has used next to nothing" in said
    assert explain(cluster, "theirs-0").past_usage == ""
    to_tenant = (
        Explainer(cluster.engine, viewer=Viewer(frozenset(["default"]))).explain(cluster.pod("ours-0")).past_usage
    )
    assert ("root.b" in to_tenant, "cy" in to_tenant) == (False, False)


def test_one_reload_can_add_a_queue_and_change_how_its_waiting_siblings_are_ranked(cluster):
    def parent(properties, *names):
        return document(queue("p", *map(queue, names), properties=properties), queue("x", properties=REMEMBERS))

    cluster.set_queues(parent({}, "a", "b"))
    cluster.settle(*gpu_job("running", "p.a"), *gpu_job("ours", "p.a"), *gpu_job("theirs", "p.b"))
    cluster.set_queues(parent(REMEMBERS, "a", "b", "c"))
    cluster.settle(seconds=100)
    [name] = running(cluster)
    cluster.delete(f"{name}-0")
    cluster.settle()
    assert running(cluster).total() == 1


@pytest.mark.parametrize(("written", "hours"), [("7d", 168), ("0.5d", 12), ("90m", 1.5)])
def test_a_half_life_can_be_written_in_days(cluster, written, hours):
    cluster.set_queues(teams({"moorage.fairshare.halflife": written}, a={}))
    cluster.settle()
    assert cluster.engine.tree.root.spec.properties.half_life_s == hours * HOUR
