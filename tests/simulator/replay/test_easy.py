"""On nodes that are all alike, backfill starts every job in the second that the EASY formulas do."""

from random import Random
from typing import NamedTuple

import pytest

from moorage.simulator.replay.run import replay
from moorage.simulator.replay.scenario import Job, Replicas, Scenario
from tests.manifests import node, pod

NODES = 12


class Wish(NamedTuple):
    number: int
    submit_s: int
    size: int
    run_s: int
    limit_s: int


def draw(chance):
    """Times are coarse, so that ties are common."""
    submit_s = 0
    for number in range(60):
        submit_s += chance.choice([0, 10, 10, 50])
        limit_s = chance.choice([20, 50, 100, 400])
        size = chance.choice([1, 1, 2, 3, 5, 8, NODES])
        yield Wish(number, submit_s, size, chance.choice([10, limit_s // 2, limit_s]), limit_s)


def easy(wishes, order):
    starts, now_s = {}, 0
    while len(starts) < len(wishes):
        while (due := next_to_start(wishes, starts, now_s, order)) is not None:
            starts[due] = now_s
        moments = (*(each.submit_s for each in wishes), *(at_s + each.run_s for each, at_s in starts.items()))
        now_s = min(each for each in moments if each > now_s)
    return [starts[each] for each in wishes]


def next_to_start(wishes, starts, now_s, order):
    running = [each for each, at_s in starts.items() if at_s + each.run_s > now_s]
    line = [each for each in wishes if each.submit_s <= now_s and each not in starts]
    if not line:
        return None
    first, *others = line

    def free_at(moment_s):
        return NODES - sum(each.size for each in running if starts[each] + each.limit_s > moment_s)

    if first.size <= free_at(now_s):
        return first
    shadow_s = min(end_s for each in running if free_at(end_s := starts[each] + each.limit_s) >= first.size)
    for each in sorted(others, key=lambda each: each.limit_s) if order == "shortest" else others:
        is_harmless = now_s + each.limit_s <= shadow_s or each.size <= free_at(shadow_s) - first.size
        if each.size <= free_at(now_s) and is_harmless:
            return each
    return None


@pytest.mark.parametrize("order", ["arrival", "shortest"])
@pytest.mark.parametrize("seed", range(6))
def test_every_start_is_the_textbook_one(seed, order):
    wishes = list(draw(Random(seed)))
    jobs = tuple(
        Job(name, each.submit_s, (Replicas(pod(name), each.size),), each.run_s, True, each.limit_s, name)
        for each in wishes
        for name in [f"job{each.number:02}"]
    )
    outcome = replay(Scenario(tuple(node(f"n{number}", cpu=1) for number in range(NODES)), jobs), backfill=order)
    assert [each.start_s for each in outcome.jobs] == easy(wishes, order)
