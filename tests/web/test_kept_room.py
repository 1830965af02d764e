"""Every view of kept room tells the same story."""

import json
import re

import pytest

from moorage.model.kinds import POD
from moorage.model.meta import timestamp
from tests.device_manifests import DEVICES, device_claim, device_class, device_slice, share, shareable, user_of, wanted
from tests.gang_manifests import group_pods, pod_group
from tests.manifests import config_map, node
from tests.queue_files import document, job, queue
from tests.web.tenants import RED, Rights


@pytest.fixture
def end_s(site):
    """A gang waits for six cores, of which three are idle."""
    site.create(config_map("yunikorn-configs", {"queues.yaml": document(queue("default", maximum={"vcore": 20}))}))
    site.create(node("n", 6), *job("old", cpu=3, activeDeadlineSeconds=1000))
    site.create(pod_group("big", 6), *group_pods("big", 6, cpu=1))
    site.create(*job("small"))
    site.world.run(20)
    return site.world.server.objects[POD]["default/old-0"].view.scheduled_s + 1000


def get(site, path, **options):
    reply = site.request(path, **options)
    assert reply.status == 200, reply.text
    return json.loads(reply.text)


def test_all_views_agree(site, end_s):
    until, idle = f"until {timestamp(end_s)}, its expected start", {"cpu": 3000, "memory": 640 * 2**20}
    common = {"owner": "PodGroup big", "queue": "root.default", "idle": idle}
    common |= {"basis": "start", "until": end_s, "untilInWords": until}
    where = {"namespace": "default", "nodes": {"n": idle}, "quotas": {"queue root.default": {"cpu": 6000}}}
    assert get(site, "/api/v1/kept")["rows"] == [common | where]

    on_node, in_queue = common | {"quota": {}}, common | {"quota": {"cpu": 6000}}
    assert [row["kept"] for row in get(site, "/api/v1/nodes")["rows"]] == [[on_node]]
    assert [row["kept"] for row in get(site, "/api/v1/queues")["rows"]] == [[on_node], [in_queue]]
    assert get(site, "/api/v1/dashboard/node?name=n")["node"]["keptFor"] == [on_node]
    in_brief = {"idle": idle, "quota": {"cpu": 6000}, "first": in_queue, "others": 0}
    assert get(site, "/api/v1/dashboard/queues")["rows"][1]["kept"] == in_brief
    application = get(site, "/api/v1/dashboard/application?namespace=default&id=big")["application"]
    assert (application["gangs"][0]["kept"], application["estimate"]["startTime"]) == (on_node, end_s)

    why = {each["name"]: each for each in get(site, "/api/v1/explanations")["pods"]}
    what = f"{until}: 3 cpu and 640Mi memory on node n; 6 cpu of the maximum for queue root.default."
    assert why["big-0"]["keptRoom"] == f"Room is kept for its gang {what}"
    assert why["small-0"]["summary"].startswith(f"Room is kept for PodGroup big {what}")
    assert site.world.server.objects[POD]["default/big-0"].view.condition.message.endswith(f"{until}.")

    metrics = site.request("/metrics").text
    assert 'moorage_kept_resource{queue="root.default",resource="vcore"} 3000\n' in metrics
    [cost] = re.findall(r'moorage_kept_resource_seconds_total{resource="vcore"} (\d+)', metrics)
    assert int(cost) == pytest.approx(3000 * 22, rel=0.05)


@pytest.mark.usefixtures("end_s")
def test_a_tenant_sees_how_much_is_kept_but_not_for_whom(site):
    Rights(red={"red"}).guard(site.app, site.engine)
    [row] = get(site, "/api/v1/kept", headers=RED)["rows"]
    assert (row["owner"], row["namespace"], row["idle"]["cpu"]) == ("a job of another namespace", "", 3000)


def test_every_view_counts_claimed_devices_and_their_shares(site):
    site.create(node("n"), device_class(), device_slice("n", shareable("gpu0"), shareable("gpu1")))
    site.create(device_claim("quarter", share("4Gi")), user_of("quarter", name="notebook", app="notebook"))
    site.create(device_claim("pair", wanted(count=2)), user_of("pair", name="training", app="training"))
    site.world.run(30)

    [kept], [shown] = get(site, "/api/v1/kept")["rows"], get(site, "/api/v1/nodes")["rows"]
    assert (shown["capacity"][DEVICES], shown["used"][DEVICES], kept["idle"][DEVICES]) == (2, 0.25, 1.75)
    assert get(site, "/api/v1/queues")["rows"][0]["used"][DEVICES] == 0.25
    assert re.search(r'queue_resource\{.*deviceclass.*"allocated"\} 0.25\n', site.request("/metrics").text)
    assert site.queue("root")["allocatedResource"][DEVICES] == 1  # YuniKorn's clients take only whole numbers.
    routes = [route.canonical for route in site.app.router.resources() if "{" not in route.canonical]
    for path in (each for each in routes if each.startswith(("/api/", "/ws/")) and "stream" not in each):
        assert site.request(path).status != 500, path
