"""Usage and budgets, as the API gives them."""

import json

import pytest

from moorage.engine.usage import reading, record
from moorage.engine.view import DAY_S, Account, Past, date_of, day_of
from moorage.model.kinds import CONFIG_MAP, POD
from tests.device_manifests import DEVICES, device_claim, device_class, device_slice, share, shareable, user_of
from tests.engine.remembering import HOUR, gpu_job, teams
from tests.engine.staging import GPU
from tests.gang_manifests import group_pods, pod_group
from tests.manifests import config_map, namespace, node
from tests.prometheus import Scrape
from tests.queue_files import identity, job
from tests.web.tenants import RED, Rights

ARCHIVE = "moorage-yunikorn-usage-1"
PAST = {
    Account("root.a", "ann", "red", "H100"): {GPU: HOUR, "cpu": 2000 * HOUR},
    Account("root.ab.x", "bo", "blue", ""): {GPU: 2 * HOUR},
    Account("root.ab.y", "ann", "blue", ""): {"cpu": 500},
}


@pytest.fixture
def site(unstarted):
    """It is the 15th of January, and each of the 60 days before has had the same usage."""
    server, today = unstarted.world.server, day_of(unstarted.world.timeline.now_s)
    assert str(date_of(today)) == "2027-01-15"
    for each in Past.of_days(dict.fromkeys(range(today - 60, today), PAST), today * DAY_S).config_maps("yunikorn"):
        server.create(each)
    unstarted.world.start(unstarted.scheduler)
    unstarted.create(
        node("n", 16, resources={GPU: "8"}, labels={"nvidia.com/gpu.product": "H100"}),
        *map(namespace, ("red", "blue", "default")),
    )
    configure(unstarted, a={}, b={})
    return unstarted


def configure(site, **queues):
    site.create(config_map("yunikorn-configs", {"queues.yaml": teams(**queues)}))


def get(site, path, **options):
    reply = site.request(f"/api/v1/{path}", **options)
    assert reply.status == 200, reply.text
    return json.loads(reply.text)


def used(site, query, resource=GPU, **options):
    rows = get(site, f"usage?{query}", **options)["rows"]
    return {row["name"]: row["resourceSeconds"].get(resource, 0) for row in rows}


def test_running_pods_count_up_to_the_second_and_cpu_is_in_core_seconds(site):
    site.create(*gpu_job("train", "b", "cy"), *job("plain", "root.b", user="di", cpu="500m"))
    site.world.run(99)
    assert used(site, "by=user&since=0s") == {"cy": 400, "di": 0}
    assert used(site, "by=queue&queue=root.b", "cpu") == {"root.b": 50}
    site.delete(POD, "default/train-0")
    site.world.run(50)
    assert used(site, "by=namespace&since=0s") == {"default": 400}


def test_a_claimed_share_of_a_gpu_counts_as_that_fraction(site):
    site.create(device_class(), device_slice("n", shareable("gpu0", "32Gi")), device_claim("c", share("8Gi")))
    site.create(user_of("c", name="p", annotations=identity("root.b")))
    site.world.run(399)
    assert used(site, "by=gpu-model&since=0s", DEVICES) == {"H100": 100}
    assert Scrape(site.request("/metrics").text)("moorage_queue_resource_seconds_total", resource=DEVICES) == 100


@pytest.mark.parametrize(
    ("query", "hours"),
    [
        ("", {"root.a": 60, "root.ab.x": 120, "root.ab.y": 0}),
        ("by=user&month=last", {"ann": 31, "bo": 62}),
        ("by=namespace&month=this", {"blue": 28, "red": 14}),
        ("by=gpu-model&month=2026-12", {"(unknown)": 62, "H100": 31}),
        ("by=day&since=2027-01-01T23:00&until=2027-01-02T01:00", {"2027-01-01": 3, "2027-01-02": 3}),
        ("by=day&since=2026-12-31&until=2027-01", {"2026-12-31": 3}),
        ("queue=root.a", {"root.a": 60}),
        ("queue=Root.AB&by=user", {"ann": 0, "bo": 120}),
        ("user=ann&namespace=red", {"root.a": 60}),
        ("month=2020-01", {}),
    ],
)
def test_usage_is_grouped_and_filtered_by_whole_days(site, query, hours):
    assert used(site, query) == {name: each * HOUR for name, each in hours.items()}


@pytest.mark.parametrize(
    ("query", "days"),
    [
        ("", ["2026-11-16", "2027-01-15"]),
        ("month=last", ["2026-12-01", "2026-12-31"]),
        ("since=999999999w&until=9999-12-31", ["2026-11-16", "2027-01-15"]),
        ("since=2030-01", [None, None]),
    ],
)
def test_the_answer_says_which_days_it_covers(site, query, days):
    answer = get(site, f"usage?{query}")
    assert [answer["firstDay"], answer["lastDay"]] == days


@pytest.mark.parametrize(
    "query", ["by=team", "since=soon", "month=2026-13", "month=last&since=7d", "since=1d&until=2d"]
)
def test_a_bad_question_is_told_what_is_wrong(site, query):
    reply = site.request(f"/api/v1/usage?{query}")
    assert (reply.status, query.partition("=")[0] in json.loads(reply.text)["message"]) == (400, True)


def test_a_tenant_sees_only_the_usage_of_their_namespaces(site):
    Rights(red={"red"}).guard(site.app, site.engine)
    assert used(site, "by=user", "cpu") == {"ann": 60 * (2 * HOUR + 0.5), "bo": 0}
    assert used(site, "by=user", "cpu", headers=RED) == {"ann": 60 * 2 * HOUR}
    assert used(site, "namespace=blue", headers=RED) == {}


def test_archived_days_are_unpacked_once_and_again_when_they_change(site, monkeypatch):
    unpacked = []
    monkeypatch.setattr(reading, "rows_of_day", lambda day: unpacked.append(day) or record.rows_of_day(day))
    assert used(site, "")["root.a"] == used(site, "")["root.a"] == 60 * HOUR
    assert len(unpacked) == 60
    site.world.server.patch(CONFIG_MAP, f"yunikorn/{ARCHIVE}", {"binaryData": {"2027-01-02.json.gz": b"rubbish"}})
    site.world.run(1)
    assert used(site, "")["root.a"] == 59 * HOUR
    assert get(site, "usage")["warnings"] == ["The stored usage of 2027-01-02 is damaged"]
    assert len(unpacked) == 60 + 14
    site.world.server.patch(CONFIG_MAP, f"yunikorn/{ARCHIVE}", {"binaryData": {"2027-01-02.json.gz": unpacked[0]}})
    site.world.run(1)
    assert (used(site, "")["root.a"], get(site, "usage")["warnings"]) == (60 * HOUR, [])


def test_budgets_are_current_and_listed_before_anybody_uses_them(site):
    monthly = {"moorage.budget": f"{GPU}=20h,cpu=100h", "moorage.budget.user": f"{GPU}=15h"}
    configure(site, a=monthly, b={"moorage.budget": f"{GPU}=1h", "moorage.budget.period": "day"})
    site.create(*gpu_job("train", "a", "cy", namespace="red"))
    site.world.run(99)
    rows = get(site, "budgets")["rows"]
    assert [(each["queue"], each["user"], each["usedSeconds"], each["limitSeconds"] / HOUR) for each in rows] == [
        ("root.a", "", 14 * HOUR + 400, 20),
        ("root.a", "", 28 * HOUR, 100),
        ("root.a", "ann", 14 * HOUR, 15),
        ("root.a", "cy", 400, 15),
        ("root.b", "", 0, 1),
    ]
    assert [str(date_of(each["renews"] // DAY_S)) for each in (rows[0], rows[-1])] == ["2027-02-01", "2027-01-16"]
    assert [each["user"] for each in get(site, "budgets?queue=root.a&user=ann")["rows"]] == ["", "", "ann"]
    Rights(red={"red"}).guard(site.app, site.engine)
    assert {each["user"] for each in get(site, "budgets", headers=RED)["rows"]} == {"", "cy"}


def test_metrics_have_usage_since_the_start_and_budgets_without_users_names(site):
    configure(site, a={"moorage.budget": "cpu=100h", "moorage.budget.user": f"{GPU}=14h"}, b={})
    site.create(*gpu_job("train", "b", "cy"))
    site.world.run(99)
    text = site.request("/metrics").text
    scrape = Scrape(text)
    assert scrape.by("queue", "moorage_queue_resource_seconds_total", resource=GPU) == {"root.b": 400}
    budget = scrape.by("state", "moorage_queue_budget_resource_seconds", queue="root.a", resource="vcore")
    assert budget == {"used": 28_000 * HOUR, "limit": 100_000 * HOUR}
    assert str(date_of(int(scrape("moorage_queue_budget_renewal_timestamp_seconds")) // DAY_S)) == "2027-02-01"
    assert scrape.by("queue", "moorage_queue_spent_user_budgets") == {"root.a": 1}
    assert '"ann"' not in text
    assert scrape("moorage_usage_record_failing") == 0
    site.create(config_map("moorage-yunikorn-usage-2", {"version": "9"}))
    assert Scrape(site.request("/metrics").text)("moorage_usage_record_failing") == 1


def test_a_gang_that_starts_before_its_estimate_counts_once_with_the_difference(site):
    site.create(*job("old", "root.a", cpu=16, activeDeadlineSeconds=1000))
    site.create(pod_group("g", 3), *group_pods("g", 3, "root.b"))
    site.world.run(598)
    site.delete(POD, "default/old-0")
    scrape, name = Scrape(site.request("/metrics").text), "moorage_start_estimate_error_seconds"
    assert scrape.by("started", f"{name}_count") == {"early": 1}
    assert scrape(f"{name}_sum", started="early") == 400
