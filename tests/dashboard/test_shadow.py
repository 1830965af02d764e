from playwright.sync_api import expect

from moorage.engine.engine import Engine
from tests.dashboard.browser import Visit
from tests.dashboard.site import Site
from tests.manifests import node, pod

HOSTILE = "<img src=x onerror=alert(1)>"


def test_a_shadow_lists_its_disagreements_and_links_to_the_pods(browser):
    with Site(Engine(shadows=True)) as site, Visit(browser, site.url) as visit:
        site.settle(node("n"), pod("big", cpu=9), pod("small", annotations={"yunikorn.apache.org/app-id": HOSTILE}))
        site.settle(seconds=30)
        site.do(lambda: site.cluster.change_pod("big", {"spec": {"nodeName": "n"}}))
        site.settle()
        visit.open()
        visit.follow("Shadow", within="#menu")
        expect(visit.view).to_contain_text("1 binding judged, and 2 disagreements.")
        expect(visit.row("Would not bind")).to_contain_text("too little cpu")
        expect(visit.row("Would start")).to_contain_text(HOSTILE)
        visit.follow("small")
        expect(visit.page.locator("#title")).to_contain_text("small")


def test_a_real_scheduler_has_no_such_view_in_its_menu(visit):
    visit.open()
    expect(visit.page.locator("#menu")).not_to_contain_text("Shadow")
