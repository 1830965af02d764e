"""Usage over time, budgets, and what past usage means for a pod."""

import re

import pytest
from playwright.sync_api import expect

from moorage.engine.view import Account, Past, day_of
from tests.dashboard.scene import HOSTILE
from tests.engine.remembering import HOUR, gpu_job, teams
from tests.engine.staging import GPU
from tests.manifests import config_map, node

EACH_DAY = {
    Account("root.a", "ann", "ml"): {GPU: 30 * HOUR, "cpu": 1000 * HOUR, "pods": HOUR},
    Account("root.b", HOSTILE, "etl"): {GPU: 10 * HOUR, "pods": HOUR},
}


def test_usage_is_charted_and_narrowed_and_explains_a_pods_place(site, own_visit):
    now_s, visit = int(site.cluster.timeline.now_s), own_visit
    expect(visit.open("usage").locator(".empty").first).to_contain_text("No core-hours were used")
    _, archive = Past.of_days(dict.fromkeys(range(day_of(now_s) - 60, day_of(now_s)), EACH_DAY), now_s).config_maps(
        "yunikorn"
    )
    budgets = {"a": {"moorage.budget": f"{GPU}=500h"}, "b": {}, "c": {"moorage.budget": "cpu=0h"}}
    queues = teams({"moorage.fairshare.halflife": "168h"}, **budgets)
    site.settle(archive, config_map("yunikorn-configs", {"queues.yaml": queues}), node("n", resources={GPU: "4"}))

    page = visit.open("usage", span="last")
    expect(page.locator(".lead")).to_have_text("1,240 GPU-hours were used from 1 Dec to 31 Dec, UTC.")
    expect(page.locator(".days > div")).to_have_count(31)
    larger, smaller = (each.bounding_box()["height"] for each in page.locator(".days > div").first.locator("i").all())
    assert larger / smaller == pytest.approx(3, abs=0.1)
    page.locator(".days > div").last.hover()
    expect(page.locator("#tip")).to_contain_text("31 Dec: 40")
    expect(visit.row("root.a")).to_contain_text(re.compile(r"420 of 500 GPU-hours a month84%Nearly spentin 16\sd"))
    expect(visit.row("root.c")).to_contain_text("Spent: new jobs wait")

    visit.follow(HOSTILE)
    expect(page.locator(".lead")).to_contain_text("310 GPU-hours")
    expect(page.locator(".ranking a")).to_have_text(["root.b", HOSTILE])
    visit.open("usage", span="7d", resource="cpu")
    expect(page.locator(".lead")).to_contain_text("6 core-hours")

    site.settle(*gpu_job("sitter", "b"))
    site.settle(*gpu_job("heavy", "a"), *gpu_job("light", "b"))
    visit.open("pod", namespace="default", name="heavy-0")
    expect(page.locator(".card", has_text="Past usage")).to_contain_text("puts queue root.a behind 1 other queue")
