import gzip
import logging
import math
from dataclasses import fields
from pathlib import Path

import pytest

from moorage.config.keys import HOT_REFRESH, KEYS
from moorage.config.layers import UNPACKED_MAX_BYTES, Entry
from moorage.config.revision import Revision, revise
from moorage.config.settings import Settings
from tests.config.config_maps import TIMEOUT, configs, defaults, packed

ACCESS = "admissionController.accessControl"


def read(*config_maps, after=None):
    return revise(after or Revision(), {each.name: each for each in config_maps})


def errors(revision):
    return [str(finding) for finding in revision.findings if finding.is_error]


def warnings(revision):
    return [str(finding) for finding in revision.findings if not finding.is_error]


# Layers


def test_without_config_maps_the_defaults_apply():
    assert read() == Revision({}, Settings(), (), {})


@pytest.mark.parametrize(
    ("config_maps", "seconds"),
    [
        ([defaults({TIMEOUT: "1s"}), configs()], 1),
        ([defaults({TIMEOUT: "1s"}, {f"{TIMEOUT}.gz": packed("2s")})], 2),
        ([configs({TIMEOUT: "3s"}), defaults({}, {f"{TIMEOUT}.gz": packed("2s")})], 3),
        ([configs({TIMEOUT: "3s"}, {f"{TIMEOUT}.GZ": packed("4s")})], 4),
    ],
)
def test_configs_outrank_defaults_and_within_each_binary_data_outranks_data(config_maps, seconds):
    assert read(*config_maps).settings.volume_bind_timeout_s == seconds


def test_removing_a_key_or_a_config_map_uncovers_the_next_layer():
    lower = defaults({TIMEOUT: "1s"})
    both = read(lower, configs({TIMEOUT: "2s"}))
    assert read(lower, configs(), after=both).settings.volume_bind_timeout_s == 1
    assert read(lower, after=both).settings.volume_bind_timeout_s == 1
    assert read(after=both).settings == Settings()


def test_a_hidden_value_is_not_judged():
    assert read(defaults({TIMEOUT: "soon"}), configs({TIMEOUT: "2s"})).findings == ()


def test_an_empty_queue_document_hides_the_one_below():
    revision = read(defaults({"queues.yaml": "partitions: []"}), configs({"queues.yaml": ""}))
    assert revision.queue_document == Entry("yunikorn-configs", "")


def test_the_policy_group_names_the_queue_document_which_is_kept_as_written():
    documents = defaults({"queues.yaml": "a: 1", "night.yaml": "\n  b: 2\r\n"})
    revision = read(documents, configs({"service.policyGroup": "night\n"}))
    assert revision.queue_document == Entry("yunikorn-defaults", "\n  b: 2\r\n")


# Compressed values


def test_gzip_files_that_were_joined_unpack_as_one():
    assert read(configs({}, {"queues.yaml.gz": packed("a: ") + packed("1")})).queue_document.text == "a: 1"


@pytest.mark.parametrize(
    ("value", "problem"),
    [
        pytest.param(b"partitions: []", "cannot be unpacked", id="not compressed"),
        pytest.param(packed("text")[:-3], "cannot be unpacked", id="cut short"),
        pytest.param(packed("text")[:-8] + bytes(8), "cannot be unpacked", id="wrong checksum"),
        pytest.param(packed("text")[:10] + b"\xff" * 20, "cannot be unpacked", id="garbled"),
        pytest.param(b"", "is empty", id="empty"),
        pytest.param(gzip.compress("text".encode("utf-16")), "UTF-8", id="not UTF-8"),
        pytest.param(packed("x" * 2**20) * 200, "past 16 MiB", id="bomb"),
    ],
)
def test_a_corrupt_value_is_an_error_and_never_uncovers_another_layer(value, problem):
    lower, corrupt = defaults({"queues.yaml": "lower"}), configs({"queues.yaml": "plain"}, {"queues.yaml.gz": value})
    at_start = read(lower, corrupt)
    assert at_start.queue_document is None
    [error] = errors(at_start)
    assert error.startswith("queues.yaml.gz in yunikorn-configs")
    assert problem in error

    good = read(lower, configs({}, {"queues.yaml.gz": packed("good")}))
    assert read(lower, corrupt, after=good).queue_document.text == "good"


def test_the_size_limit_is_for_all_of_a_config_maps_values_together():
    half = packed("x" * (UNPACKED_MAX_BYTES // 2))
    revision = read(configs({}, {"a.gz": half, "b.gz": half, "c.gz": packed("x")}))
    assert revision.entries.keys() == {"a", "b"}
    assert [finding.key for finding in revision.findings] == ["c.gz"]


def test_binary_data_under_another_suffix_hides_nothing_and_gets_a_warning():
    revision = read(configs({"queues.yaml": "plain"}, {"queues.yaml.zip": b"PK"}))
    assert revision.queue_document.text == "plain"
    [warning] = warnings(revision)
    assert warning.startswith("queues.yaml.zip in yunikorn-configs is ignored")


# Keys


@pytest.mark.parametrize(
    ("key", "text", "expected"),
    [
        (TIMEOUT, "1m30s", Settings(volume_bind_timeout_s=90)),
        (TIMEOUT, "\N{BYTE ORDER MARK} 2s\t\r\n", Settings(volume_bind_timeout_s=2)),
        ("service.disableGangScheduling", "True", Settings(gang_scheduling_disabled=True)),
        ("service.policyGroup", "night", Settings(policy_group="night")),
        (HOT_REFRESH, "0", Settings(hot_refresh=False)),
        ("admissionController.filtering.generateUniqueAppId", "t", Settings(unique_application_ids=True)),
        ("kubernetes.qps", "50", Settings(qps=50)),
        ("kubernetes.qps", "-1", Settings(qps=math.inf)),
        ("kubernetes.burst", "75", Settings(burst=75)),
        ("log.level", "debug", Settings(log_levels={"": logging.DEBUG})),
        ("log.core.scheduler.level", "Warn", Settings(log_levels={"core.scheduler": logging.WARNING})),
        ("service.schedulingInterval", "0", Settings()),
        ("service.operatorPlugins", "general,spark-k8s-operator", Settings()),
        ("event.trackingEnabled", "false", Settings(tracks_events=False)),
        ("admissionController.filtering.bypassNamespaces", "^kube-system$", Settings()),
        ("admissionController.accessControl.externalUsers", " ^a$,, b ", Settings(external_users=("^a$", "b"))),
        ("admissionController.webHook.amServiceName", "", Settings()),
    ],
)
def test_a_good_value_changes_its_own_setting_and_draws_no_remark(key, text, expected):
    revision = read(configs({key: text}))
    assert (revision.settings, revision.findings) == (expected, ())


@pytest.mark.parametrize(
    ("text", "level"),
    [("-9", "DEBUG"), ("-1", "DEBUG"), ("0", "INFO"), ("warning", "WARNING"), ("2", "ERROR"), ("9", "CRITICAL")],
)
def test_a_log_level_may_be_a_number_which_is_clamped(text, level):
    assert read(configs({"log.level": text})).settings.log_levels == {"": getattr(logging, level)}


def test_every_setting_has_a_key_and_every_key_is_documented():
    assert {key.setting for key in KEYS.values() if key.setting} | {"log_levels"} == {f.name for f in fields(Settings)}
    page = (Path(__file__).parents[2] / "docs/configuration.md").read_text(encoding="utf-8")
    assert [name for name in KEYS if f"`{name}`" not in page] == []


# Mistakes


@pytest.mark.parametrize(
    ("key", "text", "remedy"),
    [
        (TIMEOUT, "10", "a duration such as"),
        (TIMEOUT, "", "remove the key"),
        (TIMEOUT, "0", "above zero"),
        ("service.disableGangScheduling", "yes", "true or false"),
        ("service.dispatchTimeout", "1d", "a duration such as"),
        ("service.placeholderRunAsUser", "root", "a whole number"),
        ("kubernetes.qps", "0", "-1 for no limit"),
        ("kubernetes.qps", "1.5", "a whole number"),
        ("kubernetes.burst", "-5", "above zero"),
        ("log.shim.level", "loud", "DEBUG, INFO"),
        ("admissionController.filtering.bypassNamespaces", "a,(b", "RE2"),
        ("admissionController.webHook.amServiceName", "a.b", "the name of a Service"),
    ],
)
def test_a_bad_value_is_named_with_its_remedy_and_blocks_no_other_key(key, text, remedy):
    revision = read(configs({key: text, "service.policyGroup": "night"}), after=read())
    assert revision.settings == Settings(policy_group="night")
    [error] = errors(revision)
    assert error.startswith(f"{key} in yunikorn-configs cannot be {text!r}")
    assert remedy in error
    assert "the default is in force" in error


@pytest.mark.parametrize(
    ("key", "settings", "consequence"),
    [
        ("kubernetes.qps", Settings(qps=5), "no pod is scheduled"),
        ("service.placeholderRunAsUser", Settings(), "no pod is scheduled"),
        ("event.maxStreams", Settings(streams_max=0), "the strictest value, '0', is in force"),
        (f"{ACCESS}.trustControllers", Settings(trusts_controllers=False), "the webhook denies"),
        (f"{ACCESS}.systemUsers", Settings(system_users=()), "the webhook denies"),
        (f"{ACCESS}.bypassAuth", Settings(), "the default is in force"),
        (TIMEOUT, Settings(), "the default is in force"),
    ],
)
def test_a_value_that_is_bad_from_the_start_loosens_nothing_until_it_is_mended(key, settings, consequence):
    revision = read(configs({key: "(("}), after=read(configs({key: "("})))
    assert (revision.settings, revision.halts_scheduling) == (settings, consequence == "no pod is scheduled")
    assert f"Until then {consequence}" in errors(revision)[0]
    assert read(configs(), after=revision) == read()


def test_a_policy_group_that_misses_every_document_is_an_error():
    revision = read(configs({"service.policyGroup": "nihgt", "night.yaml": ""}))
    assert revision.has_unreadable_queue_document
    assert "names the queue document 'nihgt.yaml', but there is only ['night.yaml']" in errors(revision)[0]


def test_the_last_good_value_outlasts_any_number_of_bad_ones():
    revision = read(configs({TIMEOUT: "2m", "log.core.level": "ERROR"}))
    for text in ("2", "two"):
        revision = read(defaults({TIMEOUT: "1s"}), configs({TIMEOUT: text, "log.core.level": "loud"}), after=revision)
    assert revision.settings == Settings(volume_bind_timeout_s=120, log_levels={"core": logging.ERROR})
    assert "the last good value, '2m', is in force" in errors(revision)[0]


def test_a_huge_bad_value_makes_a_short_message_on_one_line():
    [error] = errors(read(configs({TIMEOUT: "line\n" * 100_000})))
    assert len(error) < 400
    assert error.isprintable()


@pytest.mark.parametrize(
    ("key", "advice"),
    [
        ("service.volumeBindTimout", f"Did you mean {TIMEOUT}?"),
        ("servce.volumeBindTimeout", f"Did you mean {TIMEOUT}?"),
        ("Kubernetes.QPS", "Did you mean kubernetes.qps?"),
        ("service.instanceTypeNodeLabelKey", "Did you mean service.nodeInstanceTypeNodeLabelKey?"),
        ("log.levle", "Did you mean log.level?"),
        ("service.colour", "Correct or remove it."),
    ],
)
def test_a_mistyped_key_gets_a_warning_and_no_error(key, advice):
    revision = read(configs({key: "1s"}))
    assert (revision.settings, errors(revision)) == (Settings(), [])
    assert warnings(revision) == [f"{key} in yunikorn-configs is not a known key, and has no effect. {advice}"]


# Hot refresh


def test_the_update_that_pauses_reloads_is_applied_and_later_ones_wait_for_it_to_be_undone():
    paused = read(configs({HOT_REFRESH: "false", TIMEOUT: "1s"}), after=read())
    assert (paused.settings.volume_bind_timeout_s, paused.findings) == (1, ())

    waiting = read(configs({HOT_REFRESH: "false", TIMEOUT: "2s", "queues.yaml": "new"}), after=paused)
    assert (waiting.settings, waiting.queue_document) == (paused.settings, None)
    [warning] = warnings(waiting)
    assert f"changes to queues.yaml, {TIMEOUT} wait" in warning

    resumed = read(configs({TIMEOUT: "2s"}), after=waiting)
    assert (resumed.settings, resumed.findings) == (Settings(volume_bind_timeout_s=2), ())


def test_values_are_still_checked_while_reloads_are_paused():
    paused = read(configs({HOT_REFRESH: "false"}))
    revision = read(configs({HOT_REFRESH: "maybe"}), after=paused)
    assert revision.settings is paused.settings
    assert len(errors(revision)) == 1
