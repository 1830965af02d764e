"""The engine alone, on a full GPU cluster with every feature on at once: python -m benchmarks.everything

Nodes have 8 GPUs, in racks and blocks. A quarter of them offer theirs through DRA, in shares. The queues have
guarantees, maxima, user limits, fair share, budgets, learned backfill, priority preemption and defragmentation. The
example policy orders the jobs, usage is stored, and waiting pods get estimates. A job runs for 5 minutes to 2 hours,
and another is submitted for each that starts. Every second, a bystander in a queue of its own submits a pod that fits
anywhere. A line is printed for every minute. The first minute is that of the filling.

The usual size: --nodes 1000 --waiting 20000 --queues 50 --seconds 300 --cpu-max 600
"""

import gc
import itertools
import random
from pathlib import Path
from statistics import median

from benchmarks.timed_cluster import TimedCluster, argument_parser
from moorage.engine.engine import Engine, RecordPlace
from moorage.engine.events import Deleted
from moorage.engine.view import View
from moorage.model.kinds import DEVICE_CLAIM, POD, POD_GROUPS, Dialect
from moorage.policies.loading import load_policy
from tests import manifests
from tests.device_manifests import device_claim, device_class, device_slice, share, shareable, user_of
from tests.gang_manifests import group_pods, pod_group
from tests.queue_files import document, identity, queue
from tests.topology_manifests import BLOCK, GPU, RACK, kueue, topology

POLICY = Path(__file__).parents[1] / "examples/policies/small_jobs_first.py"
NODE_GPUS, NODES_PER_RACK, RACKS_PER_BLOCK, RACKS_PER_DRA_RACK, USERS_PER_QUEUE = 8, 10, 8, 4, 10
PRIORITIES, PRIORITY_SHARES = (0, 100), (0.95, 0.05)
REPORT_EVERY_S, BYSTANDER = 60, "bystander"
PROPERTIES = {
    "moorage.backfill": "learned",
    "moorage.fairshare.halflife": "7d",
    "moorage.preemption.priority": "true",
    "moorage.preemption.minruntime": "1m",
    "moorage.defragmentation": "true",
}


def training(name, leaf, chance, **spec):
    count, gpus = chance.choice((2, 4, 8, 16)), chance.choice((1, 2, 4, 8))
    annotations = spec.pop("annotations") | chance.choice((kueue(preferred=RACK), kueue(required=BLOCK), {}))
    members = group_pods(name, count, leaf, cpu=4 * gpus, requests={GPU: gpus}, annotations=annotations, **spec)
    return [pod_group(name, count), *members]


def sweep(name, _leaf, chance, **spec):
    count = chance.randint(1, 8)
    pods = (manifests.pod(f"{name}-{each}", 4, app=name, requests={GPU: 1}, **spec) for each in range(count))
    return [manifests.replica(pod, name=name) for pod in pods]


def notebook(name, _leaf, chance, **spec):
    claim = device_claim(f"{name}-0", share(chance.choice(("20Gi", "40Gi", "80Gi"))))
    return [claim, user_of(f"{name}-0", name=f"{name}-0", app=name, cpu=2, **spec)]


def executors(name, _leaf, chance, **spec):
    own = {"labelSelector": {"matchLabels": {"applicationId": name}}}
    spec["topologySpreadConstraints"] = [
        own | {"topologyKey": BLOCK, "maxSkew": 2, "whenUnsatisfiable": "DoNotSchedule"}
    ]
    return [manifests.pod(f"{name}-{each}", 8, app=name, **spec) for each in range(chance.choice((2, 4, 8)))]


JOBS, JOB_SHARES = (training, sweep, notebook, executors), (0.15, 0.15, 0.55, 0.15)


class Everything:
    def __init__(self, options):
        self._options, self._chance, self._numbers = options, random.Random(1), itertools.count()
        self._runs_s, self._pods_left = {}, {}  # By job.
        self.ends, self.bystanders_s = 0, {}  # When each of the latter was submitted.
        engine = Engine(policy=load_policy(str(POLICY)), record=RecordPlace(namespace="yunikorn"))
        self.cluster = cluster = TimedCluster([self._queues(), topology(), *self._nodes()], options, engine)
        cluster.on_bind = self._started
        cluster.server.watchers.append(self._clear_away)
        waiting = 0
        while waiting < options.waiting:
            waiting += self._submit()
        cluster.timeline.after(0, self._submit_bystander)

    def gpus_in_use(self):
        """As a share of those that a device plugin offers."""
        view = View(self.cluster.engine.untimed)
        return view.root_queue.in_use.get(GPU, 0) / view.capacity[GPU]

    def _queues(self):
        share_of_gpus = NODE_GPUS * self._options.nodes // self._options.queues
        each = {
            "guaranteed": {GPU: share_of_gpus // 2},
            "maximum": {GPU: max(4 * share_of_gpus, 128)},
            "limits": [{"limit": "each", "users": ["*"], "maxresources": {GPU: max(2 * share_of_gpus, 128)}}],
            "properties": {"moorage.budget": f"{GPU}=100000h", "moorage.budget.user": f"{GPU}=10000h"},
        }
        leaves = (queue(f"q{number}", **each) for number in range(self._options.queues))
        text = document(*leaves, queue(BYSTANDER), root={"submitacl": "*", "properties": PROPERTIES})
        return manifests.config_map("yunikorn-configs", {"queues.yaml": text})

    def _nodes(self):
        yield device_class()
        for number in range(self._options.nodes):
            name, rack = f"n{number}", number // NODES_PER_RACK
            has_dra = rack % RACKS_PER_DRA_RACK == 0
            labels = {BLOCK: f"b{rack // RACKS_PER_BLOCK}", RACK: f"r{rack}"}
            yield manifests.node(name, 64, "512Gi", labels=labels, resources={} if has_dra else {GPU: NODE_GPUS})
            if has_dra:
                yield device_slice(name, *(shareable(f"gpu{each}", "80Gi") for each in range(NODE_GPUS)))

    def _submit(self):
        """Returns how many pods the job has."""
        chance, name = self._chance, f"job{next(self._numbers)}"
        [make], [priority] = chance.choices(JOBS, JOB_SHARES), chance.choices(PRIORITIES, PRIORITY_SHARES)
        number, run_s = chance.randrange(self._options.queues), chance.randint(300, 7200)
        leaf, user = f"root.q{number}", f"user{number}-{chance.randrange(USERS_PER_QUEUE)}"
        limit = {"activeDeadlineSeconds": 2 * run_s} if chance.random() < 0.5 else {}
        made = make(name, leaf, chance, annotations=identity(leaf, user), priority=priority, **limit)
        self._runs_s[name], self._pods_left[name] = run_s, sum(each["kind"] == POD.name for each in made)
        self.cluster.add(*made)
        return self._pods_left[name]

    def _submit_bystander(self):
        name, timeline = f"{BYSTANDER}-{next(self._numbers)}", self.cluster.timeline
        self.bystanders_s[name] = timeline.now_s
        self.cluster.add(manifests.pod(name, None, annotations=identity(f"root.{BYSTANDER}")))
        timeline.after(1, self._submit_bystander)

    def _started(self, pod):
        def end():
            self.ends += self.cluster.finish(pod)

        name, _, member = pod.name.partition("-")
        if name == BYSTANDER:
            self.cluster.timeline.after(1, lambda: self.cluster.finish(pod))
            return
        if not self.ends and member == "0":  # Those of the filling are at any point of their runs.
            self._runs_s[name] = self._chance.randint(REPORT_EVERY_S, self._runs_s[name])
        self.cluster.timeline.after(self._runs_s[name], end)
        if member == "0":
            self.cluster.timeline.after(0, self._submit)

    def _clear_away(self, event):
        """As their controllers would, delete a job's claim and PodGroup after its last pod."""
        if event.kind is not POD or not isinstance(event, Deleted) or event.subject.name.startswith(BYSTANDER):
            return
        name, server = event.subject.name.partition("-")[0], self.cluster.server
        self._pods_left[name] -= 1
        for kind, key in ((DEVICE_CLAIM, f"default/{name}-0"), (POD_GROUPS[Dialect.COSCHEDULING], f"default/{name}")):
            if not self._pods_left[name] and key in server.objects[kind]:
                self.cluster.timeline.after(0, lambda kind=kind, key=key: server.delete(kind, key))


def main():
    parser = argument_parser(__doc__, nodes=100, cpu_max_s=60)
    parser.add_argument("--waiting", type=int, default=2000, help="pods in the backlog")
    parser.add_argument("--queues", type=int, default=10)
    parser.add_argument("--seconds", type=int, default=300, help="of the cluster's time, after the filling")
    options = parser.parse_args()
    scene = Everything(options)
    cluster = scene.cluster
    for minute in range(1 + options.seconds // REPORT_EVERY_S):
        cluster.begin_measuring()
        ends, bound, cluster.evictions = scene.ends, len(cluster.bound_s), 0
        scene.bystanders_s.clear()
        gc.disable()  # Most of what the collector would walk belongs to the model of the API server.
        cluster.run(REPORT_EVERY_S)
        gc.enable()
        now_s = cluster.timeline.now_s
        waits_s = [cluster.bound_s.get(name, now_s) - since_s for name, since_s in scene.bystanders_s.items()]
        cluster.report(
            minute=minute,
            ends=scene.ends - ends,
            bindings=len(cluster.bound_s) - bound - len(scene.bystanders_s.keys() & cluster.bound_s.keys()),
            evictions=cluster.evictions,
            gpus_in_use=scene.gpus_in_use(),
            bystanders_median_wait_s=median(waits_s),
            bystanders_longest_wait_s=max(waits_s),
        )
        if cluster.is_out_of_cpu:
            break
    cluster.close()


if __name__ == "__main__":
    main()
