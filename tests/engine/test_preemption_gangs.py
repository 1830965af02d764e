"""A PodGroup that preemption takes below its minimum goes whole, and as few of them as possible do."""

import pytest

from moorage.engine.commands import MarkPreempted
from moorage.engine.events import Outcome
from moorage.engine.writers.evictions import OVERDUE_S, UNDELETABLE_S
from tests.engine.observing import evicted, notes, running
from tests.engine.staging import LINGER, gang, impatient, only_on, owed, tenant, tenants
from tests.gang_manifests import ALLOW_PREEMPTION, disruption_budget, group_pods, owned, pod_group
from tests.manifests import HOSTNAME, REQUIRED, daemon_pod, node
from tests.queue_files import document, queue
from tests.simulation.network import deletion

GUARDED = {"tier": "guarded"}


@pytest.fixture(autouse=True)
def _queues(cluster):
    cluster.set_queues(impatient(owed("a", 8), queue("b"), queue("default")))


def nodes(names, cpu=1):
    return [node(name, cpu=cpu) for name in names]


def running_group(name, on, minimum=None, queue_name="root.b", **options):
    """With a member on each of the nodes, whose names are single letters."""
    members = (group_pods(name, len(on), queue_name, nodeName=each, **options)[n] for n, each in enumerate(on))
    return [pod_group(name, minimum or len(on)), *members]


@pytest.mark.parametrize("preemptor", [tenant("new", "root.a"), daemon_pod("new", "x")], ids=["guarantee", "DaemonSet"])
def test_the_rest_of_a_pod_group_goes_with_the_member_that_is_needed(cluster, preemptor):
    cluster.settle(*nodes("xyz"), *running_group("job", "xyz"))
    cluster.settle(preemptor, seconds=5)
    assert running(cluster) == {"new": 1}
    told = [note for name in evicted(cluster) for note in notes(cluster, name, "Normal", "Preempted")]
    assert sorted("all its pods go" in note for note in told) == [False, True, True]


def test_a_pod_group_that_was_short_already_goes_whole_too(cluster):
    cluster.settle(*nodes("xy"), *running_group("job", "xy", minimum=3))
    cluster.settle(tenant("new", "root.a"), seconds=5)
    assert running(cluster) == {"new": 1}


def test_a_pod_that_is_left_over_from_a_jobs_last_run_goes_alone(cluster):
    group, *members = running_group("job", "xyz", minimum=2)
    cluster.settle(*nodes("xyz"), group, owned(members[0], uid="1"))
    cluster.settle(*(owned(each, uid="2") for each in members[1:]))
    cluster.settle(tenant("new", "root.a"), seconds=5)
    assert (evicted(cluster), running(cluster)) == (["job-0"], {"job": 2, "new": 1})


def test_a_task_group_loses_only_the_member_that_is_needed(cluster):
    cluster.settle(node("n", cpu=3), *gang("task groups", "job", 3, "root.b"))
    cluster.settle(tenant("new", "root.a"), seconds=5)
    assert running(cluster) == {"job": 2, "new": 1}


@pytest.mark.parametrize(("singles", "left"), [(0, {}), (1, {"single": 1}), (2, {"job": 3})])
def test_a_lowered_maximum_takes_a_pod_group_whole_and_then_nothing_else(cluster, singles, left):
    cluster.settle(node("x", cpu=8), *running_group("job", "xxx"), *tenants("single", singles, on="x"))
    lowered = queue("b", maximum={"vcore": 1 + singles}, properties={"quota.preemption.delay": "1s"})
    cluster.set_queues(document(lowered, preemption={"quotapreemptionenabled": True}))
    cluster.settle(seconds=5)
    assert running(cluster) == left


@pytest.mark.parametrize(("wanted", "left"), [(1, {"new": 1}), (2, {"job": 4})])
def test_the_victims_guarantee_is_held_against_only_the_members_that_are_needed(cluster, wanted, left):
    cluster.set_queues(impatient(owed("a", 8), owed("b", 3)))
    cluster.settle(*nodes("wxyz"), *running_group("job", "wxyz"))
    cluster.settle(*gang("coscheduling", "new", wanted, "root.a"), seconds=20)
    assert running(cluster) == left


def test_a_pod_group_is_as_safe_as_its_member_of_the_highest_priority(cluster):
    group, first, second = running_group("job", "xy")
    second["spec"]["priority"] = 9
    cluster.settle(*nodes("xy"), group, first, second, tenant("new", "root.a"), daemon_pod("agent", "x"), seconds=20)
    assert evicted(cluster) == []


def test_a_pod_does_not_break_the_pod_group_that_it_must_be_near(cluster):
    near = {"podAffinity": {REQUIRED: [{"topologyKey": HOSTNAME, "labelSelector": {"matchLabels": GUARDED}}]}}
    cluster.settle(node("x", cpu=2), *running_group("job", "xx", labels=GUARDED))
    cluster.settle(tenant("new", "root.a", affinity=near), seconds=20)
    assert evicted(cluster) == []


def test_the_smallest_pod_group_is_found_among_many_nodes(cluster):
    many = [chr(code) for code in range(ord("c"), ord("z") + 1)]
    cluster.settle(*nodes(["a", "b", *many]), *running_group("small", "ab"))
    cluster.settle(*running_group("large", many))
    cluster.settle(tenant("new", "root.a"), seconds=5)
    assert running(cluster) == {"large": len(many), "new": 1}


@pytest.mark.parametrize("shared", [False, True], ids=["on other nodes", "on the same node"])
@pytest.mark.parametrize("protection", ["a budget for one", "one member opted out"])
def test_a_pod_group_is_costed_whole(cluster, protection, shared):
    group, first, second = running_group("dear", "xy", labels=GUARDED)
    if protection == "a budget for one":
        cluster.create(disruption_budget("budget", GUARDED, 1))
    else:
        second["metadata"]["annotations"] |= {ALLOW_PREEMPTION: "false"}
    cluster.settle(node("x", cpu=1 + shared), node("y", cpu=1), node("z", cpu=3 - shared))
    cluster.settle(*running_group("cheap", "xzz" if shared else "zzz"))
    cluster.settle(group, first, second)
    cluster.settle(tenant("new", "root.a", **(only_on("x") if shared else {})), seconds=5)
    assert running(cluster) == {"dear": 2, "new": 1}


def test_one_pod_group_is_broken_on_a_node_rather_than_two(cluster):
    cluster.settle(*nodes("xy", cpu=4), *running_group("large", "xxyy"))
    cluster.settle(*running_group("red", "xy"), *running_group("blue", "xy"))
    cluster.settle(tenant("new", "root.a", cpu=2), seconds=5)
    assert running(cluster) == {"red": 2, "blue": 2, "new": 1}


@pytest.mark.parametrize(
    ("wanted", "left"), [(2, {"red": 2, "large": 4}), (3, {"red": 2, "blue": 2}), (6, {"red": 2})], ids=str
)
def test_a_gang_breaks_as_few_pod_groups_as_it_can(cluster, wanted, left):
    cluster.settle(*nodes("abcdefgh"), *running_group("large", "aceg"), *running_group("red", "bf"))
    cluster.settle(*running_group("blue", "dh"))
    cluster.settle(*gang("coscheduling", "new", wanted, "root.a"), seconds=10)
    assert running(cluster) == left | {"new": wanted}


def test_one_pod_group_is_broken_for_a_parents_maximum_rather_than_two(cluster):
    cluster.set_queues(impatient(queue("p", owed("a", 4), queue("b"), maximum={"vcore": 8})))
    cluster.settle(node("x", cpu=16), *running_group("large", "xxxx", queue_name="root.p.b"))
    cluster.settle(*(each for name in ("red", "blue") for each in running_group(name, "xx", queue_name="root.p.b")))
    cluster.settle(*gang("coscheduling", "new", 3, "root.p.a"), seconds=10)
    assert running(cluster) == {"red": 2, "blue": 2, "new": 3}


@pytest.mark.parametrize(
    "preemptor", [[tenant("new", "root.a", cpu=2)], gang("coscheduling", "new", 2, "root.a")], ids=["a pod", "a gang"]
)
def test_a_single_pod_is_spared_if_the_pod_group_that_must_go_frees_enough(cluster, preemptor):
    cluster.settle(node("x", cpu=3), *running_group("job", "xx"), tenant("single", on="x"))
    cluster.settle(*preemptor, seconds=10)
    assert (sorted(evicted(cluster)), "new" in running(cluster)) == (["job-0", "job-1"], True)


def begin_to_break_a_pod_group(cluster, fault, **how):
    cluster.settle(*nodes("xyz"), *running_group("job", "xyz", annotations=how.pop("annotations", {})))
    injected = cluster.inject(fault, **how)
    cluster.settle(tenant("new", "root.a", **only_on("x")))
    return injected


@pytest.mark.parametrize("annotations", [{}, LINGER], ids=["the others have gone", "the others are stopping"])
@pytest.mark.parametrize("spared", ["job-0", "job-2"])
def test_a_restart_halfway_leaves_no_remnant(cluster, spared, annotations):
    fault = begin_to_break_a_pod_group(cluster, deletion(spared), answer=Outcome.DEFERRED, annotations=annotations)
    cluster.stop()
    cluster.delete("new")
    fault.lift()
    cluster.restart()
    cluster.settle()
    assert set(cluster.placed()) == set(cluster.terminating())


def test_once_a_member_has_gone_the_rest_go_although_the_preemptor_does_not_need_them(cluster):
    fault = begin_to_break_a_pod_group(cluster, deletion("job-0"), answer=Outcome.DEFERRED)
    cluster.delete("new")
    cluster.settle()
    fault.lift()
    cluster.settle(seconds=20)
    assert running(cluster) == {}


@pytest.mark.parametrize("restarts", [False, True])
def test_the_whole_pod_group_is_spared_if_the_preemptor_goes_before_any_deletion(cluster, restarts):
    def last_mark(request):
        return isinstance(request, MarkPreempted) and request.pod.name == "job-2"

    fault = begin_to_break_a_pod_group(cluster, last_mark, hold=True)
    cluster.delete("new")
    cluster.settle()
    if restarts:
        cluster.restart()
    fault.lift()
    cluster.settle(seconds=20)
    assert (running(cluster), evicted(cluster)) == ({"job": 3}, [])


def test_a_remnant_that_could_not_be_deleted_is_tried_again(cluster):
    fault = begin_to_break_a_pod_group(cluster, deletion("job-2"), answer=Outcome.REFUSED)
    cluster.settle(seconds=OVERDUE_S + 30)
    fault.lift()
    assert running(cluster) == {"job": 1, "new": 1}
    cluster.settle(seconds=UNDELETABLE_S)
    assert running(cluster) == {"new": 1}
