"""The dashboard behind a proxy, for a visitor who is signed in and for one who is not."""

from playwright.sync_api import expect

from tests.dashboard.browser import Visit
from tests.manifests import namespace, node, pod
from tests.web.tenants import Rights

PROXIED = {"X-Forwarded-For": "192.0.2.1"}


def test_a_stranger_is_told_how_to_get_in_and_a_tenant_sees_their_own_work(browser, site):
    teams = [(namespace(team), pod(f"{team}-big", 9, app=f"{team}-etl", namespace=team)) for team in ("red", "blue")]
    site.settle(node("n"), *teams[0], *teams[1])
    Rights(red={"red"}).guard(site.app, site.cluster.engine)

    with Visit(browser, site.url, extra_http_headers=PROXIED) as visit:
        page = visit.open("applications")
        expect(visit.view).to_contain_text("kubectl -n yunikorn port-forward service/yunikorn-service 9080")
        expect(page.locator("#pulse")).to_have_text("Not signed in")

        visit.context.set_extra_http_headers(PROXIED | {"Authorization": "Bearer red"})
        visit.refresh()
        expect(visit.rows).to_contain_text(["red-etl"])
        assert all("401" in complaint for complaint in visit.complaints)
        visit.complaints.clear()
        expect(page.locator("#pulse")).to_have_text("Live, your namespaces")
        for view in page.locator("#menu a").all_inner_texts():
            assert view != "Health"
            visit.follow(view, within="#menu")
            expect(page.locator("#title")).to_have_text(view)
            expect(visit.view).to_have_attribute("aria-busy", "false")
            expect(visit.view).not_to_contain_text("blue-")
