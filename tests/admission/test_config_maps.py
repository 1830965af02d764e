"""Which changes to the two ConfigMaps are let in."""

import pytest

from moorage.admission import routes
from moorage.admission.config_check import SHOWN_MAX, check_change
from tests.admission.reviews import DeniedError
from tests.config.config_maps import TIMEOUT, configs, defaults, packed
from tests.manifests import config_map


def document(maximum):
    return f"partitions: [{{queues: [{{name: root, queues: [{{name: a, resources: {{max: {maximum}}}}}]}}]}}]"


GOOD, BAD = document("{memory: 1Gi}"), document("{memory: plenty}")


def check(before, after):
    return check_change({each.name: each for each in before}, {each.name: each for each in after})


@pytest.mark.parametrize(
    ("after", "cause"),
    [
        ([configs({"queues.yaml": BAD})], "queues.yaml in yunikorn-configs, line 1: root.a"),
        ([defaults(binary={"queues.yaml.gz": packed(BAD)})], "plenty"),
        ([configs(binary={"queues.yaml.gz": b"not gzip"})], "cannot be unpacked"),
        ([configs({TIMEOUT: "10"})], "Write a duration"),
        ([configs({"admissionController.filtering.bypassNamespaces": "("})], "RE2"),
    ],
)
def test_a_new_mistake_is_refused_with_its_cause(after, cause):
    denial = check([], after).denial
    assert cause in denial
    assert "in force" not in denial


@pytest.mark.parametrize(
    ("before", "after"),
    [({"queues.yaml": GOOD}, {}), ({"queues.yaml": GOOD}, {"queues.yaml": GOOD, "service.policyGroup": "night"})],
)
def test_a_change_that_uncovers_a_bad_document_is_refused(before, after):
    lower = defaults({"queues.yaml": BAD, "night.yaml": BAD})
    assert "yunikorn-defaults" in check([lower, configs(before)], [lower, configs(after)]).denial


def test_old_mistakes_do_not_block_an_unrelated_change():
    broken = {"queues.yaml": BAD, TIMEOUT: "10"}
    verdict = check([configs(broken)], [configs(broken | {"log.level": "DEBUG"})])
    assert not verdict.denial
    assert TIMEOUT in verdict.warnings[0]


def test_a_flood_of_mistakes_is_cut_short():
    verdict = check([], [configs({f"{family}.{n}.level": "x" for n in range(50) for family in ("log", "service")})])
    assert len(verdict.denial.splitlines()) == len(verdict.warnings) == SHOWN_MAX + 1


def test_the_other_map_counts_and_warnings_are_passed_on(webhook):
    webhook.learn(config_map("yunikorn-defaults", {"service.policyGroup": "night"}))
    with pytest.raises(DeniedError, match="plenty"):
        webhook.admit(config_map("yunikorn-configs", {"night.yaml": BAD}))
    webhook.admit(config_map("yunikorn-configs", {"night.yaml": document("{memory: 1.5Gi}"), "log.levl": "INFO"}))
    assert "Did you mean log.level?" in webhook.warnings[0]
    assert "YuniKorn would refuse" in webhook.warnings[1]


def test_other_config_maps_are_not_ours_to_judge(webhook):
    elsewhere = config_map("yunikorn-configs", {"queues.yaml": BAD})
    elsewhere["metadata"]["namespace"] = "default"
    webhook.admit(elsewhere)
    webhook.admit(config_map("unrelated", {"queues.yaml": BAD}))


def test_a_check_that_takes_too_long_lets_the_change_in_and_says_so(webhook, monkeypatch):
    monkeypatch.setattr(routes, "CHECK_TIME_MAX_S", 0.001)
    webhook.admit(config_map("yunikorn-configs", {"queues.yaml": BAD}))
    assert "was not checked" in webhook.warnings[0]
