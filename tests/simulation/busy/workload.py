"""A small cluster and the jobs that keep it full, drawn from a seed."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import count

from moorage.model.kinds import NODE, POD
from moorage.simulator.api_server import merged
from tests import device_manifests
from tests.gang_manifests import POD_GROUP_LABEL, gang_annotations, pod_group, task_group
from tests.manifests import HOSTNAME, REQUIRED, ZONE, daemon_pod, node, pod
from tests.queue_files import document, identity, queue

GPU, POOL = "example.com/gpu", "example.com/pool"
SINGLE, POD_GROUP, TASK_GROUP = "single pod", "PodGroup", "task group"
UNLIMITED_QUEUE = "c"


@dataclass(eq=False)
class Job:
    name: str
    kind: str
    queue: str
    sizes: list[int]  # Each member's cores.
    run_s: float
    limit_s: float = math.inf
    priority: int = 0
    gpus: int = 0  # For each member.
    pool: str = ""
    rule: str = ""  # "apart" on nodes, "together" in a zone, or with a "missing claim".
    timeout_s: int = 0
    created_s: float = 0

    def __repr__(self):
        return f"{self.kind} {self.name}"

    @cached_property
    def members(self):
        """As the reference rules see them. Devices are all alike, so they can be counted like any resource."""
        return [POD.convert(merged(each, {"metadata": {"uid": each["metadata"]["name"]}})) for each in self._pods()]

    def manifests(self, *, claims_devices):
        group = pod_group(self.name, len(self.sizes))
        return [*[group] * (self.kind is POD_GROUP), *self._pods(claims_devices=claims_devices)]

    def _pods(self, *, claims_devices=False):
        spec = {"priority": self.priority, "nodeSelector": {POOL: self.pool} if self.pool else {}}
        if self.gpus and claims_devices:
            spec["resourceClaims"] = [{"name": "gpus", "resourceClaimTemplateName": f"gpus-{self.gpus}"}]
        elif self.gpus:
            spec["requests"] = {GPU: self.gpus}
        if self.limit_s != math.inf:
            spec["activeDeadlineSeconds"] = self.limit_s
        if self.rule in ("apart", "together"):
            kind, key = ("podAntiAffinity", HOSTNAME) if self.rule == "apart" else ("podAffinity", ZONE)
            own = {"matchLabels": {"applicationId": self.name}}
            spec["affinity"] = {kind: {REQUIRED: [{"topologyKey": key, "labelSelector": own}]}}
        labels = {POD_GROUP_LABEL: self.name} if self.kind is POD_GROUP else {}
        for number, cores in enumerate(self.sizes):
            annotations = identity(f"root.{self.queue}") | self._declaration(cores, spec)
            claims = ["absent"] if self.rule == "missing claim" and not number else []
            name = f"{self.name}-{number}"
            yield pod(name, cores, app=self.name, labels=labels, annotations=annotations, claims=claims, **spec)

    def _declaration(self, cores, spec):
        if self.kind is not TASK_GROUP:
            return {}
        shared = {key: spec[key] for key in ("requests", "nodeSelector") if key in spec}
        groups = [task_group(f"of{size}", self.sizes.count(size), size, **shared) for size in sorted(set(self.sizes))]
        policy = f"placeholderTimeoutInSeconds={self.timeout_s} gangSchedulingStyle=Hard"
        return gang_annotations(f"of{cores}", *groups, policy=policy)


class Workload:
    """Each seed leaves most features out, which reaches states that a steady mix of all never would."""

    def __init__(self, chance):
        self._chance, self._numbers = chance, count()
        self.run_max_s = chance.choice([120, 240, 1200, 4000])
        self.backfill = chance.choice(["", "", "", "", "off", "arrival"])
        self._share_limited = chance.choice([0, 0, 0.5, 1, 1])
        self._priorities = chance.choice([[0], [0], [0, 0, 0, 0, 0, 5]])
        self._pools = chance.choice([[""], [""], ["", "p", "q"]])
        self._has_gpus = chance.random() < 0.3
        self.claims_devices = self._has_gpus and chance.random() < 0.5
        kinds = chance.choice([[POD_GROUP], [POD_GROUP], [POD_GROUP, TASK_GROUP]])
        self._gang_kinds = [POD_GROUP] if self.claims_devices else kinds  # Placeholders cannot claim devices.
        self._queues = chance.choice(["a", "ab", "ab"])
        cores = chance.choice([[4], [4], [6], [3, 4, 6]])
        self._nodes = [self._node(number, chance.choice(cores)) for number in range(chance.choice([2, 2, 3]))]
        self.nodes = {name: NODE.convert(node(name, **options)) for name, options in self._nodes}
        self._cores = [options["cpu"] for _, options in self._nodes]
        self.maxima = {"a": chance.randint(4, sum(self._cores) - 2)} if chance.random() < 0.3 else {}  # In cores.
        self.daemons = [daemon_pod("agent", "n0", nodeName="n0")] if chance.random() < 0.2 else []

    def queue_document(self):
        leaves = (queue(name, maximum=name in self.maxima and {"vcore": self.maxima[name]}) for name in "abc")
        properties = {"moorage.backfill": self.backfill} if self.backfill else {}
        return document(*leaves, root={"submitacl": "*", "properties": properties})

    def node_manifests(self, rename=str):
        if self.claims_devices:
            yield device_manifests.device_class()
        for name, options in self._nodes:
            yield node(rename(name), **options | ({"resources": {}} if self.claims_devices else {}))
            if self.claims_devices and options["resources"][GPU]:
                yield device_manifests.gpus(rename(name), options["resources"][GPU])

    def service(self):
        """It never ends, and the scheduler cannot know that."""
        return Job(self._name("service"), SINGLE, self._chance.choice(self._queues), [1], math.inf)

    def small_job(self):
        chance = self._chance
        is_gang = chance.random() < 0.1
        sizes, gpus = [1, 1] if is_gang else [chance.choice([1, 2, 2, 2])], self._has_gpus and chance.random() < 0.5
        return self._job("small", POD_GROUP if is_gang else SINGLE, sizes, gpus=int(gpus))

    def large_job(self):
        """Many of these can never start."""
        chance, most = self._chance, max(self._cores)
        gpus = chance.choice([0, 1, 2]) if self._has_gpus else 0
        if chance.random() < 0.25:
            return self._job("large", SINGLE, [chance.randint(3, most)], gpus=gpus)
        kind, members = chance.choice(self._gang_kinds), chance.randint(2, len(self._cores) + 1)
        sizes = chance.choice([[chance.randint(2, most)] * members, [chance.randint(1, most) for _ in range(members)]])
        if chance.random() < 0.3:
            sizes = self._tight_packing()
        rule = chance.choice(["", "", "", "", "apart", "together", "missing claim"]) if kind is POD_GROUP else ""
        return self._job("large", kind, sizes, gpus=gpus, rule=rule, timeout_s=chance.choice([1, 2]) * self.run_max_s)

    def _tight_packing(self):
        """Members that fill two nodes exactly."""
        cuts = [(cores, self._chance.randint(1, cores // 2)) for cores in self._cores[:2]]
        return [size for cores, cut in cuts for size in (cut, cores - cut)]

    def _job(self, size, kind, sizes, **fields):
        chance = self._chance
        run_s = int(self.run_max_s * chance.choice([0.2, chance.uniform(0.5, 1), chance.uniform(0.7, 1), 1]))
        limit_s = chance.choice([run_s, run_s, self.run_max_s]) if chance.random() < self._share_limited else math.inf
        fields |= {"priority": chance.choice(self._priorities), "pool": chance.choice(self._pools)}
        return Job(self._name(size), kind, chance.choice(self._queues), sizes, run_s, limit_s, **fields)

    def _name(self, prefix):
        return f"{prefix}{next(self._numbers)}"

    def _node(self, number, cores):
        labels = {ZONE: self._chance.choice("xy"), POOL: "pq"[number % 2]}
        gpus = self._chance.choice([2, 2, 0] if number else [2]) * self._has_gpus
        return f"n{number}", {"cpu": cores, "labels": labels, "resources": {GPU: gpus}}
