"""The gang search finds a fit that exists, whatever things are called, and gives up within its bound."""

from random import Random

import pytest

from moorage.engine.core.job import Job
from moorage.engine.placement.effort import STEPS_MAX
from moorage.engine.placement.job_search import place_job
from moorage.engine.placement.reservation import Access
from moorage.fit.rule import Filter
from moorage.model.kinds import POD, POD_GROUPS
from moorage.model.pod_groups import Dialect
from tests import reference
from tests.engine.observing import running
from tests.engine.staging import DIALECTS, gang
from tests.gang_manifests import gang_annotations, group_pods, pod_group, task_group
from tests.manifests import REQUIRED, claim, local_volume, node, pod, storage_class
from tests.queue_files import document, queue
from tests.reference_gangs import can_start, missing_members
from tests.simulation.simulation import Simulation
from tests.small_gangs import RACK, small_case


def beside(**labels):
    return {"affinity": {"podAffinity": {REQUIRED: [{"topologyKey": RACK, "labelSelector": {"matchLabels": labels}}]}}}


def racks(*sizes):
    return [
        node(f"r{rack:02}-{n}", labels={RACK: f"r{rack:02}"}) for rack, size in enumerate(sizes) for n in range(size)
    ]


def racks_used(cluster):
    return {name.partition("-")[0] for name in cluster.placed().values()}


def unlike(*sizes):
    """A PodGroup with so many members of so many cores."""
    pods = [pod for count, cpu in sizes for pod in group_pods("job", count, role=f"of{cpu}", cpu=cpu)]
    return [pod_group("job", len(pods)), *pods]


def brute_force_starts(cluster, nodes_for=reference.feasible_nodes):
    group = cluster.get(POD_GROUPS[Dialect.VOLCANO], "default/job")
    members = [each for each in cluster.server.views(POD) if each.group]
    return can_start(cluster.facts(), members, lambda placed: not missing_members(group, placed, 0), nodes_for)


def starts(setting, objects):
    """Whether brute force can place the gang, and whether the scheduler does."""
    cluster = Simulation()
    cluster.create(*setting, *objects)
    could = brute_force_starts(cluster)
    cluster.restart()
    cluster.run(0.5)
    return could, bool(running(cluster)["job"])


def held_by_quota(*objects):
    """The cluster, and a job in it that stays in line however often a test searches for it."""
    cluster = Simulation()
    cluster.checking = False
    cluster.set_queues(document(queue("default", maximum={"pods": 1})))
    cluster.create(*objects)
    cluster.restart()
    cluster.run(0.5)
    [waiting] = cluster.engine.gangs
    return cluster, Job(waiting.lacking()[0], waiting)


@pytest.mark.parametrize("first_seed", range(0, 300, 100))
def test_a_small_gang_starts_exactly_if_brute_force_can_place_it_whatever_things_are_called(first_seed):
    outcomes = set()
    for seed in range(first_seed, first_seed + 100):
        for naming in range(2):
            could, did = starts(*small_case(Random(seed), Random(f"{seed} {naming}")))
            assert could == did, f"seed {seed}, naming {naming}"
            outcomes.add(did)
    assert outcomes == {True, False}


def test_the_search_is_exact_where_room_is_kept_from_some_members():
    outcomes = set()
    for seed in range(150):
        chance = Random(seed)
        setting, objects = small_case(chance, chance)
        cluster, job = held_by_quota(*setting, *objects)
        engine = cluster.engine
        barred = {role: chance.choice(engine.cluster.table.nodes).name for role in "abc"}

        def find(info, within, engine=engine, barred=barred):
            open_nodes = ~engine.cluster.table.mask_of([barred[info.membership.role]])
            return engine.finder.find_node(info, Access.UNRESTRICTED, [Filter.fixed("kept", open_nodes), *within])

        def nodes_for(facts, member, barred=barred):
            return [each for each in reference.feasible_nodes(facts, member) if each.name != barred[member.group.role]]

        fits = not place_job(engine.finder, job, find).short
        assert fits == brute_force_starts(cluster, nodes_for), f"seed {seed}"
        outcomes.add(fits)
    assert outcomes == {True, False}


def test_the_larger_member_gets_the_roomier_node_although_both_nodes_are_the_same_size(cluster):
    busy = pod("old-0", cpu=2, nodeName="roomy"), pod("old-1", cpu=6, nodeName="tight")
    members = *group_pods("job", 1, role="chief", cpu=9), *group_pods("job", 1, role="worker", cpu=13)
    cluster.settle(node("roomy", cpu=16), node("tight", cpu=16), *busy, pod_group("job", 2), *members)
    assert (cluster.pod("job-chief-0").node, cluster.pod("job-worker-0").node) == ("tight", "roomy")


@pytest.mark.parametrize("scale", [1, 20])
def test_a_gang_that_fits_only_if_it_is_packed_starts_although_the_policy_spreads(cluster, scale):
    cluster.settle(*(node(f"n{number}", cpu=6) for number in range(2 * scale)), *unlike((2 * scale, 3), (3 * scale, 2)))
    assert running(cluster) == {"job": 5 * scale}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_gang_that_must_share_a_rack_takes_the_only_one_that_is_large_enough(cluster, dialect):
    together = {"labels": {"run": "1"}, **beside(run="1")}
    declaration = gang_annotations("workers", task_group("workers", 4, 4, **together))
    annotations = declaration if dialect == "task groups" else {}
    cluster.settle(*racks(*[3] * 40, 4), *gang(dialect, "job", 4, cpu=4, annotations=annotations, **together))
    assert (running(cluster), racks_used(cluster)) == ({"job": 4}, {"r40"})


def test_a_gang_that_no_rack_can_hold_is_refused_by_a_count_and_starts_when_one_grows(cluster):
    members = group_pods("job", 4, cpu=4, labels={"run": "1"}, **beside(run="1"))
    held, job = held_by_quota(*racks(3, 3), pod_group("job", 4), *members)
    placement = place_job(held.engine.finder, job)
    [verdict] = placement.misfits.values()
    assert (placement.choices, placement.short) == ({}, 1)
    assert f"in one {RACK}, and none has room" in verdict.refusal.message
    cluster.settle(*racks(3, 3), pod_group("job", 4), *members)
    cluster.settle(racks(3, 4)[-1])
    assert (running(cluster), racks_used(cluster)) == ({"job": 4}, {"r01"})


def test_a_head_goes_to_the_rack_where_its_workers_can_follow(cluster):
    head = group_pods("job", 1, role="head", labels={"role": "head"})
    workers = group_pods("job", 4, role="worker", cpu=3, **beside(role="head"))
    cluster.settle(*racks(*[3] * 40, 4), pod_group("job", 5), *head, *workers)
    assert (running(cluster), racks_used(cluster)) == ({"job": 5}, {"r40"})


def test_a_member_leaves_the_only_volume_that_another_can_use(cluster):
    volumes = local_volume("big", "a", "10Gi"), local_volume("small", "b", "1Gi")
    members = [group_pods("job", 2, claims=[name])[number] for number, name in enumerate(["little", "much"])]
    cluster.settle(
        node("a"),
        node("b"),
        pod("old", nodeName="b"),
        storage_class(),
        *volumes,
        claim("little"),
        claim("much", "10Gi"),
    )
    cluster.settle(pod_group("job", 2), *members)
    assert cluster.placed() == {"old": "b", "job-0": "b", "job-1": "a"}


@pytest.mark.parametrize(
    "objects",
    [
        unlike((75, 4), (76, 3)),
        [pod_group("job", 3), *group_pods("job", 2), *group_pods("job", 1, role="last", claims=["absent"])],
    ],
    ids=["too few nodes for both sizes", "a claim is missing"],
)
def test_the_usual_failures_are_proved_in_a_few_steps(objects):
    cluster, job = held_by_quota(*racks(*[3] * 50), *objects)
    placement = place_job(cluster.engine.finder, job)
    assert (placement.short > 0, placement.steps < 30) == (True, True)


def test_a_hard_packing_is_given_up_at_the_bound_and_leaves_the_nodes_as_they_were():
    """Even sizes cannot use the odd core of any node, which no count notices."""
    nodes = [node(f"n{number}", cpu=21 + 2 * number) for number in range(6)]
    cluster, job = held_by_quota(*nodes, *unlike((4, 4), (4, 6), (4, 8), (4, 10), (3, 14)))
    placement = place_job(cluster.engine.finder, job)
    assert placement.short
    assert 0.9 * STEPS_MAX < placement.steps < 1.1 * STEPS_MAX
    assert not any(host.used for host in cluster.engine.cluster.table.hosts.values())
