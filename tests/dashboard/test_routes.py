"""The dashboard's own routes and files, without a browser."""

import pytest

from moorage.web.dashboard.events import KEPT_MAX
from moorage.web.dashboard.listing import PAGE_ROWS
from tests.dashboard.scene import refuse_once
from tests.manifests import node, pod
from tests.queue_files import identity, job

ROUTES = ("status", "overview", "waiting", "queues", "applications", "application", "nodes", "node", "people", "events")


def test_pages_cover_a_long_list_once_and_in_order(site):
    names = [f"p{number * 7919 % 1000:03}" for number in range(620)]
    site.settle(*(pod(name, app="many") for name in names))
    pages = [site.get("waiting", sort="-name", page=page) for page in range(1, len(names) // PAGE_ROWS + 2)]
    assert [row["name"] for page in pages for row in page["rows"]] == sorted(names, reverse=True)


@pytest.mark.parametrize(
    "nonsense", ["", "-", "0", "-3", "²", "9" * 5000, "__class__", "\0"], ids=lambda text: text[:9].strip("\0")
)
def test_a_link_that_makes_no_sense_still_gets_an_answer(scene, nonsense):
    for route in ROUTES:
        for name in ("page", "sort", "until", "span", "resource", "tab", "q", "name"):
            scene.get(route, **{name: nonsense})


def test_a_page_past_the_end_is_the_last(scene):
    assert scene.get("nodes", page=99)["page"] == 3


def test_room_that_is_only_kept_is_not_shown_as_used(scene):
    [torch] = scene.get("applications", q="torch")["rows"]
    assert (torch["used"], torch["gangs"][0]["kept"]["idle"]["cpu"]) == ({}, 4000)


def test_an_id_that_is_used_again_has_a_link_for_each_run(site):
    site.settle(node("n"), *job("nightly"))
    site.do(lambda: site.cluster.delete("nightly-0"))
    site.settle(seconds=60)
    site.settle(*job("nightly"))
    [first] = site.get("applications", tab="finished")["rows"]
    name = {"namespace": "default", "id": "nightly"}
    assert site.get("application", **name)["application"]["state"] == "Running"
    assert site.get("application", **name, submitted=first["submitted"])["application"]["state"] == "Completed"


def test_a_pod_that_a_reservation_keeps_out_is_not_said_to_fit_no_node(site):
    site.settle(node("n", cpu=4), pod("old", cpu=2, app="old"))
    site.settle(pod("big", cpu=4, app="big"))
    site.settle(pod("small", cpu=1, app="small"))
    states = {row["name"]: row["state"] for row in site.get("waiting")["rows"]}
    assert states == {"big": "Unschedulable", "small": "RoomKeptForAnother"}


def test_an_application_whose_id_is_taken_shows_what_the_api_calls_it(site):
    site.settle(pod("first", app="etl"))
    site.settle(pod("second", app="etl", namespace="other"))
    assert site.get("application", namespace="other", id="etl")["application"]["publicId"] == "etl.other"


def test_a_huge_name_does_not_make_a_huge_answer(site):
    huge = "x" * 100_000
    site.settle(pod("p", annotations=identity(user=huge, groups=[huge]) | {"yunikorn.apache.org/app-id": huge}))
    for route in ROUTES:
        assert len(site.request(f"api/v1/dashboard/{route}").data) < 20_000


def test_a_flood_of_routine_events_does_not_wash_out_a_failure(site):
    refuse_once(site, "unlucky")
    site.settle(node("a", pods=5000), node("b", pods=5000), pod("unlucky"))
    site.settle(*job("flood", count=KEPT_MAX + 1, cpu=None, memory=None))
    assert site.get("events", topic="pods")["total"] == KEPT_MAX
    assert [row["what"] for row in site.get("events", q="unlucky")["rows"]] == ["RolledBack"]


def test_the_page_has_a_strict_policy_and_is_sent_again_only_if_it_has_changed(scene):
    page = scene.request("")
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]
    assert "unsafe" not in page.headers["Content-Security-Policy"]
    assert scene.request("", headers={"If-None-Match": page.headers["ETag"]}).status == 304


@pytest.mark.parametrize("path", ["static/missing.js", "static/..%2Fassets.py", "static/views"])
def test_only_its_own_files_are_served(scene, path):
    assert scene.request(path).status == 404
