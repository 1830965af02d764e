"""Some seeds of the busy cluster. `python -m tests.simulation --story busy` runs more."""

from functools import cache

import pytest

from tests.simulation.busy.story import Busy

QUICK_SEEDS, SEEDS = 10, 60


@cache  # The test of what the seeds reach need not run them again.
def run(seed):
    story = Busy(seed)
    story.play()
    return set(+story.simulation.feats)


@pytest.mark.parametrize(
    "seed", [*range(QUICK_SEEDS), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(QUICK_SEEDS, SEEDS))]
)
def test_no_job_waits_longer_than_the_rules_allow(seed):
    """`python -m tests.simulation.trace SEED busy` shows what happened."""
    run(seed)


@pytest.mark.parametrize("seed", [813, 1538])
def test_a_plan_outlasts_the_writing_and_release_of_claims(seed):
    run(seed)


@pytest.mark.parametrize("seed", [6124, 6173])
def test_a_bet_on_quota_need_not_lend(seed):
    run(seed)


@pytest.mark.slow
def test_the_seeds_give_every_check_something_to_judge():
    waits = {"room was kept", "a known start was kept", "a renamed gang started", "a renamed gang waited"}
    wanted = waits | {"advice was taken", "room was made"}
    for seed in range(300):
        if not (wanted := wanted - run(seed)):
            break
    assert wanted == set()


def test_a_gang_keeps_the_quota_that_it_has_saved_up_while_it_waits_for_nodes():
    run(1073)
