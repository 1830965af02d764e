"""What all views have in common: links, keys, themes, refreshes, and bad days."""

import re

from playwright.sync_api import expect

from moorage.engine.events import WatchLost, WatchResumed
from moorage.model.kinds import NODE
from tests.dashboard.browser import Visit
from tests.manifests import node, pod

MENU = ("", "waiting", "queues", "applications", "nodes", "people", "events", "health")


def test_search_sort_and_page_are_all_in_the_link(visit):
    page = visit.open("nodes")
    page.keyboard.press("/")
    page.keyboard.type("SPARE")
    expect(page.locator(".pager")).to_contain_text("1\u201350 of 120")
    expect(page.locator("#search")).to_be_focused()
    visit.follow("Node", within="thead")
    expect(visit.rows.first).to_contain_text("spare-119")
    visit.follow("Next")
    expect(page).to_have_url(re.compile(r"#/nodes\?q=SPARE&sort=-name&page=2$"))
    page.reload()
    expect(visit.rows.first).to_contain_text("spare-069")
    expect(page.locator("#search")).to_have_value("SPARE")


def test_the_first_tab_stop_skips_the_menu_and_the_theme_is_remembered(browser, scene):
    with Visit(browser, scene.url, color_scheme="dark") as visit:
        page = visit.open("queues")
        page.keyboard.press("Tab")
        expect(page.locator("#skip")).to_be_in_viewport()
        page.keyboard.press("Enter")
        expect(page.locator("h1")).to_be_focused()
        expect(page.locator("h1")).to_have_text("Queues")

        expect(page.locator("html")).to_have_css("color-scheme", "dark")
        page.get_by_role("button", name="Light theme").click()
        page.reload()
        expect(page.locator("html")).to_have_css("color-scheme", "light")


def test_no_view_is_wider_than_a_phone(browser, scene):
    with Visit(browser, scene.url, viewport={"width": 375, "height": 700}) as visit:
        for path in MENU:
            assert visit.open(path).evaluate("() => document.documentElement.scrollWidth") == 375, path


def test_a_refresh_takes_neither_focus_nor_scroll_nor_selection(site, own_visit):
    site.settle(*(node(f"n{number:02}") for number in range(40)))
    page = own_visit.open("nodes", sort="-cpu")
    link = own_visit.row("n30").get_by_role("link")
    link.focus()
    page.evaluate("() => scrollTo(0, 900)")
    site.settle(pod("mover", nodeName="n30"))
    expect(own_visit.rows.first).to_contain_text("n30")  # By the timer.
    expect(link).to_be_focused()
    assert abs(page.evaluate("() => scrollY") - 900) < 60  # The browser may anchor on a row that has moved down.

    own_visit.row("n20").get_by_role("link").select_text()
    site.settle(pod("other", 2, nodeName="n20"))
    own_visit.refresh()
    expect(page.locator("#pulse")).to_have_text("Held for selection")
    assert page.evaluate("() => String(getSelection())") == "n20"
    page.evaluate("() => getSelection().empty()")
    own_visit.refresh()
    expect(own_visit.rows.first).to_contain_text("n20")


def test_events_arrive_by_themselves_until_paused(site, own_visit):
    own_visit.open("events", topic="cluster", q="added node")
    site.settle(node("first"))
    expect(own_visit.rows).to_have_count(1)
    own_visit.follow("Pause")
    site.settle(node("second"))
    own_visit.page.reload()
    expect(own_visit.rows).to_contain_text(["first"])
    own_visit.follow("Resume")
    expect(own_visit.rows).to_contain_text(["second", "first"])


def test_an_empty_cluster_an_unready_scheduler_and_a_lost_one_each_say_so(site, own_visit):
    for path, words in {
        "": "The cluster has no nodes.",
        "waiting": "Nothing waits.",
        "applications": "No application is active.",
        "nodes": "knows of no nodes",
        "people": "Nobody has an active application.",
        "nowhere": "There is no such view.",
        "health": "Every check passes.",
    }.items():
        own_visit.open(path)
        expect(own_visit.view).to_contain_text(words)
    page, banner = own_visit.open("queues"), own_visit.page.get_by_role("alert")

    site.do(lambda: site.cluster.scheduler.receive(WatchLost(NODE)))
    own_visit.refresh()
    expect(banner).to_contain_text("It cannot list or watch nodes")
    site.do(lambda: site.cluster.scheduler.receive(WatchResumed(NODE)))

    own_visit.context.set_offline(True)
    own_visit.refresh()
    expect(banner).to_contain_text("No contact with the scheduler. It does not answer. What you see is from")
    expect(own_visit.rows.first).to_contain_text("root")
    own_visit.context.set_offline(False)
    expect(page.locator("#pulse")).to_have_text("Live")
    expect(banner).to_be_empty()
    own_visit.complaints = [each for each in own_visit.complaints if "ERR_INTERNET_DISCONNECTED" not in each]
