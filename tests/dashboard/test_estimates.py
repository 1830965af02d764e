"""Start estimates, wherever the dashboard shows something that waits."""

import re

from playwright.sync_api import expect

from tests.engine.staging import gang
from tests.manifests import config_map, node
from tests.queue_files import document, job, queue

SOON = re.compile(r"in\s1[56]\smin")


def test_the_first_job_has_a_promise_and_those_behind_it_have_a_forecast(site, own_visit):
    queues = document(queue("default", properties={"moorage.backfill": "arrival"}))
    site.settle(config_map("yunikorn-configs", {"queues.yaml": queues}), node("n"))
    site.settle(*job("old", cpu=2, activeDeadlineSeconds=1000))
    site.settle(*gang("coscheduling", "big", 4))
    site.settle(*job("long"))
    visit = own_visit

    page = visit.open("applications")
    expect(visit.row("big")).to_contain_text(SOON)
    expect(visit.row("long").get_by_title("expected to start at about")).to_have_text(re.compile(r"in ~1\sh"))
    visit.follow("big")
    expect(page.locator(".facts")).to_contain_text(SOON)
    expect(visit.view).to_contain_text("when the time limit of default/old-0 ends")
    expect(visit.view).to_contain_text("Kept for it: ")

    for path, row in (("nodes", "n"), ("queues", "default")):
        visit.open(path)
        expect(visit.row(row)).to_contain_text(re.compile(r"2\sCPU.*for PodGroup big \(starts in\s1[56]\smin"))

    visit.open("waiting")
    expect(visit.rows.filter(has_text=SOON)).to_have_count(4)
    expect(visit.row("long-0")).to_contain_text("Room kept for another")
    visit.follow("long-0")
    expect(page.locator(".facts")).to_contain_text("Room kept for another")
    expect(page.locator(".lead")).to_contain_text("could go around with a time limit of at most")
    expect(page.locator(".card", has_text="When it starts")).to_contain_text("a guess of an hour")
