import json

import pytest
import yaml

from moorage.config.queues.reader import BUILT_IN
from moorage.config.yaml_text import LIMITS
from moorage.model.kinds import CONFIG_MAP
from tests.config.queues.documents import EXAMPLES, accepted, document, wide
from tests.manifests import config_map

WRITTEN = """\
partitions:
  - preemption: {enabled: false}
    nodesortpolicy: {resourceweights: {vcore: 3, pods: 0.5}}
    placementrules: [{name: user}]
    queues:
      - {name: Lab, submitACL: ada, resources: {max: {vcore: 1500m}}, limits: [{users: [ada], maxapplications: 1}]}
"""


def shown(site, accept="*/*"):
    reply = site.request("/ws/v1/config", headers={"Accept": accept})
    assert reply.status == 200, reply.text
    return reply


def validation(site, body, **options):
    reply = site.request("/ws/v1/validate-conf", "POST", body, **options)
    assert reply.status == 200
    return json.loads(reply.text)


def test_json_has_yunikorns_spellings_and_the_parts_that_it_always_shows(site):
    config = site.engine.configuration.queues = accepted(WRITTEN)
    template = {"ChildTemplate": {"Resources": {}}}
    limit = {"Limit": "", "Users": ["ada"], "MaxApplications": 1}
    lab = {"Name": "Lab", "SubmitACL": "ada", "Resources": {"Max": {"vcore": "1500m"}}, "Limits": [limit], **template}
    partition = {
        "Name": "default",
        "Queues": [{"Name": "root", "Parent": True, "Resources": {}, "Queues": [lab], **template}],
        "PlacementRules": [{"Name": "user", "Filter": {"Type": ""}}],
        "Preemption": {"Enabled": False},
        "NodeSortPolicy": {"Type": "", "ResourceWeights": {"vcore": 3, "pods": 0.5}},
        "UserGroupResolver": {},
    }
    assert json.loads(shown(site, "application/json").text) == {
        "Partitions": [partition],
        "Checksum": config.checksum,
        "DeadlockDetectionEnabled": False,
        "DeadlockTimeoutSeconds": 60,
    }


def test_any_other_accept_header_gets_yaml_with_the_other_keys_of_the_config_maps(site):
    assert "extra" not in yaml.safe_load(shown(site).text)
    site.create(config_map("yunikorn-configs", {"log.level": "WARN", "spare.yaml": "x"}))
    reply = shown(site, "application/json, */*")
    assert reply.headers["Content-Type"] == "application/x-yaml; charset=UTF-8"
    body = yaml.safe_load(reply.text)
    assert (body["checksum"], body["extra"]) == (BUILT_IN.checksum, {"log.level": "WARN"})
    assert body["partitions"][0]["queues"] == [{"name": "root", "parent": True, "submitacl": "*"}]
    site.delete(CONFIG_MAP, "yunikorn/yunikorn-configs")
    assert "extra" not in yaml.safe_load(shown(site).text)


def test_the_yaml_follows_the_configuration_and_reads_back_as_the_same(site):
    for text in (WRITTEN, wide(300), *(example.read_text() for example in EXAMPLES)):
        config = site.engine.configuration.queues = accepted(text)
        again = accepted(shown(site).text.partition("\nchecksum: ")[0])
        assert json.loads(again.partitions_json) == json.loads(config.partitions_json)


def test_a_good_document_is_allowed_and_changes_nothing(site):
    text = wide(1000) + "\n"
    checksum = accepted(text).checksum
    assert validation(site, text) == {"allowed": True, "checksum": checksum}
    assert validation(site, f"{text[:-1]}checksum: {checksum}\n")["checksumMatch"]
    assert site.engine.configuration.queues is BUILT_IN


def test_what_is_not_portable_is_allowed_with_its_finding(site):
    verdict = validation(site, WRITTEN.encode("utf-16"))
    assert (verdict["allowed"], [each["level"] for each in verdict["findings"]]) == (True, ["not portable"])
    assert "reason" not in verdict


def test_the_reason_for_a_refusal_has_every_error(site):
    verdict = validation(site, document("name: a, x: 1", "name: b, y: 1"))
    assert verdict["allowed"] is False
    assert [line[:14] for line in verdict["reason"].splitlines()] == ["line 7: root.a", "line 8: root.b"]


@pytest.mark.filterwarnings("ignore:Sending a large body")
def test_a_body_that_is_too_large_is_refused_even_if_it_comes_compressed(site):
    body = b"#" * (2 * LIMITS.size_max)
    assert "larger than 10 MiB" in validation(site, body, compress="gzip")["reason"]


def test_a_body_that_is_not_what_its_header_says_is_refused(site):
    assert "wrongly encoded" in validation(site, b"partitions: []", headers={"Content-Encoding": "gzip"})["reason"]


@pytest.mark.parametrize("path", ["/ws/v1/config", "/debug/fullstatedump"])
def test_only_settings_show_their_values(site, path):
    keys = {"ldap.bind": "hunter2", "admissionController.BindPassword": "hunter2", "service.clusterId": "north"}
    site.create(config_map("yunikorn-configs", keys))
    for form in ("application/json", "*/*"):
        text = site.request(path, headers={"Accept": form}).text
        assert ("hunter2" in text, "ldap.bind" in text, "north" in text) == (False, True, True)
