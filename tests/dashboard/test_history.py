"""What an earlier process has recorded."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect

from moorage.engine.view import View
from moorage.history.keeper import Keeper
from moorage.history.location import VARIABLE
from moorage.web.history import attach
from tests.dashboard.browser import Visit
from tests.dashboard.site import Site
from tests.engine.staging import impatient, tenant
from tests.history.rig import Rig
from tests.manifests import namespace, node
from tests.web.tenants import RED, Rights


def record_a_preemption():
    with asyncio.Runner() as runner:
        rig = Rig(runner)
        rig.cluster.create(node("n", 8))
        rig.restart()
        rig.cluster.set_queues(impatient())
        rig.settle(tenant("sweep", cpu=8, namespace="red"), seconds=200)
        rig.settle(tenant("blue", "root.a", cpu=4, namespace="blue"), seconds=10)
        rig.cluster.finish("blue/blue")
        rig.settle()
        rig.close()


def test_finished_applications_and_what_preempted_them_outlive_a_restart(browser, tmp_path, monkeypatch):
    monkeypatch.setenv(VARIABLE, str(tmp_path / "history.db"))
    with ThreadPoolExecutor() as pool:  # Playwright has an event loop in this thread.
        pool.submit(record_a_preemption).result()
    site = Site()
    keeper = Keeper(View(site.cluster.engine), lambda: site.cluster.timeline.now_s, "")
    attach(site.app, keeper)
    with site, Visit(browser, site.url) as visit:
        site.settle(namespace("red"), namespace("blue"), seconds=600)
        site.wait_for(keeper.catch_up())
        visit.open("applications", tab="finished")
        expect(visit.rows).to_have_count(2)
        expect(visit.row("sweep")).to_contain_text("waited 0\u00a0s, ran 3\u00a0min")
        visit.follow("sweep")
        expect(visit.view).to_contain_text("Preempted for pod blue/blue of application blue in queue root.a")

        Rights(red={"red"}).guard(site.app, site.cluster.engine)
        pages = "applications?tab=finished", "application?namespace=red&id=sweep"
        listed, shown = (site.request(f"api/v1/dashboard/{each}", headers=RED).data.decode() for each in pages)
        assert ("sweep" in listed, "another namespace" in shown, "blue" in listed + shown) == (True, True, False)
        site.wait_for(keeper.close())
