"""Affinity, spread and preferences count the pods that are only placed, and wake the pods that they stopped."""

from collections import Counter

import pytest

from moorage.model.kinds import NAMESPACE, NODE
from tests.manifests import HOSTNAME, PREFERRED, REQUIRED, ZONE, namespace, node, pod

WEB = {"role": "web"}


def term(key=HOSTNAME, **more):
    return {"topologyKey": key, "labelSelector": {"matchLabels": WEB}, **more}


def avoiding(**how):
    return {"podAntiAffinity": {REQUIRED: [term(**how)]}}


def seeking(**how):
    return {"podAffinity": {REQUIRED: [term(**how)]}}


def spread(when="DoNotSchedule"):
    return [term(ZONE, maxSkew=1, whenUnsatisfiable=when)]


def wish(key, value, weight=50):
    preference = {"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]}
    return {"nodeAffinity": {PREFERRED: [{"weight": weight, "preference": preference}]}}


def settle(cluster, *objects):
    cluster.settle(*objects, seconds=1)
    return cluster.placed()


def test_a_burst_of_pods_that_avoid_each_other_gets_a_node_each(cluster):
    pods = (pod(f"p{i}", labels=WEB, affinity=avoiding()) for i in range(3))
    assert settle(cluster, node("a", cpu=64), node("b"), *pods) == {"p0": "a", "p1": "b"}
    assert "2 with a pod matching role=web in their kubernetes.io/hostname" in cluster.pod("p2").condition.message
    cluster.change_pod("p1", {"metadata": {"labels": {"role": "retired"}}})
    cluster.finish("p0")
    assert settle(cluster) == {"p1": "b", "p2": "a"}


def test_a_selector_that_appears_later_tells_apart_pods_that_were_of_one_signature(cluster):
    settle(cluster, pod("a-web", labels=WEB), pod("b-db", labels={"role": "db"}))
    loner = pod("loner", schedulerName="other", nodeName="n", affinity=avoiding())
    assert list(settle(cluster, loner, node("n"))) == ["b-db", "loner"]


def test_labels_that_no_selector_matches_do_not_split_a_signature(cluster):
    settle(cluster, *(pod(f"p{i}", labels=WEB | {"executor": str(i)}, affinity=avoiding()) for i in range(20)))
    assert len(cluster.engine.pending.pools) == 1


def test_a_pod_joins_a_companion_whose_namespace_comes_to_match(cluster):
    seeker = pod("seeker", affinity=seeking(namespaceSelector={"matchLabels": {"tier": "front"}}))
    web = pod("web", namespace="shop", labels=WEB, nodeName="b")
    assert settle(cluster, namespace("default"), namespace("shop"), node("a", cpu=64), node("b"), web, seeker) == {
        "web": "b"
    }
    cluster.server.patch(NAMESPACE, "shop", {"metadata": {"labels": {"tier": "front"}}})
    assert settle(cluster)["seeker"] == "b"


def test_a_purely_negative_namespace_selector_is_read_as_kube_scheduler_reads_it(cluster):
    but_shop = avoiding(namespaceSelector={"matchExpressions": [{"key": "shop", "operator": "DoesNotExist"}]})
    settle(cluster, namespace("default"), namespace("shop", labels={"shop": ""}), node("n"))
    assert settle(cluster, pod("resident", affinity=but_shop))
    assert "web" in settle(cluster, pod("web", namespace="shop", labels=WEB))
    assert "newcomer" not in settle(cluster, pod("newcomer", affinity=but_shop))


def test_pods_that_seek_each_other_stay_in_the_zone_of_the_first(cluster):
    nodes = (node(f"{zone}{i}", cpu=1, labels={ZONE: zone}) for zone in "ab" for i in range(2))
    placed = settle(cluster, *nodes, *(pod(f"p{i}", labels=WEB, affinity=seeking(key=ZONE)) for i in range(4)))
    assert list(placed.values()) == ["a0", "a1"]


def test_a_full_zone_holds_the_others_back_until_it_is_gone(cluster):
    nodes = node("a", cpu=64, labels={ZONE: "a"}), node("b", cpu=1, labels={ZONE: "b"})
    placed = settle(cluster, *nodes, *(pod(f"p{i}", labels=WEB, topologySpreadConstraints=spread()) for i in range(6)))
    assert Counter(placed.values()) == {"a": 2, "b": 1}
    cluster.server.delete(NODE, "b")
    assert len(settle(cluster)) == 6


def test_a_preferred_node_is_filled_first_and_never_insisted_on(cluster):
    nodes = node("empty", cpu=64), node("liked", cpu=2, labels={"disk": "ssd"})
    placed = settle(cluster, *nodes, *(pod(f"p{i}", affinity=wish("disk", "ssd")) for i in range(3)))
    assert list(placed.values()) == ["liked", "liked", "empty"]


@pytest.mark.parametrize(
    ("resident", "newcomer", "expected"),
    [
        ({"labels": WEB}, {"affinity": {"podAffinity": {PREFERRED: [{"podAffinityTerm": term()}]}}}, "busy"),
        ({"affinity": {"podAffinity": {PREFERRED: [{"podAffinityTerm": term()}]}}}, {"labels": WEB}, "busy"),
        ({}, {"labels": WEB}, "empty"),
    ],
    ids=["its own wish", "the resident's wish", "no wish"],
)
def test_preferred_pod_affinity_works_both_ways(cluster, resident, newcomer, expected):
    settle(cluster, node("busy"), node("empty"), pod("resident", nodeName="busy", **resident))
    assert settle(cluster, pod("p", **newcomer))["p"] == expected


@pytest.mark.parametrize(
    "how",
    [
        {"affinity": {"podAntiAffinity": {PREFERRED: [{"podAffinityTerm": term(ZONE)}]}}},
        {"topologySpreadConstraints": spread("ScheduleAnyway")},
    ],
    ids=["anti-affinity", "spread"],
)
def test_soft_rules_even_out_the_zones_while_they_can(cluster, how):
    nodes = node("a", cpu=640, labels={ZONE: "a"}), node("b", cpu=2, labels={ZONE: "b"})
    placed = settle(cluster, *nodes, *(pod(f"p{i}", labels=WEB, **how) for i in range(6)))
    assert "".join(placed.values()) == "ababaa"


def test_a_soft_taint_puts_its_node_last_unless_it_is_tolerated(cluster):
    taint = {"key": "spot", "effect": "PreferNoSchedule"}
    pods = pod("p0"), pod("p1", tolerations=[taint]), pod("p2"), pod("p3")
    placed = settle(cluster, node("a-spot", cpu=64, taints=[taint]), node("steady", cpu=2), *pods)
    assert list(placed.values()) == ["steady", "a-spot", "steady", "a-spot"]


def test_preferences_can_be_turned_off(cluster):
    cluster.configure({"moorage.preferences.enabled": "false"})
    nodes = node("a"), node("liked", labels={"disk": "ssd"})
    assert settle(cluster, *nodes, pod("p", affinity=wish("disk", "ssd"))) == {"p": "a"}
