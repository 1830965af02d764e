"""What a job is, and what its row says."""

import json
from pathlib import Path

import pytest

from moorage.history import tally
from moorage.model.kinds import NODE
from tests.engine.staging import DIALECTS, GPU, gang, impatient, tenant
from tests.gang_manifests import group_pods, owned, pod_group
from tests.history.conftest import ON_BOTH, ON_POSTGRESQL
from tests.manifests import manifest, node, pod, replica
from tests.queue_files import identity


@ON_BOTH
def test_a_row_follows_its_job_from_the_line_to_its_end(rig):
    began_s = rig.now_s
    who = identity("root.default", "ada", ["data"])
    rig.settle(pod("train", 2, "1Gi", requests={GPU: 4}, annotations=who, activeDeadlineSeconds=900), seconds=20)
    waiting = rig.jobs()["train"]
    assert (waiting.state, waiting.submitted, waiting.started, waiting.resource_seconds) == (
        "Waiting",
        began_s,
        None,
        {},
    )
    assert (waiting.user, waiting.queue, waiting.namespace) == ("ada", "root.default", "default")

    rig.settle(node("gpus", resources={GPU: 4}), seconds=40)
    running = rig.jobs()["train"]
    assert (running.state, running.started, running.resource_seconds[GPU]) == ("Running", began_s + 20, 160)

    rig.cluster.finish("train")
    rig.settle(seconds=500)
    job = rig.jobs()["train"]
    assert (job.id, job.state, job.ended, job.limit_seconds) == (waiting.id, "Succeeded", began_s + 60, 900)
    assert job.resource_seconds == {"cpu": 80, "memory": 40 * 2**30, "pods": 40, GPU: 160}
    assert [(each.pods, each.request["cpu"]) for each in job.shapes] == [(1, 2000)]


def test_a_job_keeps_the_first_start_time_that_it_was_told(rig):
    began_s = rig.now_s
    rig.settle(pod("first", 8, activeDeadlineSeconds=600), seconds=10)
    rig.settle(pod("second", 8), seconds=90)
    rig.cluster.finish("first")
    rig.settle()
    job = rig.jobs()["second"]
    assert (job.estimate, job.started) == (began_s + 600, began_s + 100)


def test_pods_of_a_generated_application_are_grouped_by_their_controller(rig):
    parts = [owned(pod(f"{name}-{number}"), name, name) for name in ("first", "second") for number in range(2)]
    deadline = manifest("batch/v1", "Job", "first", namespace="default", spec={"activeDeadlineSeconds": 77})
    rig.settle(deadline, *parts, pod("bare"), pod("other"), replica(pod("web-0")), replica(pod("web-1")))
    jobs = rig.jobs()
    assert len({job.application for job in jobs.values()}) == 1
    pods = {name: job.pods for name, job in jobs.items()}
    assert pods == {"first": 2, "second": 2, "bare": 1, "other": 1, "web-0": 1, "web-1": 1}
    assert (jobs["first"].limit_seconds, jobs["second"].limit_seconds) == (77, None)


def test_a_named_application_is_one_job_but_each_of_its_pod_groups_is_another(rig):
    groups = [each for name in ("a", "b") for each in (pod_group(name, 2), *group_pods(name, 2, app="spark"))]
    rig.settle(pod("driver", 2, app="spark"), pod("executor-0", app="spark"), pod("executor-1", app="spark"), *groups)
    found = {name: (job.gang, [each.pods for each in job.shapes]) for name, job in rig.jobs().items()}
    assert found == {"spark": (False, [1, 2]), "a": (True, [2]), "b": (True, [2])}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_gang_is_one_job_whose_placeholders_count_as_use_but_not_as_pods(rig, dialect):
    rig.settle(*gang(dialect, "train", 3), seconds=100)
    for number in range(3):
        rig.cluster.finish(f"train-{number}")
    rig.settle()
    [job] = rig.rows()
    assert (job.name, job.gang, job.pods, job.state, job.resource_seconds["cpu"]) == (
        "train",
        True,
        3,
        "Succeeded",
        300,
    )


def test_an_id_that_is_used_again_is_a_new_job_and_a_late_retry_is_not(rig):
    for attempt in range(3):
        rig.settle(pod(f"nightly-{attempt}", app="nightly"), owned(pod(f"flaky-{attempt}"), "flaky"), seconds=10)
        rig.cluster.finish(f"nightly-{attempt}")
        rig.cluster.finish(f"flaky-{attempt}", "Failed" if attempt < 2 else "Succeeded")
        rig.settle(seconds=300)
    found = sorted((row.name, row.pods, row.state, row.resource_seconds["cpu"]) for row in rig.rows())
    assert found == [("flaky", 3, "Succeeded", 30), *[("nightly", 1, "Succeeded", 10)] * 3]


def test_each_way_to_end_has_its_state(rig):
    names = "good", "bad", "removed", "stopped"
    rig.settle(*map(pod, names), pod("withdrawn", 99), pod("leader", app="mpi"), pod("worker", app="mpi"))
    rig.settle(node("spot", 20), pod("stranded", 20))
    cluster = rig.cluster
    cluster.finish("good")
    for name in ("bad", "leader"):
        cluster.finish(name, "Failed")
    cluster.server.delete(NODE, "spot")
    for name in ("stopped", "worker"):
        cluster.server.delete_gracefully(f"default/{name}")
    rig.settle(seconds=5)
    for name in ("removed", "stopped", "worker", "withdrawn", "stranded"):
        cluster.delete(name)
    rig.settle()
    assert {name: job.state for name, job in rig.jobs().items()} == {
        "good": "Succeeded",
        "bad": "Failed",
        "removed": "Ended",
        "stopped": "Cancelled",
        "withdrawn": "Cancelled",
        "stranded": "NodeLost",
        "mpi": "Failed",
    }


def test_a_preempted_job_says_who_took_its_room(rig):
    rig.cluster.set_queues(impatient())
    rig.settle(tenant("sweep", cpu=8))
    rig.settle(tenant("urgent", "root.a", cpu=4, namespace="ml"), seconds=10)
    job = rig.jobs()["sweep"]
    [preemption] = job.preemptions
    assert (job.state, job.preempted_pods, preemption.pod) == ("Preempted", 1, "sweep")
    assert (preemption.by.namespace, preemption.by.application, preemption.by.queue) == ("ml", "urgent", "root.a")


def test_many_sizes_make_a_bounded_row_with_an_exact_sum(rig):
    sizes = range(1, tally.SHAPES_MAX + 5)
    rig.settle(*(pod(f"p{size}", f"{size}m", app="varied") for size in sizes), seconds=1000)
    job = rig.jobs()["varied"]
    assert (len(job.shapes), job.pods, job.resource_seconds["cpu"]) == (tally.SHAPES_MAX, len(sizes), sum(sizes))


@ON_BOTH
def test_no_text_of_a_tenant_keeps_a_batch_from_being_written(rig):
    odd = "'); DROP TABLE moorage_jobs; --\0%s\N{SNOWMAN}" + "".join(map(chr, range(0x10000, 0x12000)))
    marks = {"yunikorn.apache.org/app-id": odd, "yunikorn.apache.org/user.info": json.dumps({"user": odd})}
    rig.settle(pod("odd", "1E", annotations=marks, nodeName="n"), pod("plain", None), seconds=10**6)
    assert len(rig.rows()) == 2
    [job] = rig.rows(user=odd)
    assert job.name.startswith("'); DROP TABLE moorage_jobs; --\N{REPLACEMENT CHARACTER}%s")


@ON_BOTH
def test_filters_and_pages(rig):
    queues = "root.ml", "root.ml.training", "root.ml-ops", "root.mlx", "root.data"
    began_s = rig.now_s
    for number in range(len(queues)):
        who = identity(user=f"user{number % 2}", groups=["all"])
        rig.settle(pod(f"p{number}", namespace=f"ns{number % 3}", annotations=who), seconds=100)
        rig.sql(f"UPDATE moorage_jobs SET queue = '{queues[number]}' WHERE name = 'p{number}'")
        if number:
            rig.cluster.finish(f"ns{number % 3}/p{number}")
    rig.settle()

    def names(**query):
        return "".join(name[1] for name in rig.jobs(**query))

    assert (names(), names(limit=2), names(user="user1"), names(namespace="ns0")) == ("43210", "43", "31", "30")
    assert (names(queue="root.ml"), names(queue="root"), names(queue="root.m")) == ("10", "43210", "")
    assert (names(namespaces=frozenset({"ns1", "ns2"})), names(namespaces=frozenset())) == ("421", "")
    assert names(since_s=began_s + 250, until_s=began_s + 400) == "320"
    assert names(after=(rig.jobs()["p2"].submitted, rig.jobs()["p2"].id)) == "10"


@ON_POSTGRESQL
def test_the_manuals_query_sums_gpu_hours(rig):
    rig.settle(node("gpus", resources={"nvidia.com/gpu": 2}), pod("p", requests={"nvidia.com/gpu": 2}), seconds=3600)
    rig.cluster.finish("p", "Failed")
    rig.settle()
    manual = (Path(__file__).parents[2] / "docs/history.md").read_text()
    assert rig.sql(manual.partition("```sql")[2].partition("```")[0]) == [("nobody", 2)]
