"""Preemption takes as few pods as it can, and those that will be missed least."""

import pytest

from tests.engine.observing import deleted, evicted, holding, nominated, running
from tests.engine.staging import (
    DIALECTS,
    GPU,
    LINGER,
    driver,
    executors,
    gang,
    impatient,
    only_on,
    owed,
    tenant,
    tenants,
)
from tests.gang_manifests import (
    ALLOW_PREEMPTION,
    disruption_budget,
    gang_annotations,
    group_pods,
    pod_group,
    priority_class,
    task_group,
)
from tests.manifests import daemon_pod, node
from tests.queue_files import identity, queue
from tests.simulation.network import deletion

OPTED_OUT = {ALLOW_PREEMPTION: "false"}
GUARDED = {"tier": "guarded"}
EACH = pytest.mark.parametrize("dialect", DIALECTS)


@pytest.fixture(autouse=True)
def _queues(cluster):
    """The originator of the application `old` runs out of the way, so that its other pods are plain ones."""
    cluster.set_queues(impatient(owed("a", 8), queue("b"), queue("default")))
    aside = node("aside", cpu=8, taints=[{"key": "aside", "effect": "NoSchedule"}])
    cluster.settle(aside, tenant("old-first", on="aside"))


def one_by_one(cluster, pods, seconds=5):
    for each in pods:
        cluster.settle(each, seconds=seconds)


def test_victims_go_in_order_of_how_little_they_will_be_missed(cluster):
    cluster.settle(node("n", cpu=7), disruption_budget("budget", GUARDED, 0), pod_group("pair", 2))
    declares = gang_annotations("", task_group("spare", 1))
    first_member, second_member = (group_pods("pair", 2, "root.b", nodeName=name) for name in ("aside", "n"))
    oldest_first = [
        tenant("spark", annotations=declares, tolerations=[{"operator": "Exists"}], **only_on("aside")),
        tenant("old-elder", on="n"),
        tenant("old-younger", on="n"),
        tenant("originator", on="n"),
        first_member[0],
        second_member[1],
        tenant("old-unwilling", on="n", annotations=OPTED_OUT),
        tenant("old-guarded", on="n", labels=GUARDED),
    ]
    one_by_one(cluster, [*oldest_first, *tenants("new", 7, "root.a")])
    placeholder, *others = deleted(cluster)
    assert placeholder.startswith("tg-spark")
    assert others == ["old-younger", "old-elder", "originator", "pair-1", "pair-0", "old-unwilling", "old-guarded"]


@pytest.mark.parametrize(("annotations", "victim"), [({}, "old-elder"), ({ALLOW_PREEMPTION: "true"}, "old-classy")])
def test_a_priority_class_opts_out_those_of_its_pods_that_do_not_say_otherwise(cluster, annotations, victim):
    cluster.settle(node("n", cpu=2), priority_class("precious", 0, OPTED_OUT), tenant("old-elder", on="n"))
    cluster.settle(tenant("old-classy", on="n", priorityClassName="precious", annotations=annotations))
    cluster.settle(tenant("new", "root.a"), seconds=5)
    assert evicted(cluster) == [victim]


@pytest.mark.parametrize(
    ("cores", "sizes", "wanted", "taken"),
    [
        pytest.param(6, [1] * 6, 5, [1] * 5, id="as many as it needs"),
        pytest.param(6, [1] * 3, 4, [1], id="counting what is free"),
        pytest.param(5, [4, 1], 4, [4], id="not one that a later victim makes needless"),
        pytest.param(5, [1, 4], 1, [4], id="the youngest, if it is enough"),
    ],
)
def test_no_more_victims_are_taken_than_are_needed(cluster, cores, sizes, wanted, taken):
    cluster.create(node("n", cpu=cores))
    one_by_one(cluster, (tenant(f"old-{number}", on="n", cpu=size) for number, size in enumerate(sizes)), seconds=1)
    cluster.settle(tenant("new", "root.a", cpu=wanted), seconds=20)
    assert ([sizes[int(name[-1])] for name in evicted(cluster)], running(cluster)["new"]) == (taken, 1)


def test_a_victim_too_large_for_its_queue_to_lose_does_not_shield_those_behind_it(cluster):
    cluster.set_queues(impatient(owed("a", 1), owed("b", 3)))
    one_by_one(cluster, [node("n"), tenant("old-small", on="n"), tenant("old-large", on="n", cpu=3)])
    cluster.settle(tenant("new", "root.a"), seconds=5)
    assert evicted(cluster) == ["old-small"]


@pytest.mark.parametrize(
    ("on_x", "chosen"),
    [
        pytest.param(tenant("old-x", on="x", cpu=2), "x", id="fewer victims"),
        pytest.param(tenant("originator", on="x", cpu=2), "y", id="no originator"),
        pytest.param(tenant("old-x", on="x", cpu=2, annotations=OPTED_OUT), "y", id="nobody opted out"),
        pytest.param(tenant("old-x", on="x", cpu=2, labels=GUARDED), "y", id="no budget broken"),
    ],
)
def test_the_node_is_the_one_where_least_harm_is_done(cluster, on_x, chosen):
    cluster.settle(node("x", cpu=2), node("y", cpu=2), disruption_budget("budget", GUARDED, 0))
    cluster.settle(on_x, *tenants("old", 2, on="y"), tenant("new", "root.a", cpu=2), seconds=5)
    assert cluster.placed()["new"] == chosen


def test_the_one_harmless_node_is_found_among_many(cluster):
    names = [f"n{number:02}" for number in range(40)]
    residents = (tenant(f"old-{name}", on=name, annotations={} if name == "n33" else OPTED_OUT) for name in names)
    cluster.settle(*(node(name, cpu=1) for name in names), *residents, tenant("new", "root.a"), seconds=5)
    assert evicted(cluster) == ["old-n33"]


@pytest.mark.parametrize(("count", "size"), [(1, 2), (2, 1)], ids=["in one plan", "across plans"])
def test_a_budget_is_spent_only_as_far_as_it_allows(cluster, count, size):
    cluster.settle(node("n"), disruption_budget("budget", GUARDED, 1), *tenants("old", 2, on="n"))
    cluster.settle(*tenants("old-guarded", 2, on="n", labels=GUARDED))
    cluster.settle(*tenants("new", count, "root.a", cpu=size), seconds=5)
    assert sorted("guarded" in name for name in evicted(cluster)) == [False, True]


@pytest.mark.parametrize(("count", "size"), [(1, 2), (2, 1)], ids=["in one plan", "across plans"])
def test_a_gang_loses_its_spare_members_and_then_others_go_first(cluster, count, size):
    cluster.settle(node("n"), tenant("originator", on="n"))
    cluster.settle(pod_group("job", 2), *group_pods("job", 3, "root.b", nodeName="n"))
    cluster.settle(*tenants("new", count, "root.a", cpu=size), seconds=5)
    assert running(cluster) == {"old": 1, "job": 2, "new": count}


def test_a_running_task_group_gang_is_spared_while_there_is_a_choice(cluster):
    cluster.settle(node("n"), tenant("originator", on="n"))
    cluster.settle(*gang("task groups", "job", 3, "root.b"))
    cluster.settle(tenant("new", "root.a"), seconds=5)
    assert evicted(cluster) == ["originator"]


@EACH
def test_a_gang_preempts_for_all_its_members_at_once(cluster, dialect):
    cluster.settle(node("x", cpu=2), node("y", cpu=2))
    cluster.settle(*(each for name in "xy" for each in tenants(f"old-{name}", 2, on=name, annotations=LINGER)))
    cluster.settle(*gang(dialect, "gang", 3, "root.a"), *tenants("rival", 2, priority=9), seconds=5)
    members = [each.name for each in cluster.placeholders()] or [f"gang-{number}" for number in range(3)]
    assert (len(cluster.terminating()), all(nominated(cluster, name) for name in members)) == (3, True)
    for name in cluster.terminating():
        assert "gang" not in running(cluster)
        cluster.delete(name)
        cluster.settle()
    assert (running(cluster), len(evicted(cluster))) == ({"old": 2, "gang": 3}, 3)


@EACH
def test_a_gang_takes_only_what_the_free_room_leaves_it_short_of(cluster, dialect):
    cluster.settle(node("n"), *tenants("old", 2, on="n"), *gang(dialect, "gang", 3, "root.a"), seconds=10)
    assert (running(cluster)["gang"], len(evicted(cluster))) == (3, 1)


@EACH
@pytest.mark.parametrize(
    ("ours", "theirs", "cores"),
    [(2, 1, 4), (4, 3, 4), (4, 1, 2)],
    ids=["its guarantee", "the victims' guarantee", "the cluster"],
)
def test_a_gang_evicts_nobody_if_only_a_part_of_it_could_start(cluster, dialect, ours, theirs, cores):
    cluster.set_queues(impatient(owed("a", ours), owed("b", theirs)))
    cluster.settle(node("n", cpu=cores), *tenants("old", cores, on="n"))
    cluster.settle(*gang(dialect, "gang", 3, "root.a"), seconds=20)
    assert evicted(cluster) == []


def test_a_gang_evicts_nobody_while_one_member_fits_nowhere(cluster):
    pods = *group_pods("gang", 2, "root.a"), *group_pods("gang", 1, "root.a", role="gpu", requests={GPU: 1})
    cluster.settle(node("n"), *tenants("old", 4, on="n"), pod_group("gang", 3), *pods, seconds=20)
    assert evicted(cluster) == []


@pytest.mark.parametrize("first", ["swap", "preemption"])
def test_a_placeholder_is_swapped_or_preempted_but_never_both(cluster, first):
    cluster.settle(node("n", cpu=2), driver(task_group("executor", 1), annotations=identity("root.b")))
    slow = cluster.inject(deletion(cluster.placeholders()[0].name), hold=True)
    rivals = [*executors(1), tenant("new", "root.a")]
    one_by_one(cluster, rivals if first == "swap" else reversed(rivals))
    slow.lift()
    cluster.settle(seconds=20)
    assert "new" in cluster.placed()
    assert len(evicted(cluster)) == (first == "swap")
    cluster.settle(node("more"), seconds=5)
    assert "executor-0" in [*cluster.placed(), *evicted(cluster)]
    assert first == "swap" or holding(cluster) == {}


def test_a_daemon_pod_takes_low_priorities_first_and_originators_last(cluster):
    oldest_first = [
        tenant("old-low", on="n", priority=-1),
        tenant("old-elder", on="n"),
        tenant("old-younger", on="n"),
        tenant("old-unwilling", on="n", annotations=OPTED_OUT),
        tenant("originator", on="n"),
    ]
    agents = (daemon_pod(f"agent-{number}", "n") for number in range(6))
    one_by_one(cluster, [node("n", cpu=5), *oldest_first, *agents], seconds=2)
    assert evicted(cluster) == ["old-low", "old-younger", "old-elder", "old-unwilling", "originator"]


def test_a_daemon_pod_preempts_at_once_whatever_the_queues_say_and_counts_what_is_free(cluster):
    protected = owed("b", 8, properties={"preemption.policy": "disabled", "priority.offset": "100"})
    cluster.set_queues(impatient(protected, queue("default"), preemption={"enabled": False}))
    cluster.settle(node("n"), *tenants("old", 3, on="n"))
    cluster.settle(daemon_pod("agent", "n", cpu=2, preemptionPolicy="Never"), seconds=1.5)
    assert (cluster.placed()["agent"], len(evicted(cluster))) == ("n", 1)


@pytest.mark.parametrize(
    ("options", "maximum"),
    [({"cpu": 3}, 9), ({"cpu": 2}, 1), ({"nodeSelector": {"absent": "label"}}, 9)],
    ids=["the rest is of higher priority", "it is over its limit", "a rule bars it"],
)
def test_a_daemon_pod_evicts_nobody_in_vain(cluster, options, maximum):
    cluster.set_queues(impatient(queue("b"), queue("default", maximum={"vcore": maximum})))
    cluster.settle(node("n"), *tenants("old", 2, on="n"), tenant("old-high", on="n", cpu=2, priority=1))
    cluster.settle(daemon_pod("agent", "n", **options), seconds=20)
    assert evicted(cluster) == []


def test_a_small_victim_does_not_use_up_the_surplus_that_a_large_one_needs(cluster):
    cluster.set_queues(impatient(owed("a", 4), owed("b", 2)))
    cluster.settle(node("n"), node("m", cpu=1), tenant("old-first", on="m"), tenant("old-large", on="n", cpu=3))
    cluster.settle(tenant("old-small", on="n"))
    cluster.settle(tenant("new", "root.a", cpu=3))
    assert set(cluster.placed()) == {"old-first", "old-small", "new"}


def test_a_gang_that_takes_kept_room_too_still_spares_the_needless(cluster):
    cluster.set_queues(impatient())
    cluster.settle(node("n"), tenant("large", on="n", cpu=2))
    cluster.settle(tenant("small", on="n"), *gang("coscheduling", "waiting", 2, "root.b"))
    cluster.settle(*gang("coscheduling", "owed", 3, "root.a"), seconds=10)
    assert (evicted(cluster), running(cluster)) == (["large"], {"old": 1, "small": 1, "owed": 3})


def test_a_plan_that_is_dropped_does_not_make_its_victims_gang_replace_them(cluster):
    cluster.set_queues(impatient(owed("a", 8), owed("b", 0)))
    cluster.settle(node("n", cpu=3), driver(annotations=identity("root.b")))
    made = {each.uid for each in cluster.placeholders()}
    cluster.requests.clear()
    cluster.settle(*gang("coscheduling", "gang", 4, "root.a"), seconds=20)
    assert ({each.uid for each in cluster.placeholders()}, deleted(cluster), len(made)) == (made, [], 2)
