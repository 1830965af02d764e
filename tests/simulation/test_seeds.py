"""The first seeds of the fault simulation. `python -m tests.simulation` runs more."""

import subprocess
import sys
from functools import cache
from typing import NamedTuple

import pytest

from tests.simulation import chaos

QUICK_SEEDS, SEEDS = 20, 120
RARE_CASES = {
    "owed devices": 636,
    "plans in a cycle": 1350,
    "a claim shared with a victim": 617,
    "a spare member that is further ahead than its gang": 3271,
    "a victim's tainted device": 3738,
    "reserves above a lowered maximum": 4099,
    "a device that comes free on another node": 4157,
    "a held pod's condition backs off": 6026,
    "a controller goes on under a spent budget": 9726,
}
REPLAY = """
from tests.simulation import chaos
print([(event.subject.name, event.note, event.at_s) for seed in range(8) for event in chaos.run(seed).events])
"""


class Reached(NamedTuple):
    reasons: set[str]
    happenings: set[str]


@cache  # The tests of what the seeds reach need not run them again.
def run(seed):
    simulation = chaos.run(seed)
    actions, messages = (event.action for event in simulation.events), (log.message for log in simulation.logs)
    return Reached({event.reason for event in simulation.events}, {*simulation.feats, *actions, *messages})


@pytest.mark.parametrize(
    "seed", [*range(QUICK_SEEDS), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(QUICK_SEEDS, SEEDS))]
)
def test_every_invariant_holds_under_faults(seed):
    """The simulation asserts them as it runs. `python -m tests.simulation.trace SEED` shows what happened."""
    run(seed)


@pytest.mark.parametrize("seed", RARE_CASES.values(), ids=RARE_CASES)
def test_so_they_do_in_rare_cases(seed):
    run(seed)


@pytest.mark.slow
def test_a_seed_replays_exactly_in_another_process():
    def trace(hash_seed):
        return subprocess.check_output([sys.executable, "-c", REPLAY], env={"PYTHONHASHSEED": hash_seed})

    assert trace("1") == trace("2")


@pytest.mark.slow
def test_the_seeds_reach_every_way_back_to_the_queue():
    reasons = {"Scheduled", "FailedScheduling", "PodBindFailure", "AssumePodFailed", "PodVolumesBindFailure"}
    assert _never_reached(reasons, lambda reached: reached.reasons) == set()


@pytest.mark.slow
def test_the_seeds_reach_every_turn_of_a_gang_and_every_kind_of_eviction_and_of_backfill():
    gangs = {"swap", "PlaceholderTimeOut", "GangSchedulingFailed", "a gang gave up its part", "PodGroup started"}
    gangs |= {"subgroup started", "bound within a topology"}
    evictions = {"eviction for a guarantee", "eviction for a DaemonSet", "eviction for a quota", "gang preemption"}
    evictions |= {"eviction of a whole PodGroup", "eviction for a device", "move"}
    backfill = {"short pod went around", "long pod went beside"}
    devices = {"shared device", "extended resource"}
    assert _never_reached(gangs | evictions | backfill | devices, lambda reached: reached.happenings) == set()


@pytest.mark.slow
def test_the_seeds_reach_every_order():
    orders = {"a pod was held", "start after a boost", "start after a move", "eviction for a priority"}
    assert _never_reached(orders | {"the built-in policy has taken over"}, lambda reached: reached.happenings) == set()


@pytest.mark.slow
def test_the_seeds_reach_every_check_of_usage():
    usage = {"usage was restored", "usage was exact", "a budget held a pod", "a pod started under a budget"}
    assert _never_reached(usage, lambda reached: reached.happenings) == set()


def _never_reached(wanted, part):
    """It stops as soon as it can, which is usually within a few dozen seeds."""
    for seed in range(500):
        if not (wanted := wanted - part(run(seed))):
            break
    return wanted
