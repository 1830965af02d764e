"""A queue below its guarantee takes room back, within its fences, and only when that lets a pod start."""

from functools import partial

import pytest

from moorage.model.kinds import NODE
from moorage.model.resources import Resources
from moorage.queues.entitlement import Entitlement, Taken
from tests.engine.observing import evicted, explain, running
from tests.engine.staging import GPU, LINGER, gang, impatient, only_on, owed, tenant, tenants
from tests.manifests import HOSTNAME, REQUIRED, ZONE, container, daemon_pod, node, pod
from tests.queue_files import document, job, queue

FENCE = {"preemption.policy": "fence"}
DISABLED = {"preemption.policy": "disabled"}
PRIORITY_FENCE = {"priority.policy": "fence"}


def offset(amount):
    return {"priority.offset": str(amount)}


def contest(cluster, queues, preemptor="root.a", holder="root.b", count=1, holder_priority=0, **options):
    """One queue fills the only node, and then another wants in. How many pods were evicted, and how many let in?"""
    cluster.set_queues(queues)
    cluster.settle(node("n"), *tenants("old", 4, holder, "n", priority=holder_priority))
    cluster.settle(*tenants("new", count, preemptor, **options), seconds=20)
    return len(evicted(cluster)), running(cluster)["new"]


def about(role, key=HOSTNAME):
    return {REQUIRED: [{"topologyKey": key, "labelSelector": {"matchLabels": {"role": role}}}]}


@pytest.mark.parametrize(
    ("queues", "taken"),
    [
        pytest.param([owed("a", 2), queue("b")], 2, id="up to its guarantee, counting those in flight"),
        pytest.param([owed("a", 4), owed("b", 3)], 1, id="down to the victim's guarantee"),
        pytest.param([owed("a", 4), owed("b", 4)], 0, id="nothing from a queue at its guarantee"),
        pytest.param([queue("a"), queue("b")], 0, id="nothing without a guarantee"),
        pytest.param([queue("a", guaranteed={GPU: 1}), queue("b")], 0, id="nothing for a guarantee of another type"),
        pytest.param([owed("a", 4), queue("b", guaranteed={GPU: 1})], 0, id="nothing from a queue above no guarantee"),
        pytest.param(
            [owed("a", 4), queue("b", guaranteed={"vcore": 1, "memory": "384Mi"})], 3, id="only what is short counts"
        ),
        pytest.param([owed("a", 4), owed("b", 1)], 3, id="an unlisted type is not protected"),
        pytest.param([owed("a", 4, properties=FENCE), queue("b")], 0, id="a fenced leaf reaches nobody"),
        pytest.param([owed("a", 4), queue("b", properties=FENCE)], 4, id="others reach into a fence"),
        pytest.param([owed("a", 4), queue("b", properties=DISABLED)], 0, id="disabled protects a leaf"),
        pytest.param([owed("a", 4, properties=DISABLED), queue("b")], 4, id="but does not disarm it"),
        pytest.param([owed("a", 2, maximum={"vcore": 2}), queue("b")], 2, id="nothing past its maximum"),
        pytest.param([owed("a", 4, maxapplications=1), queue("b")], 4, id="one application needs one slot"),
        pytest.param(
            [owed("a", 4, limits=[{"users": ["*"], "maxresources": {"vcore": 1}}]), queue("b")],
            1,
            id="nothing past its user's limit",
        ),
    ],
)
def test_how_much_a_queue_takes_back(cluster, queues, taken):
    assert contest(cluster, impatient(*queues), count=4) == (taken, taken)


@pytest.mark.parametrize(
    ("queues", "holder", "taken"),
    [
        pytest.param([owed("p", 2, queue("a")), queue("b")], "root.b", 2, id="a parent's guarantee gives a right"),
        pytest.param([owed("p", 8, queue("a"), queue("b"))], "root.p.b", 0, id="but not against its own children"),
        pytest.param([owed("p", 8, owed("a", 2), queue("b"))], "root.p.b", 2, id="nor does it protect them"),
        pytest.param([queue("p", owed("a", 4)), owed("q", 3, queue("b"))], "root.q.b", 1, id="except from outsiders"),
        pytest.param([queue("p", owed("a", 4)), owed("pq", 3, queue("b"))], "root.pq.b", 1, id="whatever the names"),
        pytest.param([queue("p", owed("a", 4), properties=FENCE), queue("b")], "root.b", 0, id="not past a fence"),
        pytest.param([queue("p", owed("a", 4), queue("b"), properties=FENCE)], "root.p.b", 4, id="but within it"),
        pytest.param([queue("p", owed("a", 8))], "root.p.a", 0, id="never in its own leaf"),
    ],
)
def test_whom_a_nested_queue_reaches(cluster, queues, holder, taken):
    assert contest(cluster, impatient(*queues), "root.p.a", holder, count=4, priority=9) == (taken, taken)


@pytest.mark.parametrize(
    ("ours", "theirs", "their_priority", "taken"),
    [
        ({}, {}, 4, 1),
        ({}, {}, 5, 1),
        ({}, {}, 6, 0),
        (offset(1), {}, 6, 1),
        ({}, offset(1), 5, 0),
        ({}, offset(-1), 6, 1),
        (PRIORITY_FENCE, {}, 1, 0),
        (PRIORITY_FENCE | offset(9), {}, 9, 1),
        ({}, PRIORITY_FENCE | offset(5), 1000, 1),
        ({}, PRIORITY_FENCE | offset(6), 0, 0),
    ],
    ids=str,
)
def test_a_victim_is_of_no_higher_priority_as_seen_through_offsets_and_fences(
    cluster, ours, theirs, their_priority, taken
):
    queues = impatient(owed("a", 4, properties=ours), queue("b", properties=theirs))
    assert contest(cluster, queues, holder_priority=their_priority, priority=5) == (taken, taken)


@pytest.mark.parametrize("shared", [offset(100), offset(-100), PRIORITY_FENCE], ids=str)
@pytest.mark.parametrize(("their_priority", "taken"), [(5, 1), (6, 0)])
def test_a_common_ancestor_does_not_skew_the_priorities_of_its_children(cluster, shared, their_priority, taken):
    queues = impatient(queue("p", owed("a", 4), queue("b"), properties=shared))
    assert contest(cluster, queues, "root.p.a", "root.p.b", 1, their_priority, priority=5) == (taken, taken)


def test_a_partition_can_turn_preemption_off_and_on_again(cluster):
    assert contest(cluster, impatient(preemption={"enabled": False})) == (0, 0)
    cluster.set_queues(impatient())
    cluster.settle(seconds=20)
    assert running(cluster) == {"old": 3, "new": 1}


def test_a_pod_whose_policy_is_never_does_not_preempt_or_stop_others_from_it(cluster):
    assert contest(cluster, impatient(), preemptionPolicy="Never") == (0, 0)
    cluster.settle(tenant("willing", "root.a"), seconds=5)
    assert running(cluster) == {"old": 3, "willing": 1}


@pytest.mark.parametrize("restarts", [False, True], ids=["without a restart", "with one"])
def test_a_pod_preempts_once_it_is_thirty_seconds_old(cluster, restarts):
    assert contest(cluster, document(owed("a", 4), queue("b"))) == (0, 0)
    if restarts:
        cluster.restart()
    cluster.settle(seconds=8)
    assert evicted(cluster) == []
    cluster.settle(seconds=4)
    assert running(cluster) == {"old": 3, "new": 1}


def test_a_pod_larger_than_what_its_queue_is_still_owed_takes_nothing(cluster):
    assert contest(cluster, impatient(owed("a", 2), queue("b")), cpu=3) == (0, 0)


def test_nothing_is_taken_if_what_may_be_taken_is_not_enough(cluster):
    assert contest(cluster, impatient(owed("a", 4), owed("b", 2)), cpu=3) == (0, 0)


def test_a_victim_whose_loss_would_leave_its_queue_below_its_guarantee_is_spared(cluster):
    cluster.set_queues(impatient(owed("a", 4), owed("b", 3)))
    cluster.settle(node("n"), *tenants("old", 2, on="n", cpu=2), tenant("new", "root.a"), seconds=20)
    assert evicted(cluster) == []


def test_a_victim_may_be_larger_than_the_guarantee_that_it_makes_way_for(cluster):
    cluster.set_queues(impatient(owed("a", 1), queue("b")))
    cluster.settle(node("n"), tenant("old", on="n", cpu=4), tenant("new", "root.a"), seconds=5)
    assert running(cluster) == {"new": 1}


def test_the_children_of_a_parent_at_its_maximum_rebalance_among_themselves(cluster):
    cluster.set_queues(impatient(queue("p", owed("a", 2), queue("b"), maximum={"vcore": 4}), queue("outside")))
    cluster.settle(node("x"), node("y", cpu=16), *tenants("old", 4, "root.p.b", "x"))
    cluster.settle(*tenants("bystander", 4, "root.outside", "y"))
    cluster.settle(*tenants("new", 3, "root.p.a", **only_on("y")), seconds=20)
    assert running(cluster) == {"old": 2, "new": 2, "bystander": 4}


def test_foreign_and_daemon_pods_are_never_victims(cluster):
    cluster.set_queues(impatient(owed("a", 4), queue("default")))
    residents = pod("foreign", nodeName="n", schedulerName="default-scheduler"), daemon_pod("agent", "n", nodeName="n")
    cluster.settle(node("n", cpu=2), *residents, tenant("new", "root.a"), seconds=20)
    assert evicted(cluster) == []


def test_only_a_holder_of_the_scarce_resource_is_preempted(cluster):
    cluster.set_queues(impatient(queue("a", guaranteed={GPU: 1}), queue("b")))
    cluster.settle(node("n", cpu=16, resources={GPU: 2}), *tenants("gpu", 2, on="n", requests={GPU: 1}))
    cluster.settle(*tenants("cpu", 4, on="n"))
    cluster.settle(tenant("new", "root.a", requests={GPU: 1}), seconds=5)
    assert (evicted(cluster), running(cluster)["new"]) == (["gpu-1"], 1)


@pytest.mark.parametrize(
    "rule",
    [
        pytest.param({"nodeSelector": {ZONE: "west"}}, id="a selector"),
        pytest.param({"affinity": {"podAffinity": about("absent")}}, id="affinity to nobody"),
        pytest.param({"affinity": {"podAffinity": about("victim")}}, id="affinity to the victim"),
        pytest.param({"affinity": {"podAntiAffinity": about("fixture", ZONE)}}, id="anti-affinity to one that stays"),
        pytest.param({"claims": ["missing"]}, id="a missing claim"),
    ],
)
def test_nobody_is_evicted_from_a_node_that_a_rule_would_still_bar(cluster, rule):
    cluster.set_queues(impatient())
    fixture = pod("fixture", nodeName="other", schedulerName="default-scheduler", labels={"role": "fixture"})
    cluster.create(*(node(name, cpu=1, labels={ZONE: "east"}) for name in ("n", "other")), fixture)
    cluster.settle(tenant("old", on="n", labels={"role": "victim"}), tenant("new", "root.a", **rule), seconds=20)
    assert evicted(cluster) == []


PORT = {"containers": [container(requests={"cpu": 1}, ports=[{"containerPort": 80, "hostPort": 80}])]}
WEB, AVOIDS_WEB = {"labels": {"role": "web"}}, {"affinity": {"podAntiAffinity": about("web")}}


@pytest.mark.parametrize(
    ("theirs", "ours"), [(PORT, PORT), (WEB, AVOIDS_WEB), (AVOIDS_WEB, WEB)], ids=["a port", "our rule", "its rule"]
)
def test_the_victim_is_the_pod_that_is_in_the_way(cluster, theirs, ours):
    cluster.set_queues(impatient())
    cluster.settle(node("n"), tenant("obstacle", on="n", **theirs))
    cluster.settle(*tenants("old", 3, on="n"), tenant("new", "root.a", **ours), seconds=5)
    assert (evicted(cluster), running(cluster)["new"]) == (["obstacle"], 1)


def test_nobody_is_evicted_for_a_pod_whose_only_companion_is_terminating(cluster):
    cluster.set_queues(impatient())
    cluster.create(*(node(name, cpu=1, labels={ZONE: "east"}) for name in ("n", "other")))
    cluster.settle(tenant("old", on="n"), tenant("companion", on="other", **WEB))
    cluster.change_pod("companion", {"metadata": {"deletionTimestamp": "2027-01-15T08:00:36Z"}})
    cluster.settle(tenant("new", "root.a", affinity={"podAffinity": about("web", ZONE)}, **only_on("n")), seconds=20)
    assert evicted(cluster) == []


def test_a_plan_that_found_nothing_is_tried_again(cluster):
    cluster.set_queues(impatient())
    cluster.settle(node("n", unschedulable=True), *tenants("old", 4, on="n"), tenant("new", "root.a"), seconds=100)
    assert evicted(cluster) == []
    cluster.server.patch(NODE, "n", {"spec": {"unschedulable": False}})
    cluster.settle(seconds=17)
    assert running(cluster) == {"old": 3, "new": 1}


def test_pods_that_preemption_cannot_help_do_not_stop_one_that_it_can(cluster):
    cluster.set_queues(impatient())
    hopeless = (tenant(f"hopeless-{number}", "root.a", **only_on(f"gone{number}")) for number in range(15))
    cluster.settle(node("n"), *tenants("old", 4, on="n"), *hopeless, tenant("new", "root.a"), seconds=20)
    assert running(cluster) == {"old": 3, "new": 1}


@pytest.mark.parametrize(("ours", "theirs", "split"), [(2, 2, 2), (3, 3, 1), (1, 1, 1)])
def test_queues_whose_victims_keep_coming_back_reach_a_split_and_stay_there(cluster, ours, theirs, split):
    cluster.set_queues(impatient(owed("a", ours), owed("b", theirs)))
    cluster.settle(node("n"), *tenants("b", 4))
    cluster.settle(*tenants("a", 4, "root.a"))
    for _ in range(8):
        for name in evicted(cluster):
            if not cluster.pod(f"{name}-again"):
                cluster.create(tenant(f"{name}-again", f"root.{name[0]}"))
        cluster.settle(seconds=20)
    assert (running(cluster), len(evicted(cluster))) == ({"a": split, "b": 4 - split}, split)


def test_reservations_give_way_to_an_entitled_pod_and_to_a_daemon_pod(cluster):
    cluster.set_queues(impatient(owed("a", 4), queue("b"), queue("default")))
    cluster.settle(node("x"), node("y"), *tenants("old", 3, on="x"), *tenants("older", 3, on="y"))
    cluster.settle(*job("large", "root.b", 2, cpu=4, priority=-1))
    cluster.settle(tenant("new", "root.a", cpu=2, **only_on("x")), daemon_pod("agent", "y", cpu=2), seconds=5)
    assert running(cluster) == {"old": 2, "older": 2, "new": 1, "agent": 1}


def test_room_that_is_kept_for_a_pod_group_gives_way_to_an_entitled_pod_before_anyone_is_evicted(cluster):
    cluster.set_queues(impatient())
    cluster.settle(node("n"), *tenants("old", 2, on="n"), *gang("coscheduling", "gang", 3, "root.b"))
    cluster.settle(tenant("new", "root.a", cpu=2), seconds=5)
    assert (running(cluster), evicted(cluster)) == ({"old": 2, "new": 1}, [])


def test_a_pod_that_may_not_preempt_does_not_hold_back_its_like_that_may(cluster):
    cluster.set_queues(impatient())
    cluster.settle(node("n"), *tenants("old", 4, on="n"), tenant("new-meek", "root.a", preemptionPolicy="Never"))
    cluster.settle(tenant("new-bold", "root.a"))
    assert ("new-bold" in cluster.placed(), "new-meek" in cluster.placed()) == (True, False)


def test_a_guarantee_that_nominations_are_about_to_meet_is_not_broken_for_another_resource(cluster):
    cluster.set_queues(impatient(owed("a", 4), owed("b", 3, owed("x", 1))))
    cluster.settle(node("n"), *tenants("old", 2, "root.b.x", "n"))
    theirs, ours = next(iter(cluster.engine.pods.values())), cluster.engine.tree.root.children["a"]
    entitlement = Entitlement(ours, theirs.pod.request, 0, unbooked=theirs.pod.request)
    may_take = partial(entitlement.may_take, theirs.leaf, theirs.pod.request, ["pods"], Taken())
    assert may_take()
    theirs.payer.set_aside(Resources(cpu=1000), 1)
    assert not may_take()
    theirs.payer.set_aside(Resources(cpu=1000), -1)


@pytest.mark.parametrize("cores", [1, 2])
def test_advice_during_a_preemption_counts_the_room_that_changes_hands_once(cluster, cores):
    cluster.set_queues(impatient())
    cluster.settle(node("n", cpu=cores), tenant("old", on="n", cpu=cores, annotations=LINGER))
    cluster.settle(tenant("new", "root.a"), seconds=5)
    cluster.settle(tenant("later", cpu="500m"))
    assert (len(evicted(cluster)), running(cluster)["new"]) == (1, 0)
    assert explain(cluster, "later").advice == ("To fit n, free 500m CPU there.",)
