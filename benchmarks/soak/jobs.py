"""What the users submit. Names, users and shapes keep changing, so that whatever is kept for each of them adds up."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from benchmarks.soak.stage import CLAIM_TEMPLATES, LASTING_NODES, NODE_CPUS, PRIORITIES, ZONES
from moorage.sandbox.nodes import GPU
from moorage.sandbox.pods import RUN_FOR, STOP_FOR
from tests.gang_manifests import gang_job, group_pods, pod_group
from tests.manifests import HOSTNAME, REQUIRED, ZONE, claim, daemon_pod, pod
from tests.queue_files import identity
from tests.topology_manifests import RACK

REQUIRED_TOPOLOGY = "kueue.x-k8s.io/podset-required-topology"


@dataclass(frozen=True)
class Job:
    manifests: list
    is_gang: bool = False  # Its operator gives up as soon as one member is lost.
    patience_s: float = math.inf  # When its user deletes it. A job that is never deleted has to run.


def _lasting(chance, shortest_s, longest_s):
    return {RUN_FOR: f"{chance.uniform(shortest_s, longest_s):.1f}", STOP_FOR: chance.choice("0012")}


def _pods(name, chance, queue_name, cpu, run_s, *, count=1, user="", **spec):
    options = {
        "memory": f"{chance.randint(16, 400)}Mi",
        "app": name,
        "labels": {"run": f"run-{name}"},
        "priorityClassName": chance.choice(list(PRIORITIES)),
        "tolerations": [{"key": name, "operator": "Exists"}],
    }
    sender = identity(queue_name, user or f"user-{name}", [f"group-{name}"])
    return [
        pod(f"{name}-{number}", cpu, annotations=sender | _lasting(chance, *run_s), **options | spec)
        for number in range(count)
    ]


def small(name, chance):
    queue_name = f"root.users.{name}" if chance.random() < 0.4 else "root.shared"
    user = f"regular-{chance.randrange(3)}" if chance.random() < 0.3 else ""
    selector = {ZONE: chance.choice(ZONES)} if chance.random() < 0.2 else {}
    # Most ask only for memory, and so keep the applications coming while the CPUs are fought over.
    cpu = f"{chance.randint(20, 400)}m" if chance.random() < 0.3 else None
    return Job(_pods(name, chance, queue_name, cpu, (0.5, 3), user=user, nodeSelector=selector))


def plain(name, chance):
    return Job([pod(name, "100m", annotations=identity("root.shared") | _lasting(chance, 1, 4))])


def choosy(name, chance):
    own = {"labelSelector": {"matchLabels": {"applicationId": name}}}
    spread = own | {"topologyKey": ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
    rule = chance.choice(
        [
            {"affinity": {"podAntiAffinity": {REQUIRED: [own | {"topologyKey": HOSTNAME}]}}},
            {"affinity": {"podAffinity": {REQUIRED: [own | {"topologyKey": ZONE}]}}},
            {"topologySpreadConstraints": [spread]},
        ]
    )
    return Job(_pods(name, chance, "root.shared", "500m", (2, 6), count=3, **rule))


def borrower(name, chance):
    return Job(_pods(name, chance, "root.spare", chance.randint(2, 4), (15, 40)))


def owed(name, chance):
    return Job(_pods(name, chance, "root.owed", chance.randint(3, 6), (3, 6), priorityClassName="high"))


def daemon(name, chance):
    annotations = identity("root.owed") | _lasting(chance, 2, 5)
    return Job([daemon_pod(name, chance.choice(LASTING_NODES), cpu=3, annotations=annotations)])


def task_groups(name, chance):
    policy = (
        f"placeholderTimeoutInSeconds={chance.choice((5, 60))} gangSchedulingStyle={chance.choice(('Soft', 'Hard'))}"
    )
    size = {"cpu": f"{chance.randint(500, 2500)}m", "annotations": _lasting(chance, 3, 8)}
    pods = gang_job(name, chance.randint(2, 4), "root.gangs", policy=policy, **size)
    return Job(pods[: chance.choice((1, 4, 4))], is_gang=True)  # Some leave placeholders unused.


def _group(name, chance, queue_name, count, cpu, topology=None, **spec):
    volcano, annotations = chance.random() < 0.5, _lasting(chance, 3, 6) | (topology or {})
    pods = group_pods(name, count, queue_name, volcano=volcano, cpu=cpu, annotations=annotations, **spec)
    manifests = [pod_group(name, count, volcano=volcano), *pods]
    chance.shuffle(manifests)
    return Job(manifests, is_gang=True)


def grouped(name, chance):
    return _group(name, chance, "root.gangs", chance.randint(2, 4), f"{chance.randint(500, 2500)}m")


def close(name, chance):
    return _group(name, chance, "root.gangs", chance.randint(2, 4), 1, {REQUIRED_TOPOLOGY: chance.choice((ZONE, RACK))})


def with_device(name, chance):
    claims = [{"name": "gpu", "resourceClaimTemplateName": chance.choice(list(CLAIM_TEMPLATES))}]
    return Job(_pods(name, chance, "root.devices", None, (3, 10), resourceClaims=claims))


def budgeted(name, chance):
    return Job(_pods(name, chance, "root.budgeted", "100m", (1, 3)))


def wide(name, chance):
    return _group(name, chance, "root.timed", 4, None, requests={GPU: 2}, activeDeadlineSeconds=8)


def timed(name, chance):
    limit_s = chance.choice((2, 3, 5, 15))
    run_s = (limit_s / 2, limit_s * 1.2)
    spec = {"requests": {GPU: 1}, "activeDeadlineSeconds": limit_s, "priorityClassName": "usual"}
    return Job(_pods(name, chance, "root.timed", None, run_s, **spec))


def with_volume(name, chance):
    disk = claim(name, storage_class=chance.choice(("local", "dynamic")))
    return Job([disk, *_pods(name, chance, "root.shared", "300m", (2, 6), claims=[name])])


def withdrawn(name, chance):
    """Deleted at any stage of its life, if it has one: some fit no node, and their queue comes and goes."""
    cpu = chance.choice(("200m", 1, NODE_CPUS + 1))
    return Job(_pods(name, chance, "root.seasonal", cpu, (5, 60)), patience_s=chance.expovariate(1 / 3))


def withdrawn_gang(name, chance):
    return Job(chance.choice((task_groups, grouped))(name, chance).manifests, True, chance.uniform(0, 4))


def rejected(name, chance):
    return Job(_pods(name, chance, "root.users", 1, (1, 2)), patience_s=3)


class Stream(NamedTuple):
    make: Callable
    per_s: float
    alive_max: int  # Its users wait for their results, so the backlog is no reason for memory to grow.


STREAMS = (
    Stream(small, 6, 60),
    Stream(plain, 0.3, 20),
    Stream(choosy, 0.15, 6),
    Stream(borrower, 1, 24),
    Stream(owed, 0.25, 4),
    Stream(daemon, 0.08, 2),
    Stream(task_groups, 0.12, 4),
    Stream(grouped, 0.12, 4),
    Stream(close, 0.08, 2),
    Stream(with_device, 0.6, 10),
    Stream(budgeted, 0.2, 4),
    Stream(wide, 0.06, 1),
    Stream(timed, 0.6, 10),
    Stream(with_volume, 0.4, 10),
    Stream(withdrawn, 0.4, 10),
    Stream(withdrawn_gang, 0.05, 2),
    Stream(rejected, 1, 15),
)
