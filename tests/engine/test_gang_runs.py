"""A retry joins its gang's run however late it comes, and a restarted job is whole or waits."""

import pytest

from moorage.model.kinds import POD
from moorage.model.origin import JOBSET_ATTEMPT, VOLCANO_ATTEMPT
from tests.engine.observing import running
from tests.engine.staging import DIALECTS, LINGER, gang
from tests.gang_manifests import group_pods, owned, pod_group
from tests.manifests import manifest, node
from tests.queue_files import document, job, queue

pytestmark = pytest.mark.usefixtures("_either_watch")
EVERY_DIALECT = pytest.mark.parametrize("dialect", DIALECTS)


def again(dialect, **options):
    """The pods of the job's next run."""
    pods = gang(dialect, "job", 3, **options)[-3:]
    for number, each in enumerate(pods):
        each["metadata"]["name"] = f"new-{number}"
    return pods


def end_all(cluster, *phases):
    for number, phase in enumerate(phases):
        cluster.delete(f"job-{number}") if phase == "deleted" else cluster.finish(f"job-{number}", phase)
        cluster.settle()


@pytest.mark.parametrize("dialect", DIALECTS[1:])
@pytest.mark.parametrize("last", ["Failed", "deleted"])
@pytest.mark.parametrize("restarts", [False, True])
def test_the_last_member_is_retried_alone_after_any_pause(cluster, dialect, last, restarts):
    cluster.settle(node("n", cpu=3), *gang(dialect, "job", 3))
    end_all(cluster, "Succeeded", "Succeeded", last)
    if restarts:
        cluster.restart()
    cluster.settle(*job("other", count=2), seconds=3600)
    cluster.settle(again(dialect)[0], seconds=4)
    assert running(cluster) == {"new": 1, "other": 2}


def test_a_retry_starts_although_the_whole_run_ended_while_the_scheduler_was_down(cluster):
    cluster.settle(node("n"), *gang("coscheduling", "job", 3))
    cluster.stop()
    end_all(cluster, "Succeeded", "Succeeded", "Failed")
    cluster.restart()
    cluster.settle(again("coscheduling")[0], seconds=4)
    assert running(cluster) == {"new": 1}


def test_a_jobs_further_pod_starts_at_once_even_if_the_pods_that_succeeded_are_gone(cluster):
    cluster.settle(node("n"), pod_group("job", 3), *map(owned, group_pods("job", 3)))
    end_all(cluster, *["Succeeded"] * 3)
    end_all(cluster, *["deleted"] * 3)
    cluster.settle(owned(again("coscheduling")[0]), seconds=0.2)
    assert running(cluster) == {"new": 1}


@pytest.mark.parametrize(("completions", "started"), [(3, 1), (6, 0)])
def test_a_task_group_needs_room_only_for_the_work_that_its_job_has_left(cluster, completions, started):
    spec, status = {"completions": completions}, {"succeeded": 2}
    [owner] = cluster.create(manifest("batch/v1", "Job", "train", namespace="default", spec=spec, status=status))
    cluster.settle(node("n", cpu=1), owned(again("task groups")[0], uid=owner.uid))
    assert running(cluster)["new"] == started


@EVERY_DIALECT
@pytest.mark.parametrize("pause_s", [0, 20], ids=["together", "one by one"])
@pytest.mark.parametrize("succeeded", [0, 1, 2])
def test_a_restarted_job_is_whole_or_waits(cluster, dialect, pause_s, succeeded):
    cluster.settle(node("a", cpu=3), *gang(dialect, "job", 3))
    end_all(cluster, *["Succeeded"] * succeeded)
    end_all(cluster, *["deleted"] * 3)
    cluster.settle(*job("other"))
    for each in again(dialect):
        cluster.settle(each, seconds=pause_s)
    cluster.settle(seconds=10)
    assert running(cluster) == {"other": 1}
    cluster.settle(node("b", cpu=1))
    assert running(cluster) == {"new": 3, "other": 1}


@EVERY_DIALECT
@pytest.mark.parametrize("restarts", [False, True])
def test_pods_that_are_still_stopping_do_not_vouch_for_the_next_run(cluster, dialect, restarts):
    cluster.settle(node("a", cpu=3), *gang(dialect, "job", 3, annotations=LINGER))
    if restarts:
        cluster.stop()
    cluster.finish("job-0")
    for number in (1, 2):
        cluster.server.delete_gracefully(f"default/job-{number}")
    cluster.create(*again(dialect))
    if restarts:
        cluster.restart()
    cluster.settle(seconds=10)
    cluster.delete("job-1")
    cluster.settle()
    assert running(cluster)["new"] == 0
    cluster.delete("job-2")
    cluster.settle()
    assert running(cluster) == {"new": 3}


def test_a_group_that_has_finished_is_whole_again_when_it_is_reused(cluster):
    cluster.settle(node("n"), *gang("coscheduling", "job", 3))
    end_all(cluster, *["Succeeded"] * 3)
    cluster.settle(*again("coscheduling")[:2], seconds=60)
    assert running(cluster) == {}


@EVERY_DIALECT
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"uid": "1"}, {"uid": "2"}),
        ({"labels": {JOBSET_ATTEMPT: "9"}}, {"name": "other", "labels": {JOBSET_ATTEMPT: "10"}}),
        ({"annotations": {VOLCANO_ATTEMPT: "0"}}, {"annotations": {VOLCANO_ATTEMPT: "1"}}),
    ],
    ids=["a new owner", "a JobSet's next attempt", "a Volcano Job's next version"],
)
def test_members_of_an_earlier_attempt_do_not_count_whether_they_run_or_have_succeeded(cluster, dialect, first, second):
    *declaration, a, b, c = gang(dialect, "job", 3)
    cluster.settle(node("n"), *declaration, *(owned(each, **first) for each in (a, b, c)))
    end_all(cluster, "Succeeded")
    for each in again(dialect):
        cluster.settle(owned(each, **second), seconds=10)
    assert running(cluster) == {"job": 2}
    cluster.delete("job-1")
    cluster.settle()
    assert running(cluster) == {"job": 1, "new": 3}


def test_members_that_a_new_controller_has_adopted_still_count(cluster):
    cluster.settle(node("n"), pod_group("job", 3), *map(owned, group_pods("job", 3)))
    replacement = owned(again("coscheduling")[0], uid="next")
    adoption = {"metadata": {"ownerReferences": replacement["metadata"]["ownerReferences"]}}
    for number in range(2):
        cluster.server.patch(POD, f"default/job-{number}", adoption)
    cluster.delete("job-2")
    cluster.settle(replacement)
    assert running(cluster) == {"job": 2, "new": 1}


def test_running_members_that_are_admitted_late_are_not_taken_to_have_ended(cluster):
    cluster.settle(node("n"), *gang("coscheduling", "job", 3))
    cluster.stop()
    cluster.configure({"queues.yaml": "partitions: ["})
    cluster.restart()
    cluster.settle()
    cluster.set_queues(document(queue("default")))
    end_all(cluster, "Failed", "Failed")
    cluster.settle(again("coscheduling")[0], seconds=10)
    assert running(cluster) == {"job": 1}
