import asyncio
import time
from itertools import count

import pytest

from moorage.engine.commands import Bind
from moorage.engine.engine import Budget
from moorage.service import probes
from moorage.simulator.world import Scheduler, World
from moorage.web.metrics.timings import Timings
from tests.manifests import node, pod
from tests.prometheus import Scrape


def read(timings):
    return Scrape("".join(timings.text()))


def test_a_timed_engine_places_its_pods_and_the_searches_of_one_slice_in_so_many_are_measured():
    world, timings, pods = World(), Timings(), 3 * probes.SAMPLED_ONE_IN
    scheduler, timer = Scheduler(world.server, world.timeline), probes.SliceTimer(timings)
    for manifest in (node("n", cpu=pods), *(pod(f"p{number}") for number in range(pods))):
        world.server.create(manifest)
    world.start(scheduler)
    while scheduler.engine.pending.count:
        timer.decide(scheduler.engine, world.timeline.now_s, Budget(placements=1))
    metrics = read(timings)

    def seconds(name):
        return metrics(f"yunikorn_scheduler_{name}_milliseconds_sum")

    assert scheduler.engine.tree.root.in_use["pods"] == pods
    assert metrics("yunikorn_scheduler_trynode_evaluation_milliseconds_count") == 3
    assert metrics("yunikorn_scheduler_trynode_latency_milliseconds_count") == 3
    assert seconds("scheduling_cycle") > seconds("scheduling_latency") > seconds("trynode_evaluation") > 0


@pytest.mark.parametrize(("tick_s", "sizes"), [(0, [6]), (probes.SLICE_S * 2, [1] * 6)], ids=["quick", "slow"])
def test_a_slice_ends_when_its_time_is_up_but_not_before_its_first_step(tick_s, sizes):
    world, ticks = World(), count(step=tick_s)
    scheduler, timer = Scheduler(world.server, world.timeline), probes.SliceTimer(Timings(), lambda: next(ticks))
    for manifest in (node("n", cpu=6), *(pod(f"p{number}") for number in range(6))):
        world.server.create(manifest)
    world.start(scheduler)
    bound = []
    while scheduler.engine.pending.count:
        commands = timer.decide(scheduler.engine, world.timeline.now_s, Budget())
        bound.append(sum(isinstance(command, Bind) for command in commands))

    assert list(filter(None, bound)) == sizes


def test_a_stall_of_the_event_loop_is_measured():
    timings = Timings()

    async def stall():
        measuring = asyncio.create_task(probes.measure_lag(timings.lag))
        await asyncio.sleep(0)
        time.sleep(probes.LAG_PROBE_S + 0.06)  # noqa: ASYNC251
        await asyncio.sleep(0.01)
        measuring.cancel()

    asyncio.run(stall())
    assert read(timings)("moorage_event_loop_lag_seconds_sum") > 0.05
