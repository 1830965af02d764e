"""The job history behind the routes."""

import json

import pytest

from moorage.engine.view import View
from moorage.history.keeper import Keeper
from moorage.web.history import attach
from tests.manifests import node, pod
from tests.web.tenants import OPERATOR, RED, Rights, stage

PATH = "/api/v1/history"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "history.db"


@pytest.fixture
def write(unstarted, path):
    """Starts the scheduler, and gives a function that has its history written."""
    keeper = Keeper(View(unstarted.engine), lambda: unstarted.world.timeline.now_s, str(path))
    with pytest.warns(DeprecationWarning, match="started or joined"):
        attach(unstarted.app, keeper)
    unstarted.world.start(unstarted.scheduler)
    yield lambda: unstarted.with_client(lambda _: keeper.catch_up())
    unstarted.with_client(lambda _: keeper.close())


def test_a_tenant_sees_only_their_own_jobs_and_not_who_preempted_them(unstarted, write):
    site = unstarted
    Rights(red={"red"}, operator={""}).guard(site.app, site.engine)
    stage(site)
    write()
    own, all_of_it = (site.request(PATH, headers=each).text for each in (RED, OPERATOR))
    assert "blue" not in own
    assert "Preempted for a pod of another namespace" in own
    assert json.loads(site.request(f"{PATH}?namespace=blue", headers=RED).text)["rows"] == []
    [victim] = [row for row in json.loads(all_of_it)["rows"] if row["name"] == "red-victim"]
    assert victim["preemptions"][0]["by"]["pod"] == "blue-claimant"


def test_trouble_fails_the_health_check_and_shows_in_the_metrics_while_pods_are_bound(unstarted, write, path):
    site = unstarted
    Rights(red={"red"}).guard(site.app, site.engine)
    path.write_text("Something else, and long enough to be taken for a header. " * 3)
    site.create(node("n"), pod("p"))
    write()
    [failed] = [each for each in site.rest("scheduler/healthcheck")["HealthChecks"] if not each["Succeeded"]]
    assert (failed["Name"], failed["DiagnosisMessage"].endswith("file is not a database")) == ("Job history", True)
    assert {"moorage_history_failing 1", "moorage_history_backlog 3"} <= set(site.request("/metrics").text.splitlines())
    local, tenant = site.request(PATH), site.request(PATH, headers=RED)
    assert (local.status, str(path) in local.text, tenant.status, str(path) in tenant.text) == (503, True, 503, False)

    path.unlink()
    write()
    assert site.rest("scheduler/healthcheck")["Healthy"]
    assert [row["state"] for row in json.loads(site.request(PATH).text)["rows"]] == ["Running"]


@pytest.mark.parametrize("query", ["since=soon", "limit=0", "limit=99999", "continue=x", "continue=1:%00"])
def test_a_bad_question_is_refused(unstarted, write, query):
    assert unstarted.request(f"{PATH}?{query}").status == 400


def test_a_scheduler_without_a_history_says_how_to_get_one(site):
    assert "start it with --history" in site.request(PATH).text
