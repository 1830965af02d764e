"""The gang search agrees with brute force, on whatever cluster the storm has made."""

from msgspec.structs import replace

from moorage.engine.core.job import Job
from moorage.engine.placement.job_search import place_job
from moorage.engine.placement.reservation import Access
from moorage.model.kinds import KINDS, NAMESPACE, NODE
from tests import reference
from tests.device_manifests import DEVICES
from tests.reference_gangs import SMALL_GANG, can_start
from tests.reference_topology import is_split

ROUNDS = 3


def check_small_gangs(simulation, chance):
    """A waiting gang seldom fits, so each is also tried without some of the pods that hold nodes."""
    engine = simulation.engine
    holders = [info for info in engine.pods.values() if info.node]
    for gang in [each for each in engine.gangs if each.is_contending and each.lacking()]:
        job = Job(gang.lacking()[0], gang)
        pods = [info.pod for info in job.candidates]
        if not len(pods) == gang.missing == len(job.members) <= SMALL_GANG or any(map(_has_claims, pods)):
            continue
        for _ in range(ROUNDS):
            staying = [info for info in holders if chance.random() < 0.4]
            if any(is_split(_facts(engine, staying), pod) for pod in pods):
                continue
            could = can_start(_facts(engine, staying), pods, lambda placed, pods=pods: len(placed) == len(pods))
            found = _finds_fit(engine, job, [info for info in holders if info not in staying])
            assert found == could, f"brute force says {could} of {gang.title} beside {staying}, and the search {found}"
            simulation.feats["gang search judged"] += 1


def _finds_fit(engine, job, without):
    def find(info, within):
        return engine.finder.find_node(info, Access.UNRESTRICTED, within)

    with engine.ledger.what_if() as statement:
        for info in without:
            statement.remove(info)
        return not place_job(engine.finder, job, find).short


def _facts(engine, holders):
    """As the engine has them, since its watches may lag."""
    nodes = {name: host.node for name, host in engine.cluster.table.hosts.items() if host.node}
    objects = {kind: {} for kind in KINDS.values()} | {NODE: nodes, NAMESPACE: engine.applications.namespaces}
    return reference.Facts(objects, [replace(info.pod, node=info.node) for info in holders])


def _has_claims(pod):
    return pod.constraints.claims or pod.constraints.device_claims or pod.request[DEVICES]
