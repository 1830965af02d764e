import pytest

from moorage.engine.core.job import Job
from moorage.engine.events import Listed, WatchLost, WatchResumed
from moorage.engine.placement.plan import Plan, Terms
from moorage.engine.view import View
from moorage.model.kinds import CONFIG_MAP, NODE, POD
from moorage.model.resources import Resources
from moorage.web import health
from moorage.web.health import FINDINGS_SHOWN_MAX
from tests.manifests import config_map, node, pod

STRAY = Resources(cpu=1)


def failures(site):
    report = site.rest("scheduler/healthcheck")
    failed = {check["Name"]: check["DiagnosisMessage"] for check in report["HealthChecks"] if not check["Succeeded"]}
    assert report["Healthy"] == (not failed)
    return failed


def probes(site):
    return site.request("/healthz").status, site.request("/readyz").status


def test_a_scheduler_is_alive_at_once_and_says_which_lists_it_waits_for(unstarted):
    unstarted.scheduler.receive(Listed(NODE, [], 0))
    assert probes(unstarted) == (200, 503)
    awaited = unstarted.request("/readyz").text
    assert ("pods" in awaited, " nodes" in awaited) == (True, False)
    unstarted.world.start(unstarted.scheduler)
    assert probes(unstarted) == (200, 200)


def test_a_scheduler_is_not_ready_while_it_cannot_see_pods(site):
    site.scheduler.receive(WatchLost(POD))
    assert probes(site) == (200, 503)
    site.scheduler.receive(WatchResumed(POD))
    assert probes(site) == (200, 200)


def test_waiting_pods_and_an_overfull_node_are_no_sign_of_ill_health(site):
    site.create(node("n", cpu=1), pod("forced", cpu=4, nodeName="n"), pod("waits"))
    assert failures(site) == {}
    for check in site.rest("scheduler/healthcheck")["HealthChecks"]:
        assert check.keys() == {"Name", "Succeeded", "Description", "DiagnosisMessage"}


def inflate_capacity(engine, running, waiting):
    engine.cluster.table.capacity.add(STRAY)


def book_twice(engine, running, waiting):
    engine.cluster.occupy(running.pod, running.node)


def overcharge_queue(engine, running, waiting):
    running.application.queue.allocated.add(STRAY)


def adopt_ghost(engine, running, waiting):
    running.application.pods["ghost"] = None


def lose_pod(engine, running, waiting):
    engine.pending.remove(waiting)


def reserve_for_running_pod(engine, running, waiting):
    engine.plans.add(Plan(engine.ledger, Job(running, None), {running: running.node}, [], Terms.LENDS))


@pytest.mark.parametrize("inline_max", [health.INLINE_MAX, 0], ids=["in place", "in a copy of the process"])
@pytest.mark.parametrize(
    ("corrupt", "check", "named"),
    [
        (inflate_capacity, "Consistency of data", "capacity"),
        (book_twice, "Orphan allocation on node check", "worker"),
        (overcharge_queue, "Consistency of data", "queue root.default"),
        (adopt_ghost, "Orphan allocation on app check", "applications"),
        (reserve_for_running_pod, "Reservation check", "default/runs"),
        (lose_pod, "Scheduling errors", "default/waits"),
    ],
)
def test_a_corrupted_book_fails_its_own_check_and_no_probe(site, corrupt, check, named, inline_max, monkeypatch):
    monkeypatch.setattr(health, "INLINE_MAX", inline_max)
    _, *pods = site.create(node("worker"), pod("runs"), pod("waits", cpu=8))
    corrupt(site.engine, *(site.engine.pods[each.uid] for each in pods))
    failed = failures(site)
    assert failed.keys() == {check}
    assert named in failed[check]
    assert probes(site) == (200, 200)


def test_a_lost_node_and_negative_usage_are_named(site):
    site.create(node("worker"))
    site.engine.cluster.set_node("worker", None)
    site.engine.tree.root.allocated.add(STRAY, -1)
    failed = failures(site)
    assert ("worker" in failed["Failed nodes"], "queue root" in failed["Negative resources"]) == (True, True)


def test_an_audit_that_dies_is_no_clean_bill_of_health(site, monkeypatch):
    monkeypatch.setattr(health, "INLINE_MAX", -1)
    monkeypatch.setattr(View, "audit", lambda view: 1 / 0)
    assert "could not be made" in failures(site)["Scheduling errors"]


def test_an_audit_is_reused_for_a_moment_so_that_polling_cannot_stall_the_scheduler(site):
    assert not failures(site)
    site.engine.tree.root.allocated.add(STRAY)
    assert not failures(site)
    site.world.run(1)
    assert failures(site)


def test_a_flood_of_findings_is_cut_short(site):
    for each in site.create(*(pod(f"p{number}") for number in range(3 * FINDINGS_SHOWN_MAX))):
        site.engine.pending.remove(site.engine.pods[each.uid])
    assert failures(site)["Scheduling errors"].count("default/p") == FINDINGS_SHOWN_MAX


def test_a_bad_setting_fails_the_check_until_it_is_mended_and_a_mistyped_key_does_not(site):
    [settings] = site.create(config_map("yunikorn-configs", {"kubernetes.qps": "fast", "kubernetes.bust": "1"}))
    [(name, diagnosis)] = failures(site).items()
    assert name == "Configuration"
    assert diagnosis.startswith("kubernetes.qps in yunikorn-configs cannot be 'fast'. Write a whole number")
    assert probes(site) == (200, 200)

    site.world.server.patch(CONFIG_MAP, settings.key, {"data": {"kubernetes.qps": "100"}})
    site.world.run(1)
    assert failures(site) == {}
