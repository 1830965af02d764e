"""A few hundred seeds of the fault simulation. `python -m tests.simulation` runs more."""

import subprocess
import sys

from tests.simulation import chaos

REPLAY = """
from tests.simulation import chaos
print([(event.subject.name, event.note, event.at_s) for seed in range(8) for event in chaos.run(seed).events])
"""


def test_every_invariant_holds_under_faults():
    done = subprocess.run(
        [sys.executable, "-m", "tests.simulation", "--seeds=300"], capture_output=True, text=True, check=False
    )
    assert done.stdout == "300 seeds passed\n", done.stderr


def test_a_seed_replays_exactly_in_another_process():
    def trace(hash_seed):
        return subprocess.check_output([sys.executable, "-c", REPLAY], env={"PYTHONHASHSEED": hash_seed})

    assert trace("1") == trace("2")


def test_the_seeds_reach_every_way_back_to_the_queue():
    reasons = {"Scheduled", "FailedScheduling", "PodBindFailure", "AssumePodFailed", "PodVolumesBindFailure"}
    assert _never_reached(reasons, lambda simulation: {event.reason for event in simulation.events}) == set()


def test_the_seeds_reach_every_turn_of_a_gang_and_every_kind_of_eviction_and_of_backfill():
    def reached(simulation):
        return {
            *simulation.feats,
            *(event.action for event in simulation.events),
            *(log.message for log in simulation.logs),
        }

    gangs = {"swap", "PlaceholderTimeOut", "GangSchedulingFailed", "a gang gave up its part", "PodGroup started"}
    evictions = {"eviction for a guarantee", "eviction for a DaemonSet", "eviction for a quota", "gang preemption"}
    backfill = {"short pod went around", "long pod went beside"}
    assert _never_reached(gangs | evictions | backfill, reached) == set()


def _never_reached(wanted, reached):
    """It stops as soon as it can, which is usually within a few dozen seeds."""
    for seed in range(500):
        if not (wanted := wanted - reached(chaos.run(seed))):
            break
    return wanted
