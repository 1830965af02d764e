"""On random clusters that keep changing, the incremental rules agree with the slow and obvious ones."""

from collections import Counter
from random import Random

from moorage.engine.engine import Budget
from moorage.fit.choice import Choice
from moorage.fit.find import choose
from moorage.model.kinds import CLAIM, NODE, POD, VOLUME
from tests import manifests, reference
from tests.simulation import objects
from tests.simulation.chaos import Chaos


def nodes_that_fit(cluster, pod, names):
    """Setting every other node aside makes the search take this one if it can."""
    choices = {name: choose(cluster, pod, [other for other in names if other != name]) for name in names}
    return [name for name, choice in choices.items() if isinstance(choice, Choice) and choice.node == name]


def bind_a_claim(chaos):
    claim, volume = chaos.any(CLAIM), chaos.any(VOLUME)
    zones = {manifests.ZONE: chaos.chance.choice(["a", "b", "a__b"])}
    reference_ = {"namespace": claim.namespace, "name": claim.name}
    if not (claim.volume or volume.claim_key):
        chaos.server.patch(VOLUME, volume.name, {"metadata": {"labels": zones}, "spec": {"claimRef": reference_}})


def run_a_pod(chaos):
    chaos.server.patch(POD, chaos.add_pod().key, {"spec": {"nodeName": chaos.chance.choice(objects.NODE_NAMES)}})


CHANGES = [
    *[Chaos.add_pod, run_a_pod, Chaos.change_pod] * 3,
    Chaos.delete_pod,
    Chaos.change_node,
    Chaos.replace_node,
    Chaos.delete_node,
    Chaos.relabel_namespace,
    Chaos.add_claim,
    Chaos.add_volume,
    Chaos.change_storage_limits,
    bind_a_claim,
]


def test_a_pod_fits_exactly_where_the_reference_says():
    fitting = Counter(count for seed in range(50) for count in compare(seed))
    assert min(fitting[count] for count in range(4)) > 50, "the clusters are too uniform to prove much"


def compare(seed):
    """Yields how many nodes each pod fits."""
    chaos = Chaos(seed)
    simulation = chaos.simulation
    chaos.furnish()
    simulation.scheduler.budget = Budget(placements=0)
    simulation.run(3)
    for change in Random(seed).choices(CHANGES, k=60):
        change(chaos)
        simulation.run(3)
        facts = simulation.facts()
        names = sorted(facts.objects[NODE])
        for pod in [pod for pod in facts.objects[POD].values() if not pod.node][-3:]:
            expected = sorted(node.name for node in reference.feasible_nodes(facts, pod))
            assert nodes_that_fit(simulation.engine.cluster, pod, names) == expected, f"seed {seed}: {pod}"
            yield len(expected)
