import asyncio
import logging
import math
from unittest.mock import Mock

from moorage.config.settings import Settings
from moorage.engine.events import WatchResumed
from moorage.kube.writer import Limits
from moorage.model.kinds import POD
from moorage.service.driver import Driver
from moorage.web.metrics.timings import Timings


def idle_engine():
    engine = Mock(settings=Settings(), ready=False)
    engine.decide.return_value = []
    engine.next_decision_s.return_value = math.inf
    return engine


async def many_turns():
    for _ in range(100):
        await asyncio.sleep(0)


def drive(engine, logs, scenario):
    """The one mock stands for both the engine and its view."""

    async def run():
        driver = Driver(engine, engine, Mock(), Limits(), lambda: 0, logs, Timings())
        running = asyncio.create_task(driver.run())
        await many_turns()
        await scenario(driver)
        driver.stop()
        await running

    asyncio.run(run())


def test_the_engine_is_asked_once_for_a_batch_of_events_and_never_while_idle():
    engine = idle_engine()

    async def scenario(driver):
        assert engine.decide.call_count == 1
        for _ in range(3):
            driver.deliver(WatchResumed(POD))
        await many_turns()
        assert (engine.handle.call_count, engine.decide.call_count) == (3, 2)

    drive(engine, Mock(), scenario)


def test_new_settings_reach_the_log_and_slow_the_engine_to_the_rate_limit():
    engine, logs = idle_engine(), Mock()

    async def scenario(driver):
        engine.settings = Settings(qps=5, log_levels={"": logging.DEBUG})
        driver.deliver(WatchResumed(POD))
        await many_turns()
        logs.set_levels.assert_called_with({"": logging.DEBUG})
        _, budget, _ = engine.decide.call_args.args
        assert (budget.placements, budget.conditions) == (5, 5)

    drive(engine, logs, scenario)
