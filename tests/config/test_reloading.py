"""The engine's part: when ConfigMaps are applied, and what is said about them."""

import pytest

from moorage.config.keys import HOT_REFRESH
from moorage.config.queues.reader import read_queues
from moorage.config.settings import Settings
from moorage.engine.commands import Announce, ReadQueues
from moorage.engine.engine import Budget, Engine
from moorage.engine.events import Changed, Deleted, Listed, QueuesRead
from moorage.model.kinds import CONFIG_MAP, POD
from moorage.simulator.world import Scheduler, World
from tests.config.config_maps import TIMEOUT, configs, defaults
from tests.manifests import config_map, node, pod
from tests.queue_files import document, queue

UNIQUE_IDS = "admissionController.filtering.generateUniqueAppId"


@pytest.fixture
def engine():
    return Engine()


def said(engine, event):
    engine.handle(event, 0)
    return engine.decide(0, Budget())


def listed(*config_maps):
    return Listed(CONFIG_MAP, list(config_maps), 0)


def test_changes_and_deletions_apply_at_once(engine):
    [log] = said(engine, Changed(CONFIG_MAP, configs({TIMEOUT: "5s"})))
    assert (engine.settings.volume_bind_timeout_s, log.fields) == (5, {"keys": [TIMEOUT]})
    said(engine, Deleted(CONFIG_MAP, configs()))
    assert engine.settings == Settings()


def test_a_list_is_applied_as_one_change(engine):
    # Read alone, the first would draw a complaint, and pause reloads before the second was seen.
    [log] = said(engine, listed(defaults({HOT_REFRESH: "false", TIMEOUT: "soon"}), configs({TIMEOUT: "5s"})))
    assert (engine.settings.volume_bind_timeout_s, log.level) == (5, "info")


@pytest.mark.parametrize(
    ("key", "level", "reason"),
    [(TIMEOUT, "error", "InvalidConfiguration"), ("service.timeout", "warning", "IgnoredConfiguration")],
)
def test_a_mistake_is_logged_and_announced_on_its_own_config_map(engine, key, level, reason):
    *_, log, event = said(engine, listed(defaults({key: "soon"}), configs()))
    assert (log.level, log.logger) == (level, "core.config")
    assert (event.kind, event.subject.name) == (CONFIG_MAP, "yunikorn-defaults")
    assert (event.type, event.reason, event.note) == ("Warning", reason, log.message)


@pytest.mark.parametrize("hot_refresh", ["true", "false"])
def test_a_relist_of_unchanged_config_maps_changes_and_repeats_nothing(engine, hot_refresh):
    said(engine, listed(configs({HOT_REFRESH: hot_refresh, TIMEOUT: "5s"})))
    messy = configs({HOT_REFRESH: hot_refresh, TIMEOUT: "soon", "service.x": "", "queues.yaml": "partitions: []"})
    assert said(engine, Changed(CONFIG_MAP, messy))
    settings = engine.settings
    assert said(engine, listed(messy)) == []
    assert engine.settings is settings


def test_a_mistake_is_announced_again_only_after_it_was_mended(engine):
    updates = [{TIMEOUT: "soon"}, {TIMEOUT: "soon", "log.level": "WARN"}, {}, {TIMEOUT: "soon"}]
    commands = [said(engine, Changed(CONFIG_MAP, configs(data))) for data in updates]
    assert [sum(isinstance(command, Announce) for command in each) for each in commands] == [1, 0, 0, 1]


def test_a_queue_document_is_read_once_and_a_newer_one_overtakes_it(engine):
    def readings(event):
        return [command for command in said(engine, event) if isinstance(command, ReadQueues)]

    old, new = document(queue("old")), document(queue("new"))
    [first] = readings(listed(configs({"queues.yaml": old})))
    assert readings(Changed(CONFIG_MAP, configs({"queues.yaml": new}))) == []
    [second] = readings(QueuesRead(first, read_queues(old)))
    assert (second.text, engine.tree.root.children) == (new, {})
    assert readings(QueuesRead(second, read_queues(new))) == []
    assert readings(Changed(CONFIG_MAP, configs({"queues.yaml": new, TIMEOUT: "5s"}))) == []
    assert list(engine.tree.root.children) == ["new"]


def test_unique_ids_apply_to_pods_found_at_start_up_and_a_change_only_to_later_pods():
    world = World()
    early = world.server.create(pod("early"))
    world.server.create(config_map("yunikorn-configs", {UNIQUE_IDS: "true"}))
    world.start(scheduler := Scheduler(world.server, world.timeline))
    world.server.delete(CONFIG_MAP, "yunikorn/yunikorn-configs")
    late = world.server.create(pod("late"))
    world.server.patch(POD, early.key, {"metadata": {"labels": {"touched": "yes"}}})
    world.run(1)
    ids = [scheduler.engine.pods[each.uid].application.id for each in (early, late)]
    assert ids == [f"default-{early.uid}", "yunikorn-default-autogen"]


@pytest.mark.parametrize("hot_refresh", ["true", "false"])
@pytest.mark.parametrize("queues", [{}, {"queues.yaml": document(queue("default"))}])
def test_a_start_with_a_bad_limit_schedules_nothing_until_it_is_mended(hot_refresh, queues):
    world = World()
    world.server.create(node("n"))
    waiting = world.server.create(pod("p"))
    world.server.create(config_map("yunikorn-configs", {"kubernetes.qps": "5O", HOT_REFRESH: hot_refresh} | queues))
    world.start(Scheduler(world.server, world.timeline))
    world.run(60)
    assert [each.node for each in world.server.views(POD)] == [""]
    world.server.patch(CONFIG_MAP, "yunikorn/yunikorn-configs", {"data": {"kubernetes.qps": "50"}})
    world.run(1)
    assert [(each.uid, each.node) for each in world.server.views(POD)] == [(waiting.uid, "n")]


def test_a_slip_in_the_policy_group_keeps_the_queues(engine):
    text = document(queue("night"))
    [*_, reading] = said(engine, listed(configs({"service.policyGroup": "night", "night.yaml": text})))
    said(engine, QueuesRead(reading, read_queues(text)))
    said(engine, Changed(CONFIG_MAP, configs({"service.policyGroup": "nihgt", "night.yaml": text})))
    assert list(engine.tree.root.children) == ["night"]
