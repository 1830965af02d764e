"""The engine alone places a gang with a topology: python -m benchmarks.topology

The nodes have 8 GPUs each, in racks of 20 and blocks of 16 racks, and a random share of their GPUs is taken. The time
is the CPU time from the gang's turn until its last binding is issued, beside that of the same gang without a request.
"""

import argparse
import time
from random import Random

from benchmarks.engine import viewed
from benchmarks.full_cluster import FullCluster
from moorage.engine.commands import Bind
from moorage.engine.engine import Budget
from moorage.model.kinds import NODE, POD, TOPOLOGIES
from tests import manifests
from tests.gang_manifests import group_pods, pod_group
from tests.topology_manifests import BLOCK, GPU, RACK, kueue, topology

REQUESTS = {
    "none": {},
    "required block, preferred rack": kueue(required=BLOCK, preferred=RACK),
    "preferred rack": kueue(preferred=RACK),
    "preferred node": kueue(preferred=manifests.HOSTNAME),
    "required block, slices of 8 in a rack": kueue(required=BLOCK, slice_required=RACK, slice_size=8),
}


def objects(node_count):
    chance, nodes, pods = Random(0), [], []
    for number in range(node_count):
        name, labels = f"n{number:05}", {BLOCK: f"b{number // 320}", RACK: f"r{number // 20}"}
        nodes.append(viewed(NODE, name, manifests.node(name, cpu=64, resources={GPU: 8}, labels=labels)))
        if taken := chance.randrange(9):
            pods.append(viewed(POD, name, manifests.pod(name, requests={GPU: taken}, nodeName=name, schedulerName="x")))
    return {NODE: nodes, POD: pods, TOPOLOGIES[0]: [viewed(TOPOLOGIES[0], "default", topology())]}


def place(cluster, count, annotations):
    cluster.add(pod_group("job", count), *group_pods("job", count, requests={GPU: 1}, annotations=annotations))
    engine, started, nodes = cluster.engine, time.process_time(), []
    for _ in range(count):
        nodes += [each.node for each in engine.decide(cluster.now_s, Budget()) if isinstance(each, Bind)]
        if len(nodes) == count:
            return time.process_time() - started, [engine.cluster.node(name) for name in set(nodes)]
    raise SystemExit("The gang did not start.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--pods", type=int, default=1000)
    options, plain_s = parser.parse_args(), None
    for name, annotations in REQUESTS.items():
        taken_s, nodes = place(FullCluster(objects(options.nodes)), options.pods, annotations)
        blocks, racks = (len({each.labels[key] for each in nodes}) for key in (BLOCK, RACK))
        plain_s, used = plain_s or taken_s, f"{blocks} blocks, {racks} racks, {len(nodes)} nodes"
        print(f"{name}: {taken_s:.3f} s, {taken_s / plain_s:.1f} times, {used}")


if __name__ == "__main__":
    main()
