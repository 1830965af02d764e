"""What the scheduler's memory costs on a large, full cluster: python -m benchmarks.remembering

Many users in many queues have a half-life, budgets and a deep backlog. Pods end, and each is replaced by a waiting
one. The scene is played twice: with usage stored, fair share, budgets and forecasts, and with none of those.

The large scene: --nodes 2500 --users 10000 --queues 1000 --waiting 100000 --seconds 600
"""

import gc
import itertools
import json
import random

from benchmarks.timed_cluster import TimedCluster, argument_parser
from moorage.engine.engine import Engine, RecordPlace
from moorage.model.kinds import POD
from tests import manifests
from tests.queue_files import document, job, queue

PODS_PER_NODE, PODS_PER_JOB, LEAVES_PER_PARENT, ENDS_PER_S = 4, 5, 25, 5
WARM_UP_S = 100
MEMORY = {"moorage.fairshare.halflife": "168h", "moorage.budget": "cpu=10000000h"}


class Scene:
    def __init__(self, options, *, remembers):
        self._options, self._chance, self._numbers = options, random.Random(1), itertools.count()
        engine = Engine(record=RecordPlace(namespace="yunikorn")) if remembers else Engine(forecasts=False)
        nodes = [manifests.node(f"n{number}", PODS_PER_NODE, "256Gi") for number in range(options.nodes)]
        running = (
            self._job(user, 1, nodeName=f"n{user % options.nodes}") for user in range(PODS_PER_NODE * options.nodes)
        )
        waiting = (self._job(user, PODS_PER_JOB) for user in range(options.waiting // PODS_PER_JOB))
        self.cluster = TimedCluster(
            [self._queues(remembers), *nodes, *itertools.chain(*running, *waiting)], options, engine
        )
        self._running = [pod for pod in self.cluster.server.views(POD) if pod.node]
        self.cluster.on_bind = self._running.append
        self.cluster.timeline.after(0, self._end_one)

    def _queues(self, remembers):
        own = {"moorage.budget.user": "cpu=100000h"} if remembers else {}
        leaves = [queue(f"q{number}", properties=own) for number in range(self._options.queues)]
        parents = (
            queue(f"p{first // LEAVES_PER_PARENT}", *leaves[first : first + LEAVES_PER_PARENT])
            for first in range(0, len(leaves), LEAVES_PER_PARENT)
        )
        text = document(*parents, root={"submitacl": "*", "properties": MEMORY if remembers else {}})
        return manifests.config_map("yunikorn-configs", {"queues.yaml": text})

    def _job(self, user, count, **spec):
        user %= self._options.users
        leaf = user % self._options.queues
        return job(
            f"job{next(self._numbers)}", f"root.p{leaf // LEAVES_PER_PARENT}.q{leaf}", count, user=f"user{user}", **spec
        )

    def _end_one(self):
        self.cluster.finish(self._running.pop(self._chance.randrange(len(self._running))))
        self.cluster.add(*self._job(self._chance.randrange(self._options.users), 1))
        self.cluster.timeline.after(1 / ENDS_PER_S, self._end_one)


def measure(options, *, remembers):
    cluster = Scene(options, remembers=remembers).cluster
    cluster.run(WARM_UP_S)
    gc.disable()  # Most of what the collector would walk belongs to the model of the API server.
    cluster.begin_measuring()
    cluster.run(options.seconds)
    gc.enable()
    waiting = [info for info in cluster.engine.untimed.pods.values() if info.batch]
    cluster.report(remembers=remembers, estimated=sum(info.expected is not None for info in waiting) / len(waiting))
    return cluster.engine.cpu_s / cluster.elapsed_s


def main():
    parser = argument_parser(__doc__, nodes=250, cpu_max_s=120)
    parser.add_argument("--users", type=int, default=1000)
    parser.add_argument("--queues", type=int, default=100)
    parser.add_argument("--waiting", type=int, default=10_000, help="pods in the backlog")
    parser.add_argument("--seconds", type=int, default=300, help="of the cluster's time")
    options = parser.parse_args()
    with_memory, without = measure(options, remembers=True), measure(options, remembers=False)
    print(json.dumps({"cores_for_memory": round(with_memory - without, 4)}))


if __name__ == "__main__":
    main()
