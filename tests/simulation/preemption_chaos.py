"""What happens in the seeds where queues compete for a full cluster."""

from moorage.model.kinds import BUDGET, POD
from tests import manifests
from tests.gang_manifests import ALLOW_PREEMPTION, disruption_budget, priority_class
from tests.simulation import objects, queue_documents
from tests.simulation.network import deletion, preemption_mark
from tests.simulation.pod_controllers import LINGER, Replacer

_QUEUES = [*queue_documents.LEAVES, ""]


def furnish(chaos):
    chance, simulation = chaos.chance, chaos.simulation
    chaos.queue_document = queue_documents.contested_document
    simulation.kubelet.stop_s = lambda: chance.choice([0.01, 0.5, 0.5, 5, 25 if chaos.stormy else 1])
    simulation.create(priority_class("precious", 0, {ALLOW_PREEMPTION: "false"}))
    if chance.random() < 0.5:
        Replacer(simulation, waits=chance.random() < 0.5)
    chaos.reload_queues()
    for _ in range(chance.choice([0, 3, 5])):  # Those who come first take more than is theirs.
        add_replicas(chaos, [chance.choice(_QUEUES), ""])


def add_replicas(chaos, queues=_QUEUES):
    """Several pods of one queue, so that it soon has more than its share."""
    chance = chaos.chance
    annotations = queue_documents.submitter(chance, queues)
    annotations |= {ALLOW_PREEMPTION: "false"} if chance.random() < 0.15 else {}
    annotations |= {LINGER: "true"} if chance.random() < 0.08 else {}
    options = {
        "app": f"set{chance.randrange(8)}",
        "cpu": chance.choice([1, 1, 2, 3]),
        "labels": {"role": chance.choice(objects.ROLES)},
        "tolerations": [objects.TAINT],
        "priority": chance.choice([0, 0, 0, 0, -2, 5]),
        "priorityClassName": "precious" if chance.random() < 0.1 else None,
        "preemptionPolicy": "Never" if chance.random() < 0.1 else None,
        "terminationGracePeriodSeconds": chance.choice([0, 5, 30]),
        "requests": {objects.GPU: 1} if chance.random() < 0.1 else {},
    }
    for number in chance.sample(range(30), chance.randint(1, 4)):
        chaos.replace(POD, manifests.pod(f"r{number}", annotations=annotations, **options))


def replace_budget(chaos):
    role = chaos.chance.choice(objects.ROLES)
    chaos.replace(BUDGET, disruption_budget(role, {"role": role}, chaos.chance.randint(0, 1)))


def spoil_evictions(chaos):
    chaos.spoil(chaos.chance.choice([deletion(), preemption_mark]))


HAPPENINGS = {add_replicas: 10, replace_budget: 1, spoil_evictions: 2}
