"""The backlogs that the schedulers drain. To add one, write its functions and give it a row in `WORKLOADS`."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from moorage.sandbox.room import shortages
from tests import manifests
from tests.gang_manifests import priority_class
from tests.queue_files import document, identity, queue

PODS_PER_APP = 100
TENANTS = 100
PODS_PER_TENANT_APP = 5
ZONES = 10
POOLS = 4
RESERVED = {"key": "reserved", "value": "true", "effect": "NoSchedule"}
RESIDENT = "resident"  # The label of the pods that are on their nodes before the contender starts.
RESIDENTS_PER_NODE = 4
QUARTER_CPU_M = 7750  # Four leave one CPU of a node, for the pods that measure latency.


def plain_node(index, **spec):
    labels = {manifests.ZONE: f"zone-{index % ZONES}", "pool": f"pool-{index % POOLS}"}
    return manifests.node(f"node-{index}", cpu=32, memory="256Gi", labels=labels, **spec)


def plain_pod(index, **options):
    return manifests.pod(f"pod-{index}", app=f"app-{index // PODS_PER_APP}", **options)


def nothing(*_):
    return []


@dataclass(frozen=True)
class Workload:
    summary: str
    size: int = 5000  # Nodes and pods, unless the command line says otherwise.
    node: Callable = plain_node  # From an index to a manifest.
    pod: Callable = plain_pod
    prerequisites: Callable = nothing  # From the numbers of nodes and pods to what must exist before the pods.
    residents: Callable = nothing  # From a node's index to the pods that are on it from the start.
    mistakes: Callable = nothing  # From a client, and each pod paired with its node, to sentences.
    controllers: tuple = ()
    needs_a_scheduler: bool = False  # A binder that decides nothing would not be doing the same writes.

    def populate(self, api, nodes, pods):
        api.create_all(map(self.node, range(nodes)))
        api.create_all(self.prerequisites(nodes, pods))
        api.create_all(resident for index in range(nodes) for resident in self.residents(index))
        api.create_all(map(self.pod, range(pods)))

    def victims(self, api, nodes):
        """How many residents are gone, or None if there never were any."""
        before = sum(len(self.residents(index)) for index in range(nodes))
        return before - len(api.items("Pod", labelSelector=RESIDENT)) if before else None

    def verify(self, api):
        nodes = {name_of(node): node for node in api.items("Node")}
        placed = [(pod, nodes[pod["spec"]["nodeName"]]) for pod in api.items("Pod", fieldSelector="spec.nodeName!=")]
        mistakes = [*overfilled_nodes(placed), *self.mistakes(api, placed)]
        assert not mistakes, f"{len(mistakes)} wrong placements, such as: {mistakes[0]}"


def name_of(item):
    return item["metadata"]["name"]


def overfilled_nodes(placed):
    residents = defaultdict(list)
    for pod, node in placed:
        if short := shortages(node, pod, residents[name_of(node)]):
            yield f"{name_of(node)} has too little {', '.join(short)} for {name_of(pod)}"
        residents[name_of(node)].append(pod)


def tenant_namespaces(nodes, pods):
    return [manifests.namespace(f"tenant-{index}") for index in range(TENANTS)]


def tenant_pod(index):
    app = index // PODS_PER_TENANT_APP
    cpu = f"{50 + index % 1000}m"  # A thousand sizes, so that little is gained by treating equal pods alike.
    return manifests.pod(f"pod-{index}", cpu, app=f"app-{app}", namespace=f"tenant-{app % TENANTS}")


def sometimes_reserved_node(index):
    return plain_node(index, taints=[RESERVED] if index // POOLS % 2 else [])


def selective_pod(index):
    app = index // PODS_PER_APP
    tolerations = [RESERVED] if app // POOLS % 2 else []
    return plain_pod(index, nodeSelector={"pool": f"pool-{app % POOLS}"}, tolerations=tolerations)


def selector_mistakes(api, placed):
    for pod, node in placed:
        if not pod["spec"]["nodeSelector"].items() <= node["metadata"]["labels"].items():
            yield f"{name_of(pod)} is outside its pool"
        if RESERVED in node["spec"].get("taints", ()) and RESERVED not in pod["spec"].get("tolerations", ()):
            yield f"{name_of(pod)} does not tolerate {name_of(node)}"


def own_application(index, topology_key):
    selector = {"matchLabels": {"applicationId": f"app-{index // PODS_PER_APP}"}}
    return {"topologyKey": topology_key, "labelSelector": selector}


def solitary_pod(index):
    term = own_application(index, manifests.HOSTNAME)
    return plain_pod(index, affinity={"podAntiAffinity": {manifests.REQUIRED: [term]}})


def spreading_pod(index):
    constraint = own_application(index, manifests.ZONE) | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
    return plain_pod(index, topologySpreadConstraints=[constraint])


def domain_counts(placed, key):
    counts = defaultdict(Counter)
    for pod, node in placed:
        counts[pod["metadata"]["labels"]["applicationId"]][node["metadata"]["labels"][key]] += 1
    return counts.items()


def anti_affinity_mistakes(api, placed):
    return [
        f"{app} shares a node" for app, counts in domain_counts(placed, manifests.HOSTNAME) if max(counts.values()) > 1
    ]


def spread_mistakes(api, placed):
    for app, counts in domain_counts(placed, manifests.ZONE):
        if max(counts.values()) - min(counts[f"zone-{zone}"] for zone in range(ZONES)) > 1:
            yield f"{app} is skewed"


def disks_and_claims(nodes, pods):
    yield manifests.storage_class()
    for index in range(pods):
        yield manifests.local_volume(f"disk-{index}", f"node-{index % nodes}")
        yield manifests.claim(f"claim-{index}")


def pod_with_claim(index):
    return plain_pod(index, claims=[f"claim-{index}"])


def volume_mistakes(api, placed):
    reach = {
        volume["spec"]["claimRef"]["name"]: volume["spec"]["nodeAffinity"]["required"]
        for volume in api.items("PersistentVolume")
        if volume["status"]["phase"] == "Bound"
    }
    for pod, node in placed:
        claim = pod["spec"]["volumes"][0]["persistentVolumeClaim"]["claimName"]
        if reach.get(claim) != manifests.node_selector(manifests.HOSTNAME, name_of(node)):
            yield f"{name_of(pod)} has no disk on {name_of(node)}"


def ranks(nodes, pods):
    """The priority classes give kube-scheduler the right to preempt, and the guarantee gives it to Moorage."""
    urgent = queue("urgent", guaranteed={"vcore": f"{pods * QUARTER_CPU_M}m"}, properties={"preemption.delay": "1ms"})
    queues = document(queue("default"), urgent)
    return [
        priority_class("low", 1),
        priority_class("high", 2),
        manifests.config_map("yunikorn-configs", {"queues.yaml": queues}),
    ]


def fillers(index):
    """Without a grace period the API server removes them at once, so no kubelet's pace is measured."""
    return [
        manifests.pod(
            f"filler-{index}-{number}",
            f"{QUARTER_CPU_M}m",
            app=f"filler-{index * RESIDENTS_PER_NODE // PODS_PER_APP}",
            labels={RESIDENT: "true"},
            annotations=identity("root.default"),
            nodeName=f"node-{index}",
            priorityClassName="low",
            terminationGracePeriodSeconds=0,
        )
        for number in range(RESIDENTS_PER_NODE)
    ]


def urgent_pod(index):
    return plain_pod(index, cpu=f"{QUARTER_CPU_M}m", annotations=identity("root.urgent"), priorityClassName="high")


WORKLOADS = {
    "plain": Workload(f"equal pods, in applications of {PODS_PER_APP}"),
    "tenants": Workload(
        f"pods of many sizes, in applications of {PODS_PER_TENANT_APP} over {TENANTS} namespaces",
        pod=tenant_pod,
        prerequisites=tenant_namespaces,
    ),
    "selectors": Workload(
        f"each application selects one of {POOLS} pools; half the nodes have a taint, which half the pods tolerate",
        node=sometimes_reserved_node,
        pod=selective_pod,
        mistakes=selector_mistakes,
    ),
    "anti-affinity": Workload(
        "no two pods of an application share a node", pod=solitary_pod, mistakes=anti_affinity_mistakes
    ),
    "spread": Workload(f"each application is spread over {ZONES} zones", pod=spreading_pod, mistakes=spread_mistakes),
    "volumes": Workload(
        "each pod has a WaitForFirstConsumer claim, and there are just enough local volumes",
        size=1000,
        pod=pod_with_claim,
        prerequisites=disks_and_claims,
        mistakes=volume_mistakes,
        controllers=("persistentvolume-binder",),
        needs_a_scheduler=True,
    ),
    "preemption": Workload(
        f"every node is full with {RESIDENTS_PER_NODE} pods, and each new pod needs one of them gone",
        size=500,
        pod=urgent_pod,
        prerequisites=ranks,
        residents=fillers,
        needs_a_scheduler=True,
    ),
}
