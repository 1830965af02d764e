"""The engine alone, while nodes change one at a time: python -m benchmarks.node_changes

Every node runs a DaemonSet's pod and a pod of one service, which is spread over zones and keeps one pod to a host.
After each change a plain pod and another of the service arrive, so that whatever the change made stale is needed again.
The figures are the engine's CPU time for a round, less that of a round in which no node changes.
"""

import statistics

from benchmarks.timed_cluster import TimedCluster, argument_parser
from moorage.model.kinds import NODE
from tests import manifests
from tests.manifests import HOSTNAME, REQUIRED, ZONE

SPARE_NODES = 10
SERVICE = {"role": "service"}


def _node(name, number):
    return manifests.node(name, 16, "64Gi", labels={ZONE: f"z{number % 10}", "pool": "main"})


def _of_service(name, **options):
    selector = {"labelSelector": {"matchLabels": SERVICE}}
    spread = {"topologyKey": ZONE, "maxSkew": 5, "whenUnsatisfiable": "DoNotSchedule", **selector}
    apart = {"podAntiAffinity": {REQUIRED: [{"topologyKey": HOSTNAME, **selector}]}}
    rules = {"affinity": apart, "topologySpreadConstraints": [spread], "nodeSelector": {"pool": "main"}}
    return manifests.pod(name, app="service", labels=SERVICE, **rules, **options)


def furnish(nodes):
    for number in range(nodes):
        yield _node(name := f"n{number}", number)
        yield manifests.daemon_pod(f"daemon{number}", name, nodeName=name)
        if number >= SPARE_NODES:
            yield _of_service(f"service{number}", nodeName=name)


def _patch(patch):
    return lambda cluster, name, _number: cluster.server.patch(NODE, name, patch)


CHANGES = {
    "none": lambda *_: None,
    "cordon": _patch({"spec": {"unschedulable": True}}),
    "taint": _patch({"spec": {"taints": [{"key": "ill", "effect": "NoSchedule"}]}}),
    "label": _patch({"metadata": {"labels": {"pool": "other"}}}),
    "resize": _patch({"status": {"allocatable": {"cpu": "32"}}}),
    "add": lambda cluster, name, number: cluster.add(_node(f"{name}-new", number)),
    "delete": lambda cluster, name, _number: cluster.server.delete(NODE, name),
}


def round_s(cluster, change, name, number):
    before_s = cluster.engine.cpu_s
    change(cluster, name, number)
    pods = cluster.add(manifests.pod(f"plain-{number}", app="plain"), _of_service(f"new-{number}"))
    cluster.run_until_idle()
    assert all(pod.name in cluster.bound_s for pod in pods)
    for pod in pods:
        cluster.finish(pod)
    cluster.run_until_idle()
    return cluster.engine.cpu_s - before_s


def main():
    parser = argument_parser(__doc__, nodes=5000, cpu_max_s=60)
    parser.add_argument("--rounds", type=int, default=21, help="for each kind of change")
    options = parser.parse_args()
    cluster = TimedCluster(furnish(options.nodes), options)
    rounds_s = {kind: [] for kind in CHANGES}
    for number, kind in enumerate(list(CHANGES) * options.rounds):
        name = f"n{SPARE_NODES + number * 7919 % (options.nodes - SPARE_NODES)}"
        rounds_s[kind].append(round_s(cluster, CHANGES[kind], name, number))
    medians_ms = {kind: 1000 * statistics.median(times) for kind, times in rounds_s.items()}
    unchanged_ms = medians_ms.pop("none")
    cluster.report(unchanged_ms=unchanged_ms, **{f"{kind}_ms": ms - unchanged_ms for kind, ms in medians_ms.items()})
    cluster.close()


if __name__ == "__main__":
    main()
