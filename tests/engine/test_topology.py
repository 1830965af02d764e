"""A job stays within the part of the network that it asks for, in every dialect."""

import json

import pytest

from moorage.engine.events import Outcome
from moorage.model.kinds import NODE, POD_GROUPS
from moorage.model.pod_groups import Dialect
from tests.device_manifests import claim_spec, device_class, gpus, wanted
from tests.engine.observing import evicted, explain, reasons, running
from tests.engine.staging import impatient, tenant
from tests.gang_manifests import (
    gang_annotations,
    group_pods,
    native_group,
    native_pods,
    owned,
    pod_group,
    subgroup_pods,
    subgroup_policy,
    task_group,
)
from tests.manifests import HOSTNAME, node, pod
from tests.queue_files import queue
from tests.simulation.network import binding
from tests.topology_manifests import BLOCK, GPU, RACK, hyper_node, kueue, racks, topology

IN_ONE_RACK, WHOLE_NODE = kueue(required=RACK), {GPU: 8}
INDEX = "batch.kubernetes.io/job-completion-index"


@pytest.fixture(autouse=True)
def _network(cluster):
    cluster.create(topology())


def members(count, annotations=IN_ONE_RACK, name="job", queue_name="", requests=WHOLE_NODE, **options):
    return group_pods(name, count, queue_name, annotations=annotations, requests=requests, **options)


def job(count, annotations=IN_ONE_RACK, name="job", **options):
    return [pod_group(name, count), *members(count, annotations, name, **options)]


def ranked(objects):
    for index, each in enumerate(objects[1:]):
        each["metadata"]["labels"][INDEX] = str(index)
    return objects


def foreign(*nodes, count=8):
    return [pod(f"busy-{on}", requests={GPU: count}, nodeName=on, schedulerName="another") for on in nodes]


def racks_of(cluster, prefix="job"):
    """In the order of the pods' names."""
    return "".join(on[0] for name, on in sorted(cluster.placed().items()) if name.startswith(prefix))


def volcano_job(**network):
    return [pod_group("job", 3, volcano=True, networkTopology=network), *members(3, {}, volcano=True)]


def task_group_job():
    group = task_group("workers", 3, requests=WHOLE_NODE, annotations=IN_ONE_RACK)
    marks = gang_annotations("workers", group) | IN_ONE_RACK
    return [pod(f"job-{number}", app="job", requests=WHOLE_NODE, annotations=marks) for number in range(3)]


REQUIRING = {
    "Kueue": lambda: job(3),
    "KAI": lambda: job(3, {"kai.scheduler/topology": "default", "kai.scheduler/topology-required-placement": RACK}),
    "Volcano": lambda: volcano_job(highestTierAllowed=1),
    "Volcano by name": lambda: volcano_job(highestTierName=RACK),
    "Volcano's annotation": lambda: job(3, {"volcano.sh/network-topology-highest-tier": "1"}),
    "Kubernetes": lambda: [
        native_group("job", 3, schedulingConstraints={"topology": [{"key": RACK}]}),
        *native_pods("job", 3, requests=WHOLE_NODE),
    ],
    "task groups": task_group_job,
}


@pytest.mark.parametrize("dialect", REQUIRING)
@pytest.mark.parametrize("order", [1, -1], ids=["group first", "pods first"])
def test_a_required_rack_is_awaited_and_then_taken(cluster, dialect, order):
    cluster.settle(*racks(a=2, m=3, z=2), *foreign("m0"))
    for each in REQUIRING[dialect]()[::order]:
        cluster.settle(each, seconds=0.1)
    cluster.settle()
    assert racks_of(cluster) + racks_of(cluster, "tg-") == ""
    cluster.finish("busy-m0")
    cluster.settle()
    assert racks_of(cluster) == "mmm"


def test_the_wait_is_explained_in_gpus(cluster):
    cluster.settle(*racks(a=1, m=1), *foreign("a0", "m0", count=2), *job(4, requests={GPU: 2}))
    words = f"It needs 8 GPUs together. 12 GPUs are free, but no {RACK} has more than 6."
    assert words in cluster.pod("job-0").condition.message
    assert words in str(explain(cluster, "job-0"))


def test_racks_of_one_name_in_two_blocks_are_two_racks(cluster):
    namesake = node("x0", resources=WHOLE_NODE, labels={BLOCK: "other", RACK: "a"})
    cluster.settle(*racks(a=1), namesake, *job(2))
    assert reasons(cluster, members(2)) == {"Unschedulable": 2}


def test_a_level_that_no_node_has_is_named(cluster):
    cluster.settle(*racks(a=2), *job(2, kueue(required="example.com/rakc")))
    assert "2 in no example.com/rakc" in cluster.pod("job-0").condition.message


@pytest.mark.parametrize(
    "annotations",
    [
        kueue(slice_required=RACK),
        kueue(slice_required=RACK, slice_size="-1"),
        kueue(slice_required_topology_constraints="["),
        kueue(slice_required_topology_constraints=json.dumps([{"topology": RACK, "size": n} for n in (3, 2)])),
        {"volcano.sh/network-topology-highest-tier": "rack"},
    ],
)
def test_a_request_that_makes_no_sense_is_named(cluster, annotations):
    cluster.settle(*racks(a=2), *job(2, annotations))
    assert reasons(cluster, members(2)) == {"SchedulingSkipped": 2}
    assert next(iter(annotations)).rpartition("-required-")[0] in cluster.pod("job-0").condition.message


def test_a_topology_that_kueue_has_assigned_is_left_alone(cluster):
    cluster.settle(*racks(a=1, m=1), *job(2, IN_ONE_RACK | {"kueue.x-k8s.io/workload": "job-1a2b"}))
    assert racks_of(cluster) == "am"


def test_a_preferred_rack_widens_to_the_block_that_needs_fewest_racks_and_then_to_any_node(cluster):
    cluster.settle(*racks("tight", a=1, b=1, c=2), *racks("roomy", m=3, n=3), *job(4, kueue(preferred=RACK)))
    assert set(racks_of(cluster)) == {"m", "n"}
    cluster.settle(node("unlabelled", resources=WHOLE_NODE), *job(7, kueue(preferred=RACK), "rest"))
    assert running(cluster) == {"job": 4, "rest": 7}


@pytest.mark.parametrize(
    ("block", "rack", "setting"),
    [
        ("cloud.google.com/gce-topology-block", "cloud.google.com/gce-topology-subblock", ""),
        ("topology.k8s.aws/network-node-layer-2", "topology.k8s.aws/network-node-layer-3", ""),
        ("hall", "row", "hall, row"),
    ],
)
def test_the_wider_levels_come_from_the_setting_or_a_clouds_labels(cluster, block, rack, setting):
    cluster.configure({"moorage.topology.levels": setting})
    places = {"a": "11", "b": "22", "c": "13", "d": "34"}
    nodes = [node(name, resources=WHOLE_NODE, labels={block: at[0], rack: at[1]}) for name, at in places.items()]
    cluster.settle(*nodes, *job(2, kueue(preferred=rack)))
    assert racks_of(cluster) == "ac"


def test_hyper_nodes_give_the_tiers_and_a_new_one_wakes_the_gang(cluster):
    nodes = [node(name, resources=WHOLE_NODE, labels={"leaf": name[0]}) for name in ("a0", "b0", "m0", "m1", "z0")]
    leaves = (
        hyper_node("a", 1, "a0"),
        hyper_node("m", 1, {"regexMatch": {"pattern": "^m"}}, {"regexMatch": {"pattern": "("}}),
        hyper_node("z", 1, {"labelMatch": {"matchLabels": {"leaf": "z"}}}),
    )
    cluster.settle(*nodes, *leaves, *volcano_job(highestTierAllowed=2))
    assert racks_of(cluster) == ""
    cluster.settle(hyper_node("spine", 2, "m", "z"))
    assert racks_of(cluster) == "mmz"


def test_a_request_that_is_taken_off_the_pod_group_binds_no_more(cluster):
    cluster.settle(*racks(a=2, m=1), *volcano_job(highestTierAllowed=1))
    cluster.server.patch(POD_GROUPS[Dialect.VOLCANO], "default/job", {"spec": {"networkTopology": None}})
    cluster.settle()
    assert running(cluster) == {"job": 3}


def test_subgroups_get_a_rack_each_within_the_block_of_their_group(cluster):
    policy = subgroup_policy("worker", 2, 2, networkTopology={"highestTierAllowed": 1})
    group = pod_group("job", 4, volcano=True, networkTopology={"highestTierAllowed": 2}, subGroupPolicy=[policy])
    pods = [each for index in range(2) for each in subgroup_pods("job", index, 2, requests=WHOLE_NODE)]
    cluster.settle(*racks("odd", a=3, b=1), *racks("even", m=2, n=3), group, *pods)
    assert racks_of(cluster) in ("mmnn", "nnmm")


def test_unlike_members_share_the_tightest_rack_that_holds_them_all(cluster):
    chief = members(1, requests={GPU: 4}, role="chief", annotations=kueue(required=RACK, group_name="all"))
    workers = members(2, role="worker", annotations=kueue(required=RACK, group_name="all"))
    cluster.settle(*racks(a=2, m=3, z=4), pod_group("job", 3), *chief, *workers)
    assert racks_of(cluster) == "mmm"


@pytest.mark.parametrize("request_", [{"required": RACK}, {"preferred": RACK}], ids=str)
def test_unlike_members_wait_in_a_cluster_without_nodes(cluster, request_):
    cluster.set_queues(impatient(queue("default", guaranteed={GPU: 64}, properties={"moorage.backfill": "arrival"})))
    annotations = kueue(**request_, group_name="all")
    chief = members(1, annotations, requests={GPU: 4}, role="chief")
    cluster.settle(pod_group("job", 3), *chief, *members(2, annotations, role="worker"), seconds=90)
    assert not explain(cluster, "job-chief-0").can_start
    cluster.settle(*racks(m=3))
    assert racks_of(cluster) == "mmm"


def test_each_template_is_a_pod_set_of_its_own(cluster):
    cluster.settle(*racks(a=2, m=3), pod_group("job", 5), *members(2, role="critic"), *members(3, role="actor"))
    assert racks_of(cluster) == "mmmaa"


@pytest.mark.parametrize("has_ranks", [True, False])
def test_slices_stay_whole_and_a_replaced_member_completes_its_own(cluster, has_ranks):
    objects = job(6, kueue(required=BLOCK, slice_required=RACK, slice_size=2))
    cluster.settle(*racks(a=3, m=3, z=3), *(ranked(objects) if has_ranks else objects))
    assert racks_of(cluster) == "aammzz"
    cluster.server.patch(NODE, cluster.placed()["job-3"], {"spec": {"unschedulable": True}})
    cluster.delete("job-3")
    cluster.restart()
    cluster.settle(objects[4])
    assert racks_of(cluster) == "aammzz"


def test_neighbouring_ranks_share_a_node(cluster):
    objects = ranked(job(12, requests={GPU: 2}))
    cluster.settle(*racks(a=3), *objects)
    assert [cluster.placed()[f"job-{index}"] for index in range(12)] == [f"a{index // 4}" for index in range(12)]


def test_an_elastic_gang_takes_a_rack_that_holds_its_spares_too(cluster):
    cluster.settle(*racks(a=2, m=4, z=5), pod_group("job", 2), *members(4))
    assert racks_of(cluster) == "mmmm"


def test_the_pods_of_a_job_without_a_gang_follow_the_first_into_the_roomiest_rack(cluster):
    cluster.settle(*racks(a=1, m=3, z=2))
    for number in range(4):
        cluster.settle(owned(pod(f"job-{number}", requests=WHOLE_NODE, annotations=IN_ONE_RACK)))
    assert racks_of(cluster) == "mmm"
    assert f"outside the {RACK} of the other pods of its job" in cluster.pod("job-3").condition.message


def test_a_half_bound_gang_is_completed_where_it_began(cluster):
    begun = members(1, nodeName="m0")
    cluster.settle(*racks(a=2, m=4, z=3), pod_group("job", 3), *begun, *members(3)[1:])
    assert racks_of(cluster) == "mmm"


def test_a_gang_leaves_a_rack_where_its_bindings_fail(cluster):
    for name in "a0", "a1":
        cluster.inject(binding(node=name), answer=Outcome.REFUSED)
    cluster.settle(*racks(a=2, m=3), *job(2), seconds=120)
    assert racks_of(cluster) == "mm"


def test_gpus_that_are_claimed_count_too(cluster):
    slices = [gpus(name, count) for name, count in {"a0": 3, "a1": 3, "m0": 4, "m1": 2}.items()]
    claims = [{"name": "own", "resourceClaimTemplateName": "gpus"}]
    cluster.claim_controller.templates["gpus"] = claim_spec(wanted(count=2))
    cluster.settle(*racks(gpus=0, a=2, m=2), device_class(), *slices, *job(3, requests={}, resourceClaims=claims))
    assert racks_of(cluster) == "mmm"


def test_room_is_kept_in_the_rack_that_is_nearest_to_free_and_the_others_stay_open(cluster):
    busy = foreign("a0", "a1", "m0", "z0", "z1", "z2")
    cluster.settle(*racks(a=3, m=3, z=3), *busy, *job(3))
    cluster.settle(*(tenant(f"later{number}", "", requests=WHOLE_NODE) for number in range(3)))
    assert racks_of(cluster, "later") == "a"
    cluster.finish("busy-m0")
    cluster.settle()
    assert racks_of(cluster) == "mmm"


def test_kept_room_in_a_rack_is_lent_to_a_job_that_ends_in_time(cluster):
    limited = tenant("old", "", on="a0", requests=WHOLE_NODE, activeDeadlineSeconds=600)
    cluster.settle(*racks(a=2), limited, *job(2))
    cluster.settle(
        *(tenant(name, "", requests=WHOLE_NODE, activeDeadlineSeconds=s) for name, s in (("long", 900), ("short", 60)))
    )
    assert running(cluster) == {"old": 1, "short": 1}


def hogs(*nodes):
    return [tenant(f"hog{on}", on=on, requests=WHOLE_NODE) for on in nodes]


@pytest.mark.parametrize(
    ("annotations", "victims"),
    [(IN_ONE_RACK, ["hogm0", "hogm1"]), (kueue(slice_required=RACK, slice_size=3), ["hogm0", "hogm1"])],
)
def test_preemption_frees_the_rack_with_the_fewest_victims(cluster, annotations, victims):
    cluster.set_queues(impatient(queue("a", guaranteed={GPU: 24}), queue("b")))
    cluster.settle(*racks(a=3, m=3, z=3), *foreign("z0"), *hogs("m0", "m1"))
    cluster.settle(*hogs("a0", "a1", "a2", "z1"))
    cluster.settle(*job(3, annotations, queue_name="root.a"), seconds=10)
    assert (racks_of(cluster), sorted(evicted(cluster))) == ("mmm", victims)


def test_preemption_tries_another_rack_if_the_cheapest_will_not_do(cluster):
    cluster.set_queues(impatient(queue("a", guaranteed={GPU: 16}), queue("b")))
    port = {
        "containers": [
            {"name": "main", "ports": [{"hostPort": 80}], "resources": {"limits": WHOLE_NODE, "requests": WHOLE_NODE}}
        ]
    }
    server = pod(
        "server", nodeName="a0", schedulerName="another", containers=[{"name": "main", "ports": [{"hostPort": 80}]}]
    )
    cluster.settle(*racks(a=2, m=2), server, *hogs("a0", "m0", "m1"))
    cluster.settle(*job(2, queue_name="root.a", **port), seconds=10)
    assert (racks_of(cluster), sorted(evicted(cluster))) == ("mm", ["hogm0", "hogm1"])


def test_nobody_is_preempted_if_no_rack_can_be_freed(cluster):
    cluster.set_queues(impatient(queue("a", guaranteed={GPU: 16}), queue("b")))
    cluster.settle(*racks(a=2, m=2), *foreign("a0", "m0"), *hogs("a1", "m1"))
    cluster.settle(*job(2, queue_name="root.a"), seconds=10)
    assert evicted(cluster) == []
    assert f"no {RACK} would have room" in str(explain(cluster, "job-0"))


def test_a_required_node_needs_no_topology_object(cluster):
    cluster.settle(
        node("a", resources={GPU: 2}),
        node("m", resources={GPU: 4}),
        *job(3, kueue(required=HOSTNAME), requests={GPU: 1}),
    )
    assert racks_of(cluster) == "mmm"
