"""A gang that waits alone starts exactly if brute force can place it, whatever the nodes and pods are called."""

from dataclasses import replace

from tests.device_manifests import claim_spec, wanted
from tests.manifests import pod
from tests.simulation.simulation import Simulation


def furnished(workload, rename=str):
    simulation = Simulation()
    simulation.audits_every_step = False
    simulation.claim_controller.templates = {f"gpus-{count}": claim_spec(wanted(count=count)) for count in (1, 2)}
    simulation.configure({"queues.yaml": workload.queue_document()})
    simulation.create(*workload.node_manifests(rename))
    return simulation


def check_starts_under_other_names(scene, gang, chance):
    """In a second cluster, with a few of the pods that run now. Returns whether it started."""
    workload, share = scene.workload, chance.choice([0, 0.3])
    names = dict(zip(workload.nodes, chance.sample("uvwxyz", len(workload.nodes)), strict=True))
    staying = [each._replace(job=None) for each in scene.residents if chance.random() < share]
    staying = [each for each in staying if each.job is None and len(each.pod.request.named()) == 3]  # Without GPUs.
    twin = furnished(workload, names.get)
    for number, (resident, _, _) in enumerate(staying):
        twin.create(pod(f"old{number}", f"{resident.request.cpu}m", nodeName=names[resident.node], schedulerName="x"))
    renamed = replace(gang, name="twin", sizes=chance.sample(gang.sizes, len(gang.sizes)))
    twin.create(*renamed.manifests(claims_devices=workload.claims_devices))
    twin.restart()
    twin.run(5)
    could, did = scene.fits(gang, staying), "twin-0" in twin.placed()
    assert could == did, f"{gang} {'does not start' if could else 'starts'} with nodes {names}, against brute force"
    return did
