"""The engine alone, on a full cluster with a deep backlog that never shrinks: python -m benchmarks.backlog

Nodes have 16 CPUs. A job has 1 to 32 pods of 1 to 8 CPUs, runs for 1 to 20 minutes, and has a time limit of one and a
half times that. For each job that starts, another is submitted. One more pod, of a whole node, is within the guarantee
of a queue of its own, so it may preempt after 30 s. A line is printed for every 20 s.

The large scene: --nodes 1000 --waiting 20000 --queues 50 --seconds 300 --cpu-max 200
"""

import itertools
import random

from benchmarks.timed_cluster import TimedCluster, argument_parser
from moorage.model.kinds import POD
from tests import manifests
from tests.gang_manifests import group_pods, pod_group
from tests.queue_files import document, identity, job, queue

NODE_CPUS, FIRST_CPUS = 16, 4  # The latter is of the pods that fill the nodes at the start.
JOB_SIZES, POD_CPUS, GIB_PER_CPU = (1, 1, 2, 4, 8, 16, 32), (1, 2, 4, 8), (1, 2, 4)
GUARANTEED_SHARE = 7 / 8
REPORT_EVERY_S = 20
OWED = "owed-0"


class Backlog:
    def __init__(self, options):
        self._options, self._chance, self._numbers = options, random.Random(1), itertools.count()
        self._runs = {}  # By pod name: its seconds and its CPUs.
        self.ends = 0
        self.cluster = cluster = TimedCluster([self._queues(), *self._nodes(), *self._first_pods()], options)
        cluster.on_bind = self._started
        for pod in cluster.server.views(POD):
            self._end_in_time(pod)
        waiting = 0
        while waiting < options.waiting:
            waiting += self._submit()
        self._runs[OWED] = options.seconds, NODE_CPUS
        cluster.add(*job("owed", "root.owed", cpu=NODE_CPUS))

    def share_in_use(self):
        used = sum(self._runs[pod.name][1] for pod in self.cluster.server.views(POD) if pod.node)
        return used / (NODE_CPUS * self._options.nodes)

    def _queues(self):
        options = self._options
        cpus = int(GUARANTEED_SHARE * NODE_CPUS * options.nodes / options.queues)
        each = {
            "guaranteed": options.guarantees and {"vcore": cpus},
            "properties": {"moorage.backfill": options.backfill},
        }
        tenants = (queue(f"q{number}", **each) for number in range(options.queues))
        text = document(*tenants, queue("owed", guaranteed={"vcore": NODE_CPUS}))
        return manifests.config_map("yunikorn-configs", {"queues.yaml": text})

    def _nodes(self):
        return (manifests.node(f"n{number}", NODE_CPUS, "256Gi") for number in range(self._options.nodes))

    def _first_pods(self):
        nodes, queues = self._options.nodes, self._options.queues
        for number in range(nodes * NODE_CPUS // FIRST_CPUS):
            name, left_s = f"first{number}", self._chance.randint(1, 600)
            self._runs[name] = left_s, FIRST_CPUS
            spec = {"nodeName": f"n{number % nodes}", "activeDeadlineSeconds": _limit_s(left_s)}
            yield manifests.pod(
                name, FIRST_CPUS, "8Gi", app=name, annotations=identity(f"root.q{number % queues}"), **spec
            )

    def _submit(self):
        """Returns how many pods the job has."""
        chance, name = self._chance, f"job{next(self._numbers)}"
        size, cpus, run_s = chance.choice(JOB_SIZES), chance.choice(POD_CPUS), chance.randint(60, 1200)
        leaf = f"root.q{chance.randrange(self._options.queues)}"
        each = {
            "cpu": cpus,
            "memory": f"{cpus * chance.choice(GIB_PER_CPU)}Gi",
            "activeDeadlineSeconds": _limit_s(run_s),
        }
        self._runs |= {f"{name}-{member}": (run_s, cpus) for member in range(size)}
        if self._options.gangs and size > 1:
            self.cluster.add(pod_group(name, size), *group_pods(name, size, leaf, **each))
        else:
            self.cluster.add(*job(name, leaf, size, **each))
        return size

    def _started(self, pod):
        self._end_in_time(pod)
        if pod.name.endswith("-0") and pod.name != OWED:
            self.cluster.timeline.after(0, self._submit)

    def _end_in_time(self, pod):
        def end():
            self.ends += self.cluster.finish(pod)

        self.cluster.timeline.after(self._runs[pod.name][0], end)


def _limit_s(run_s):
    return run_s * 3 // 2 + 1


def main():
    parser = argument_parser(__doc__, nodes=200, cpu_max_s=30)
    parser.add_argument("--waiting", type=int, default=4000, help="pods in the backlog")
    parser.add_argument("--queues", type=int, default=10)
    parser.add_argument("--backfill", default="off", help="the queues' moorage.backfill")
    parser.add_argument("--no-gangs", dest="gangs", action="store_false", help="place the pods of a job one by one")
    parser.add_argument("--no-guarantees", dest="guarantees", action="store_false")
    parser.add_argument("--seconds", type=int, default=120, help="of the cluster's time")
    options = parser.parse_args()
    backlog = Backlog(options)
    cluster = backlog.cluster
    started_s = cluster.timeline.now_s
    while cluster.timeline.now_s - started_s < options.seconds and not cluster.is_out_of_cpu:
        cluster.begin_measuring()
        backlog.ends, cluster.evictions, bound_before = 0, 0, len(cluster.bound_s)
        cluster.run(REPORT_EVERY_S)
        cluster.report(
            at_s=round(cluster.timeline.now_s - started_s),
            ends=backlog.ends,
            bindings=len(cluster.bound_s) - bound_before,
            evictions=cluster.evictions,
            in_use=backlog.share_in_use(),
            owed_pod_bound_at_s=cluster.bound_s[OWED] - started_s if OWED in cluster.bound_s else None,
            cpu_per_end_ms=1000 * cluster.engine.cpu_s / max(backlog.ends, 1),
        )
    cluster.close()


if __name__ == "__main__":
    main()
