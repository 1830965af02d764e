"""Where the administrator asks for it, a queue that stays above its maximum is brought back under it."""

import pytest

from tests.engine.observing import evicted, rest_cores, running, status
from tests.engine.staging import GPU, LINGER, owed, tenant, tenants
from tests.gang_manifests import ALLOW_PREEMPTION, disruption_budget, group_pods, pod_group
from tests.manifests import daemon_pod, node
from tests.queue_files import document, identity, queue

ON = {"quotapreemptionenabled": True}


def limit(cluster, cores, *children, delay="10s", switches=ON, others=None, properties=None):
    maximum = ({"vcore": cores} if cores else {}) | (others or {})
    properties = ({"quota.preemption.delay": delay} if delay else {}) | (properties or {})
    cluster.set_queues(document(queue("b", *children, maximum=maximum, properties=properties), preemption=switches))


def fill(cluster, **options):
    limit(cluster, 4)
    cluster.settle(node("n", cpu=16), *tenants("old", 4, **options))


def check_evictions_after(cluster, seconds, count):
    cluster.settle(seconds=seconds - 1)
    assert evicted(cluster) == []
    cluster.settle()
    assert len(evicted(cluster)) == count


def test_the_excess_is_evicted_after_the_delay_and_told_why(cluster):
    fill(cluster, annotations=LINGER)
    limit(cluster, 2)
    check_evictions_after(cluster, 10, 2)
    cluster.settle(seconds=40)
    assert (len(evicted(cluster)), rest_cores(cluster, "root.b", "preemptingResource")) == (2, 2)
    victim = evicted(cluster)[0]
    assert "DisruptionTarget" in [each["type"] for each in status(cluster, victim)["conditions"]]
    assert any(
        "root.b" in each.note and "reempt" in each.note for each in cluster.events if each.subject.name == victim
    )


@pytest.mark.parametrize(
    ("options", "taken"),
    [
        pytest.param({"switches": {}}, 0, id="it is off by default"),
        pytest.param({"delay": None}, 0, id="it needs a delay"),
        pytest.param({"switches": ON | {"enabled": False}}, 2, id="the other switch does not matter"),
        pytest.param({"properties": {"preemption.policy": "disabled"}}, 2, id="nor does the queue's policy"),
    ],
)
def test_what_turns_it_on(cluster, options, taken):
    fill(cluster, priority=1000)
    limit(cluster, 2, **options)
    cluster.settle(seconds=60)
    assert len(evicted(cluster)) == taken


@pytest.mark.parametrize(
    ("before", "after"),
    [
        pytest.param({"cores": None}, {}, id="a first maximum"),
        pytest.param(
            {"cores": 4, "others": {"memory": "1Gi"}}, {"others": {"memory": "2Gi"}}, id="one falls as another rises"
        ),
        pytest.param({"cores": 2, "delay": None}, {}, id="a first delay"),
    ],
)
def test_any_change_that_leaves_the_queue_over_its_maximum_starts_the_delay(cluster, before, after):
    limit(cluster, **before)
    cluster.settle(node("n", cpu=16), *tenants("old", 4, on="n"), seconds=30)
    limit(cluster, 2, **after)
    check_evictions_after(cluster, 10, 2)


def test_a_pod_that_arrives_already_bound_starts_the_delay(cluster):
    fill(cluster)
    cluster.create(tenant("old-bound", on="n"))
    check_evictions_after(cluster, 10, 1)


def test_a_maximum_lowered_during_downtime_starts_the_delay_at_the_restart(cluster):
    fill(cluster)
    cluster.stop()
    limit(cluster, 2)
    cluster.restart()
    check_evictions_after(cluster, 10, 2)


@pytest.mark.parametrize(
    ("change", "left_s", "taken"),
    [
        pytest.param({"cores": 1}, 5, 3, id="lowered further"),
        pytest.param({"cores": 3}, 5, 1, id="raised too little"),
        pytest.param({"cores": 2, "delay": "30s"}, 25, 2, id="a longer delay"),
        pytest.param({"cores": 2, "delay": "7s"}, 2, 2, id="a shorter delay"),
        pytest.param({"cores": 4}, 60, 0, id="raised enough"),
        pytest.param({"cores": None}, 60, 0, id="no maximum"),
        pytest.param({"cores": 2, "delay": None}, 60, 0, id="no delay"),
    ],
)
def test_what_a_second_change_does_to_the_deadline(cluster, change, left_s, taken):
    fill(cluster)
    limit(cluster, 2)
    cluster.settle(seconds=5)
    limit(cluster, **change)
    check_evictions_after(cluster, left_s, taken)


def test_a_queue_that_gets_back_under_by_itself_has_the_whole_delay_next_time(cluster):
    fill(cluster)
    limit(cluster, 3)
    cluster.settle()
    cluster.finish("old-3")
    cluster.settle()
    limit(cluster, 2)
    check_evictions_after(cluster, 10, 1)


@pytest.mark.parametrize(
    "precious",
    [
        pytest.param([tenant("originator")], id="an originator"),
        pytest.param([tenant("old-unwilling", annotations={ALLOW_PREEMPTION: "false"})], id="a pod that opted out"),
        pytest.param([disruption_budget("b", {"a": "b"}, 0), tenant("old-guarded", labels={"a": "b"})], id="a budget"),
        pytest.param([pod_group("job", 1), *group_pods("job", 1, "root.b", app="old")], id="a gang"),
        pytest.param([daemon_pod("agent", "n", annotations=identity("root.b"))], id="a daemon pod"),
    ],
)
def test_plain_pods_go_first(cluster, precious):
    limit(cluster, 4)
    cluster.settle(node("n"), *tenants("old", 3))
    cluster.settle(*precious)
    limit(cluster, 2)
    cluster.settle(seconds=15)
    assert sorted(evicted(cluster)) == ["old-1", "old-2"]


def test_only_pods_that_hold_what_is_in_excess_are_evicted(cluster):
    limit(cluster, 8, others={GPU: 2})
    cluster.settle(node("n", cpu=8, resources={GPU: 2}), *tenants("gpu", 2, requests={GPU: 1}))
    cluster.settle(*tenants("cpu", 4))
    limit(cluster, 8, others={GPU: 1})
    cluster.settle(seconds=15)
    assert evicted(cluster) == ["gpu-1"]


def test_a_pod_larger_than_the_excess_is_not_taken(cluster):
    limit(cluster, 4)
    cluster.settle(node("n"), *tenants("old", 2, cpu=2))
    limit(cluster, 3)
    cluster.settle(seconds=60)
    assert evicted(cluster) == []


@pytest.mark.parametrize(
    ("children", "cores", "left"),
    [
        pytest.param([queue("x"), queue("y")], 6, {"x": 4, "y": 2}, id="in proportion to their use"),
        pytest.param([owed("x", 4), queue("y")], 8, {"x": 6, "y": 2}, id="above their guarantees"),
        pytest.param([queue("x"), owed("y", 4)], 8, {"x": 4, "y": 4}, id="nothing from one within its guarantee"),
    ],
)
def test_a_parents_excess_is_shared_among_its_children(cluster, children, cores, left):
    limit(cluster, 12, *children)
    cluster.settle(node("n", cpu=16), *tenants("x", 8, "root.b.x"), *tenants("y", 4, "root.b.y"))
    limit(cluster, cores, *children)
    cluster.settle(seconds=15)
    assert running(cluster) == left
