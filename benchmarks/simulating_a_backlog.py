"""What waiting costs `moorage simulate`: python -m benchmarks.simulating_a_backlog

Jobs of 12 sizes of pod in 30 queues are all submitted at once to nodes of 16 CPUs, and then to so many nodes that none
has to wait. The figures are the CPU time of the replay, without the start of the program and the reading of files.
"""

import argparse
import cProfile
import gc
import json
import random
import time
from itertools import count, product

from moorage.simulator.replay.run import replay
from moorage.simulator.replay.scenario import Job, Replicas, Scenario
from tests import manifests
from tests.queue_files import document, identity, queue

NODE_CPUS, QUEUES = 16, 30
POD_SIZES = list(product((1, 2, 4, 8), (1, 2, 4)))  # CPUs, and GiB for each CPU.
JOB_SIZES = 1, 1, 2, 4, 8, 16, 32


def jobs(pods, *, gangs):
    chance, names = random.Random(1), (f"job{number}" for number in count())
    while pods:
        (cpus, gib), size = chance.choice(POD_SIZES), min(chance.choice(JOB_SIZES), pods)
        name, leaf = next(names), f"root.q{chance.randrange(QUEUES)}"
        pod = manifests.pod(name, cpus, f"{cpus * gib}Gi", app=name, annotations=identity(leaf))
        yield Job(name, 0, (Replicas(pod, size),), run_s=chance.randint(60, 1200), gang=gangs and size > 1)
        pods -= size


def play(nodes, submitted, profile=None):
    """The CPU time, and the longest wait."""
    scenario = Scenario(tuple(manifests.node(f"n{number}", NODE_CPUS, "256Gi") for number in range(nodes)), submitted)
    queues = document(*(queue(f"q{number}") for number in range(QUEUES)))
    gc.collect()
    started_s = time.process_time()
    outcome = profile.runcall(replay, scenario, queues=queues) if profile else replay(scenario, queues=queues)
    return time.process_time() - started_s, max(job.start_s for job in outcome.jobs)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--pods", type=int, default=6000)
    parser.add_argument("--nodes", type=int, default=300)
    parser.add_argument("--scene", action="append", choices=("gangs", "singly"), help="repeatable; default: both")
    parser.add_argument("--profile", action="store_true", help="print where the time goes on the full cluster")
    options = parser.parse_args()
    for scene in options.scene or ("gangs", "singly"):
        submitted = tuple(jobs(options.pods, gangs=scene == "gangs"))
        profile = cProfile.Profile() if options.profile else None
        roomy_s, wait_s = play(options.pods // 2, submitted)  # Any two pods fit a node.
        assert not wait_s
        full_s, wait_s = play(options.nodes, submitted, profile)
        figures = {"with_room_s": roomy_s, "full_s": full_s, "ratio": full_s / roomy_s, "longest_wait_s": wait_s}
        print(json.dumps({"scene": scene} | {name: round(value, 2) for name, value in figures.items()}), flush=True)
        if profile:
            profile.print_stats("cumtime")


if __name__ == "__main__":
    main()
