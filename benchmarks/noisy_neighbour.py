"""What one tenant's awkward but legal workload costs the others: python -m benchmarks.noisy_neighbour

The tenant's objects arrive at 1,000 a second. Every second, a bystander in another queue submits a small pod that
always has room. With --preemption, a third queue also submits a pod within its guarantee, which may preempt after 30 s.

A large scene: --nodes 1000 --scene exclusive:2000 --scene hopeless-preemptors:100 --preemption
"""

import argparse
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from benchmarks.timed_cluster import TimedCluster, argument_parser
from tests import manifests
from tests.gang_manifests import POD_GROUP_LABEL, gang_annotations, gang_job, group_pods, pod_group, task_group
from tests.manifests import HOSTNAME, REQUIRED, ZONE
from tests.queue_files import document, identity, job, queue

NODE_CPUS, LARGE, SMALL = 16, 4, "100m"
ARRIVALS_PER_S, BATCH = 1000, 500
TENANT, TIMED = "root.tenant", "root.timed"
FILLER, SPARE = {"filler": "true"}, {"spare": "true"}


def _pod(i, cpu, memory="128Mi", *, leaf=TENANT, user="", groups=(), annotations=None, app="app", **options):
    annotations = identity(leaf, user, groups) | (annotations or {})
    return manifests.pod(f"p{i}", cpu, memory, app=app, annotations=annotations, **options)


def _own_size(i):
    return f"{1000 + i}Mi"


def _term(kind, selector, topology_key=HOSTNAME):
    return {kind: {REQUIRED: [{"topologyKey": topology_key, "labelSelector": selector}]}}


def _in_job(i, kind, **options):
    labels = {"job": f"job{i}"}
    return _pod(i, SMALL, affinity=_term(kind, {"matchLabels": labels}), **options)


def _exclusive(i):
    """As in JobSet's exclusive placement, it shares a node with no pod of another job."""
    others = [{"key": "job", "operator": "Exists"}, {"key": "job", "operator": "NotIn", "values": [f"job{i}"]}]
    affinity = _term("podAntiAffinity", {"matchExpressions": others})
    return _pod(i, SMALL, app=f"app{i}", labels={"job": f"job{i}"}, affinity=affinity)


def _of_own_key(i):
    """Its job is a label's key, so its selector names no value."""
    affinity = _term("podAntiAffinity", {"matchExpressions": [{"key": f"job{i}", "operator": "Exists"}]})
    return _pod(i, SMALL, labels={f"job{i}": ""}, affinity=affinity)


def _of_own_namespace(i):
    """One chart, installed many times."""
    labels = {"role": "web"}
    affinity = _term("podAntiAffinity", {"matchLabels": labels})
    return _pod(i, SMALL, app=f"app{i}", namespace=f"team{i}", labels=labels, affinity=affinity)


def _hopeless_preemptor(i):
    """Every zone has pods that it must keep away from, and far more of them than it may evict."""
    affinity = _term("podAntiAffinity", {"matchLabels": FILLER}, ZONE)
    return _pod(i, LARGE, _own_size(i), leaf="root.guaranteed", priority=1000, affinity=affinity)


def _heavy(i):
    groups = [f"group-{i}-{number}" for number in range(2000)]
    return _pod(i, LARGE, app=f"app{i}", user=f"user{i}", groups=groups, annotations={"notes": f"{i:08}" * 15_000})


def _of_own_user(i, cpu):
    return _pod(i, cpu, app=f"app{i}", leaf=f"root.users.user{i}", user=f"user{i}")


def _gang(name, size, **options):
    return [pod_group(name, size), *group_pods(name, size, TENANT, **options)]


def _unlike_gang(size, _nodes):
    return [pod_group("gang", size), *(_pod(i, 1, _own_size(i), labels={POD_GROUP_LABEL: "gang"}) for i in range(size))]


def _many_task_groups(size, _nodes):
    groups = (task_group(f"group{i}", 1, f"{100 + i}m") for i in range(size))
    return [_pod(0, SMALL, annotations=gang_annotations("group0", *groups))]


def _gangs(size, _nodes):
    return [each for i in range(size) for each in _gang(f"gang{i}", 4, cpu=LARGE)]


def _pinned_gangs(size, nodes):
    pinned = (_gang(f"gang{i}", 2, cpu=LARGE, nodeSelector={HOSTNAME: f"n{i % nodes}"}) for i in range(size))
    return [each for gang in pinned for each in gang]


def _backfilling_leaves(size, _nodes):
    leaves = (f"root.timed-users.user{i // 2}" for i in range(2 * size))
    return [_pod(i, LARGE, app=f"app{i}", leaf=leaf, activeDeadlineSeconds=100) for i, leaf in enumerate(leaves)]


def _each(pod):
    return lambda size, _nodes: [pod(i) for i in range(size)]


class Scene(NamedTuple):
    objects: Callable[[int, int], list[dict]]  # From the scene's size and the number of nodes.
    is_full: bool = False  # Whether another queue's pods fill every node.


def _backfilling_gang(size, _nodes):
    """The queue's first job waits for a node, and a gang with a short time limit goes around it."""
    first_node = {"nodeSelector": {HOSTNAME: "n0"}}
    return [
        *job("runs", TIMED, cpu=LARGE, activeDeadlineSeconds=5000, **first_node),
        *job("waits", TIMED, cpu=NODE_CPUS, **first_node),
        pod_group("short", size),
        *group_pods("short", size, TIMED, activeDeadlineSeconds=100),
    ]


SCENES = {
    "sizes": Scene(_each(lambda i: _pod(i, LARGE, _own_size(i))), is_full=True),
    "selectors": Scene(_each(lambda i: _pod(i, 1, nodeSelector={f"absent{i}": "true"}))),
    "anti-affinity": Scene(_each(lambda i: _in_job(i, "podAntiAffinity", labels={"job": f"job{i}"}))),
    "exclusive": Scene(_each(_exclusive)),
    "label-keys": Scene(_each(_of_own_key)),
    "namespaces": Scene(_each(_of_own_namespace)),
    "unmet-affinity": Scene(_each(lambda i: _in_job(i, "podAffinity"))),
    "pod-group": Scene(lambda size, _nodes: _gang("gang", size, cpu=SMALL)),
    "task-group": Scene(lambda size, _nodes: gang_job("gang", size, TENANT, cpu=SMALL)),
    "many-task-groups": Scene(_many_task_groups),
    "unlike-gang": Scene(_unlike_gang, is_full=True),
    "gangs": Scene(_gangs, is_full=True),
    "pinned-gangs": Scene(_pinned_gangs, is_full=True),
    "outranked-preemptors": Scene(
        _each(lambda i: _pod(i, LARGE, _own_size(i), leaf="root.guaranteed", priority=-5)), is_full=True
    ),
    "hopeless-preemptors": Scene(_each(_hopeless_preemptor), is_full=True),
    "annotations": Scene(_each(_heavy), is_full=True),
    "users": Scene(_each(partial(_of_own_user, cpu=SMALL))),
    "waiting-users": Scene(_each(partial(_of_own_user, cpu=LARGE)), is_full=True),
    "backfill": Scene(
        _each(lambda i: _pod(i, LARGE, app=f"app{i}", leaf=TIMED, activeDeadlineSeconds=100 + i)), is_full=True
    ),
    "backfilling-gang": Scene(_backfilling_gang),
    "backfilling-leaves": Scene(_backfilling_leaves, is_full=True),
}


def furnish(nodes, *, is_full):
    backfill = {"moorage.backfill": "arrival"}
    queues = document(
        *map(queue, ("tenant", "bystander", "filler")),
        queue("guaranteed", guaranteed={"vcore": nodes * NODE_CPUS // 2}),
        queue("owed", guaranteed={"vcore": 2 * LARGE}),
        queue("timed", properties=backfill, maximum={"vcore": nodes * NODE_CPUS}),
        queue("users", parent=True),
        queue("timed-users", parent=True, properties=backfill),
        rules=[{"name": "provided", "create": True}],
    )
    yield manifests.config_map("yunikorn-configs", {"queues.yaml": queues})
    yield manifests.node("spare", "500m", labels=SPARE)
    yield from (manifests.node(f"n{i}", NODE_CPUS, "256Gi", labels={ZONE: f"z{i % 10}"}) for i in range(nodes))
    for i in range(nodes * NODE_CPUS // LARGE if is_full else 0):
        spec = {"nodeName": f"n{i % nodes}", "activeDeadlineSeconds": 5000 + i}
        yield manifests.pod(
            f"filler{i}", LARGE, app=f"filler{i // 8}", labels=FILLER, annotations=identity("root.filler"), **spec
        )


def play(name, size, options):
    cluster = TimedCluster(furnish(options.nodes, is_full=SCENES[name].is_full), options)
    timeline, objects = cluster.timeline, SCENES[name].objects(size, options.nodes)
    started_s, due_s = timeline.now_s, {}  # The latter is when each of the bystander's pods is submitted.
    for first in range(0, len(objects), BATCH):
        timeline.after(first / ARRIVALS_PER_S, partial(cluster.add, *objects[first : first + BATCH]))
    for second in range(options.seconds):
        [pod] = job(f"bystander{second}", "root.bystander", cpu="1m", memory="1Mi", nodeSelector=SPARE)
        due_s[pod["metadata"]["name"]] = started_s + second + 0.01
        timeline.after(second + 0.01, partial(cluster.add, pod))
    if options.preemption:
        timeline.after(1, partial(cluster.add, *job("owed", "root.owed", cpu=LARGE)))
    cluster.on_bind = lambda pod: pod.name in due_s and timeline.after(1, partial(cluster.finish, pod))

    cluster.run(options.seconds + 1)

    bound_s = cluster.bound_s
    owed = {"owed_pod_bound_at_s": bound_s["owed-0"] - started_s if "owed-0" in bound_s else None}
    cluster.report(
        scene=f"{name}:{size}",
        bound=len(bound_s.keys() - due_s.keys() - {"owed-0"}),
        worst_bystander_wait_s=max(bound_s.get(pod, timeline.now_s) - since_s for pod, since_s in due_s.items()),
        **(owed if options.preemption else {}),
    )
    cluster.close()


def _scene(text):
    name, _, size = text.partition(":")
    if name not in SCENES:
        raise argparse.ArgumentTypeError(f"choose from {', '.join(SCENES)}")
    return name, int(size or 100)


def main():
    parser = argument_parser(__doc__, nodes=100, cpu_max_s=15)
    parser.add_argument("--scene", action="append", type=_scene, metavar="NAME[:SIZE]", help="repeatable; default: all")
    parser.add_argument("--seconds", type=int, default=60, help="of the cluster's time")
    parser.add_argument("--preemption", action="store_true", help="time another queue's rightful preemption too")
    options = parser.parse_args()
    for name, size in options.scene or map(_scene, SCENES):
        play(name, size, options)


if __name__ == "__main__":
    main()
