"""A spent budget holds new jobs until it renews, and stops nothing that runs."""

import pytest

from moorage.config.queues.reader import read_queues
from moorage.config.queues.schema import Period
from moorage.engine.explain.explainer import Explainer
from moorage.engine.usage.days import date_of, day_of, period_around
from moorage.model.kinds import POD
from moorage.model.meta import timestamp
from tests.engine.observing import evicted, explain, holding, running
from tests.engine.remembering import DAY, HOUR, gpu_job, run_for, start, stop, teams
from tests.engine.staging import DIALECTS, GPU, gang, impatient
from tests.gang_manifests import group_pods, pod_group
from tests.manifests import node, pod
from tests.queue_files import document, identity, job, queue

BUDGET = {"moorage.budget": f"{GPU}=100s"}
TWO_GPUS = {"cpu": 0, "requests": {GPU: 2}}


@pytest.fixture
def cluster(cluster):
    cluster.audits_every_step = False
    cluster.create(node("n", resources={GPU: "8"}))
    cluster.set_queues(teams(a=BUDGET, b={}))
    start(cluster)
    return cluster


def spend(cluster, **whose):
    run_for(cluster, gpu_job("spender", **whose), 26)


def condition(cluster, name):
    return cluster.pod(name).condition


def test_a_new_job_waits_and_is_told_when_the_budget_renews(cluster):
    cluster.settle(*gpu_job("long", gpus=2), seconds=51)
    cluster.settle(*gpu_job("over", gpus=1), *gpu_job("other", "b", gpus=1), *job("plain", "root.a"))
    assert running(cluster) == {"long": 1, "other": 1, "plain": 1}
    renews = timestamp(period_around(day_of(cluster.timeline.now_s), Period.MONTH).stop * DAY)
    told = f"The budget of 0.0278 GPU-hours a month for queue root.a is spent. It renews at {renews}."
    assert (condition(cluster, "over-0").reason, condition(cluster, "over-0").message) == ("SchedulingSkipped", told)
    assert explain(cluster, "over-0").reasons == (told,)
    assert "its budget is spent" in explain(cluster, "over-0").estimate.basis
    assert Explainer(cluster.engine).explain(POD.convert(gpu_job("unsubmitted", gpus=1)[0])).reasons == (told,)


def test_it_stays_spent_over_a_restart_until_it_is_raised(cluster):
    spend(cluster)
    cluster.settle(*gpu_job("over"))
    stop(cluster)
    start(cluster)
    cluster.run(100)
    assert not running(cluster)
    cluster.set_queues(teams(a={"moorage.budget": f"{GPU}=1h"}, b={}))
    assert running(cluster) == {"over": 1}


@pytest.mark.parametrize("period", Period)
def test_it_renews_with_the_calendar(cluster, period):
    cluster.set_queues(teams({"moorage.budget.period": period}, a=BUDGET))
    spend(cluster)
    cluster.settle(*gpu_job("over"))
    renews_s = period_around(day_of(cluster.timeline.now_s), period).stop * DAY
    cluster.stop()
    cluster.run(renews_s - cluster.timeline.now_s - 100)
    start(cluster)
    cluster.run(98)
    assert not running(cluster)
    cluster.run(3)
    assert running(cluster) == {"over": 1}


def test_periods_are_months_and_weeks_from_monday():
    for day in range(20_000, 20_800):
        month, week = period_around(day, Period.MONTH), period_around(day, Period.WEEK)
        assert (date_of(month.start).day, date_of(month.stop).day, day in month, len(month) < 32) == (1, 1, True, True)
        assert (date_of(week.start).weekday(), len(week), day in week) == (0, 7, True)


def test_a_warning_comes_at_80_percent_though_nothing_else_happens(cluster):
    def warnings(name):
        return [each.note for each in cluster.warnings(name) if each.reason == "BudgetNearlySpent"]

    cluster.settle(*gpu_job("long", gpus=1), seconds=78)
    assert not warnings("yunikorn-configs")
    cluster.run(4)
    cluster.settle(*gpu_job("next", gpus=1), seconds=100)
    [warning] = warnings("yunikorn-configs")
    assert "for queue root.a is 80% used" in warning
    assert len(warnings("next-0")) == 1


def test_a_parents_budget_covers_its_children_and_each_user_has_their_own(cluster):
    per_user = {"moorage.budget.user": f"{GPU}=100s", "moorage.budget": f"{GPU}=200s"}
    cluster.set_queues(document(queue("t", queue("x"), queue("y"), properties=per_user)))
    spend(cluster, team="t.x", user="ann")
    cluster.settle(*gpu_job("ann", "t.y", "ann"), *gpu_job("bo", "t.y", "bo"), seconds=30)
    cluster.settle(*gpu_job("cy", "t.x", "cy"))
    assert running(cluster) == {"bo": 1}
    assert "for queue root.t is spent" in condition(cluster, "cy-0").message


def test_a_template_gives_each_new_queue_a_budget_that_follows_a_reload(cluster):
    def with_template(budget):
        root = {"submitacl": "*", "parent": True, "childtemplate": {"properties": budget}}
        cluster.set_queues(document(rules=[{"name": "provided", "create": True}], root=root))

    with_template(BUDGET)
    spend(cluster, team="made")
    cluster.settle(*gpu_job("over", "made"), *gpu_job("other", "next"))
    assert running(cluster) == {"other": 1}
    with_template({"moorage.budget": f"{GPU}=1h"})
    assert running(cluster) == {"other": 1, "over": 1}


def test_a_budget_of_nothing_forbids(cluster):
    cluster.set_queues(teams(a={"moorage.budget": f"{GPU}=0h"}))
    cluster.settle(*gpu_job("first"))
    assert not running(cluster)


def test_running_jobs_get_their_further_and_replaced_pods(cluster):
    members = group_pods("train", 3, "root.a", **TWO_GPUS)
    cluster.settle(pod_group("train", 2), *members[:2], *job("spark", "root.a"), seconds=30)
    cluster.finish("train-0", "Failed")
    cluster.settle(members[2], pod("spark-executor", app="spark", **TWO_GPUS), seconds=10)
    assert running(cluster) == {"train": 2, "spark": 2}


def test_a_driver_that_comes_later_does_not_get_its_executors_past_the_budget(cluster):
    spend(cluster)
    cluster.run(2)
    cluster.settle(*job("spark", "root.a"))
    cluster.settle(pod("spark-executor", app="spark", **TWO_GPUS))
    assert running(cluster) == {"spark": 1}


def test_pods_that_name_no_application_go_on_only_if_their_controller_had_begun(cluster):
    def made_by(owner, number):
        manifest = pod(f"{owner}-{number}", app=None, annotations=identity("root.a"), **TWO_GPUS)
        manifest["metadata"]["ownerReferences"] = [
            {"kind": "ReplicaSet", "name": owner, "uid": owner, "controller": True}
        ]
        return manifest

    cluster.settle(made_by("old", 0), seconds=60)
    cluster.settle(made_by("new", 0), pod("bare", app=None, annotations=identity("root.a"), **TWO_GPUS))
    cluster.settle(made_by("old", 1))
    assert running(cluster) == {"old": 2}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_gang_that_was_waiting_for_room_lets_go_of_it(cluster, dialect):
    cluster.settle(*gpu_job("long", gpus=7))
    cluster.settle(*gang(dialect, "large", 4, "root.a", **TWO_GPUS), seconds=30)
    cluster.settle(*gpu_job("other", "b", gpus=1), seconds=10)
    assert (running(cluster), holding(cluster)) == ({"long": 1, "other": 1}, {})
    assert not cluster.engine.kept


def test_a_held_job_preempts_nobody(cluster):
    cluster.set_queues(impatient(queue("a", guaranteed={GPU: 8}, properties=BUDGET), queue("b")))
    spend(cluster)
    cluster.settle(*gpu_job("borrower", "b", gpus=8))
    cluster.settle(*gpu_job("over"), seconds=60)
    assert not evicted(cluster)


@pytest.mark.parametrize("dialect", [None, *DIALECTS])
def test_with_last_a_job_gets_only_room_that_nobody_else_wants(cluster, dialect):
    cluster.set_queues(teams({"moorage.budget.spent": "last"}, a=BUDGET, b={}))
    spend(cluster)
    cluster.settle(*gpu_job("busy", "b", count=2))
    cluster.settle(
        *(gang(dialect, "late", 2, "root.a", priority=9, **TWO_GPUS) if dialect else gpu_job("late", priority=9))
    )
    cluster.settle(*gpu_job("large", "b", gpus=8), seconds=10)
    for name, then in (("busy-0", {"busy": 1}), ("busy-1", {"large": 1})):
        cluster.delete(name)
        cluster.run(10)
        assert (running(cluster), holding(cluster)) == (then, {})
        assert condition(cluster, "late-0").reason == "SchedulingSkipped"
    cluster.delete("large-0")
    cluster.run(10)
    assert running(cluster) == {"late": 2 if dialect else 1}


@pytest.mark.parametrize(
    ("text", "amounts"),
    [
        ("nvidia.com/gpu=1000h,cpu=50000h", {"nvidia.com/gpu": 1000 * HOUR, "cpu": 50_000_000 * HOUR}),
        (" vcore = 7200000h , memory=1.5h,", {"cpu": 7_200_000_000 * HOUR, "memory": 2**30 * 5400}),
        ("pods=1h30m", {"pods": 5400}),
    ],
)
def test_a_budget_is_resources_with_times(text, amounts):
    assert read_queues(teams(a={"moorage.budget": text})).config.root.children[0].properties.budget == amounts


@pytest.mark.parametrize("text", ["1000h", "gpu=10h", "cpu=10", "cpu=2d", "cpu=-1h", "cpu=1h,vcore=2h", "cpu=1,000h"])
def test_a_mistyped_budget_is_refused_since_to_ignore_it_would_lift_a_limit(text):
    reading = read_queues(teams(a={"moorage.budget": text}))
    assert reading.config is None
    assert "moorage.budget cannot be" in str(reading.findings[0])


def test_a_queue_that_is_removed_has_no_budget_while_it_drains(cluster):
    nothing = {"moorage.budget": f"{GPU}=0h"}
    cluster.set_queues(teams(a=nothing, b=nothing))
    cluster.settle(*gpu_job("held", gpus=1))
    assert cluster.placed() == {}
    cluster.set_queues(teams(b=nothing))
    cluster.settle()
    assert list(cluster.placed()) == ["held-0"]
