"""The two ConfigMaps, through a real API server."""

import base64

from tests.cluster.proxy import BINDING
from tests.cluster.waiting import eventually, stays
from tests.config.config_maps import TIMEOUT, packed
from tests.manifests import config_map, node, pod

UNIQUE_IDS = "admissionController.filtering.generateUniqueAppId"


def failed_checks(cluster):
    return [check for check in cluster.rest("scheduler/healthcheck")["HealthChecks"] if not check["Succeeded"]]


def test_a_bad_value_stops_nothing_and_is_reported_once_until_it_is_mended(cluster):
    cluster.configure({TIMEOUT: "soon", UNIQUE_IDS: "true"})
    *_, first = cluster.create(node("n"), pod("first"))
    cluster.start_scheduler()
    cluster.wait_bound("first")
    assert cluster.applications().keys() == {f"default-{first['metadata']['uid']}"}
    assert (cluster.http("/healthz").status, cluster.http("/readyz").status) == (200, 200)

    [event] = eventually(lambda: cluster.events("yunikorn-configs", "InvalidConfiguration"))
    assert (event["type"], event["involvedObject"]["kind"]) == ("Warning", "ConfigMap")
    assert event["message"].startswith(f"{TIMEOUT} in yunikorn-configs cannot be 'soon'")
    assert [check["DiagnosisMessage"] for check in failed_checks(cluster)] == [event["message"]]

    eventually(lambda: cluster.proxy.count("watch configmaps") == 1)
    cluster.proxy.expire("configmaps")
    eventually(lambda: cluster.proxy.count("list configmaps") > 1 and cluster.proxy.count("watch configmaps") > 1)
    cluster.configure({TIMEOUT: "1m"})
    eventually(lambda: not failed_checks(cluster))
    assert cluster.log().count(event["message"]) == 1


def test_a_compressed_value_outranks_the_defaults_until_its_config_map_is_deleted(cluster):
    cluster.configure({"log.core.config.level": "INFO"}, name="yunikorn-defaults")
    silence = {"log.core.config.level.gz": base64.b64encode(packed("FATAL\n")).decode()}
    cluster.create(config_map("yunikorn-configs", {"service.colour": "red"}) | {"binaryData": silence})
    cluster.start_scheduler()
    eventually(lambda: cluster.events("yunikorn-configs", "IgnoredConfiguration"))
    assert "\tcore.config\t" not in cluster.log()

    cluster.api.delete("ConfigMap", "yunikorn-configs", "yunikorn")
    eventually(lambda: "\tcore.config\t" in cluster.log())


def test_a_compressed_value_that_came_out_empty_is_reported(cluster):
    cluster.create(config_map("yunikorn-defaults", {}) | {"binaryData": {"queues.yaml.gz": "", "other.gz": None}})
    cluster.start_scheduler()
    eventually(lambda: len(cluster.events("yunikorn-defaults", "InvalidConfiguration")) == 2)
    cluster.api.delete("ConfigMap", "yunikorn-defaults", "yunikorn")
    eventually(lambda: not failed_checks(cluster))


def test_a_rate_limit_holds_bindings_back_until_it_is_lifted(cluster):
    cluster.configure({"kubernetes.qps": "1", "kubernetes.burst": "1"})
    cluster.create(node("n"))
    cluster.api.create_all(pod(f"p{index}", cpu="10m") for index in range(100))
    cluster.start_scheduler()
    eventually(lambda: cluster.proxy.count(BINDING) >= 2)
    stays(lambda: cluster.proxy.count(BINDING) < 100, 2)

    cluster.configure({"kubernetes.qps": None, "kubernetes.burst": None})
    eventually(lambda: len(cluster.placements()) == 100)  # Under the limit, this would outlast the wait.
