import asyncio
import re
from pathlib import Path

from moorage.engine.controllers.applications.admission import REJECTION_WAIT_S
from moorage.engine.controllers.applications.lifecycle import COMPLETING_S, EMPTY_QUEUE_KEPT_S
from moorage.engine.view import View
from moorage.model.kinds import NODE, POD
from moorage.web.metrics import bounds
from moorage.web.metrics.exporter import Exporter
from moorage.web.metrics.exposition import Family
from moorage.web.pacing import steps
from tests.engine.staging import gang, impatient, tenants, timeout
from tests.gang_manifests import group_pods, pod_group
from tests.manifests import config_map, node, pod
from tests.prometheus import Scrape
from tests.queue_files import document, job, queue

RESOURCE = "yunikorn_queue_resource"
ATTEMPTS = "yunikorn_scheduler_container_allocation_attempt_total"


def scrape(site):
    return Scrape(site.request("/ws/v1/metrics").text)


def configure(site, queues):
    site.create(config_map("yunikorn-configs", {"queues.yaml": queues}))


def test_both_routes_give_the_text_format_and_compress_it_only_when_asked(site):
    plain = site.request("/metrics", headers={"Accept-Encoding": "identity"})
    packed = site.request("/ws/v1/metrics", headers={"Accept-Encoding": "gzip"})

    assert plain.headers["Content-Type"].startswith("text/plain; version=0.0.4")
    assert (plain.headers.get("Content-Encoding"), packed.headers["Content-Encoding"]) == (None, "gzip")
    assert Scrape(plain.text)("moorage_ready") == Scrape(packed.text)("moorage_build_info") == 1


def test_a_scheduler_that_has_not_recovered_says_so(unstarted):
    assert scrape(unstarted)("moorage_ready") == 0


def test_a_refused_configuration_shows(site):
    assert scrape(site)("moorage_configuration_refused") == 0
    configure(site, "partitions: [")
    assert scrape(site)("moorage_configuration_refused") == 1


def test_an_audit_that_finds_a_mismatch_shows(site):
    site.create(node("n"), pod("p"))
    site.engine.tree.root.allocated.cpu += 1
    site.rest("scheduler/healthcheck")
    assert scrape(site)("moorage_audit_mismatches") > 0


def test_amounts_cover_parents_and_a_limit_that_is_not_set_has_no_series(site):
    leaf = queue("leaf", guaranteed={"vcore": 1}, maximum={"vcore": 2}, maxapplications=3)
    configure(site, document(queue("team", leaf)))
    site.create(node("n"), *job("a", "root.team.leaf", 3))
    metrics = scrape(site)

    uses = {"allocated": 2000, "pending": 1000}
    limits = {"guaranteed": 1000, "max": 2000}
    assert metrics.by("state", RESOURCE, queue="root.team.leaf", resource="vcore") == uses | limits
    assert metrics.by("state", RESOURCE, queue="root", resource="vcore") == uses | {"max": 4000}
    assert metrics(RESOURCE, queue="root.team", state="max") is None
    assert metrics.by("resource", RESOURCE, state="maxRunningApps") == {"apps": 3}


def test_an_application_is_counted_from_its_submission_to_its_end(site):
    configure(site, document(queue("a")))
    site.create(node("n"), *job("runs", "root.a"), *job("waits", "root.a", cpu=9), *job("lost", "root.nowhere"))
    site.world.run(REJECTION_WAIT_S)
    metrics = scrape(site)
    submissions = metrics.by("result", "yunikorn_scheduler_application_submission_total")
    assert submissions == {"new": 3, "accepted": 2, "rejected": 1}
    assert metrics.by("state", "yunikorn_queue_app", queue="root.a") == {"accepted": 1, "running": 1}

    site.delete(POD, "default/runs-0")
    assert scrape(site).by("state", "yunikorn_scheduler_application_total") == {"completing": 1}
    site.world.run(COMPLETING_S)
    metrics = scrape(site)
    assert metrics.by("state", "yunikorn_scheduler_application_total") == {"completed": 1}
    assert metrics.by("state", "yunikorn_queue_app_total", queue="root.a") == {"completed": 1}
    assert metrics.by("state", "yunikorn_root_a_queue_container") == {"allocated": 1, "released": 1}
    assert metrics.by("state", ATTEMPTS) == {"allocated": 1, "released": 1}


def test_the_names_that_yunikorns_grafana_dashboard_asks_for_have_the_same_values(site):
    configure(site, document(queue("team", queue("a-b", maximum={"vcore": 2}), queue("a_b"))))
    site.create(node("n"), *job("a", "root.team.a-b", 3), *job("b", "root.team.a_b"))
    metrics, older = scrape(site), "yunikorn_root_team_a_b_queue"

    assert metrics.by("state", "yunikorn_root_team_queue_resource", resource="pods") == {"allocated": 3, "pending": 1}
    assert f'{older}_resource{{resource="vcore",state="max"}} 2000\n' in metrics.text
    assert metrics.by("state", f"{older}_resource", resource="vcore", queue="root.team.a_b") == {"allocated": 1000}
    assert f'{older}_app{{state="running"}} 1\n' in metrics.text


def test_the_pods_of_a_hard_gang_that_times_out_are_rejected(site):
    site.create(node("n"), node("full"), pod("fills", 4, nodeName="full"))
    site.create(*gang("task groups", "hard", 3, cpu=2, policy=timeout(10, "Hard")))
    site.world.run(5)
    assert scrape(site).by("reason", "moorage_waiting_gangs") == {"room": 1}
    site.world.run(120)
    assert scrape(site)(ATTEMPTS, state="rejected") == 3


def test_time_to_bind_is_the_wait_of_the_pods_that_this_process_bound(site):
    site.create(pod("waits"), pod("already", nodeName="n"), pod("foreign", nodeName="n", schedulerName="other"))
    site.world.run(19)
    site.create(node("n"))
    metrics = scrape(site)

    assert round(metrics("moorage_time_to_bind_seconds_sum")) == 20
    assert [metrics("moorage_time_to_bind_seconds_bucket", le=le) for le in ("15", "60", "+Inf")] == [0, 1, 1]
    assert metrics(ATTEMPTS, state="allocated") == 2


def test_nodes_are_counted_by_state_and_by_tenths_that_include_their_upper_end(site):
    site.create(*(node(name, cpu=10) for name in ("a", "b", "c", "gone")), node("d", unschedulable=True))
    site.create(pod("a", 1, nodeName="a"), pod("b", "1001m", nodeName="b"), pod("overfills", 11, nodeName="c"))
    site.delete(NODE, "gone")
    metrics = scrape(site)

    assert metrics.by("state", "yunikorn_scheduler_node") == {"active": 4, "draining": 1, "decommissioned": 1}
    usage = metrics.by("range", "yunikorn_scheduler_vcore_node_usage_total")
    assert usage == {"[0,10%]": 2, "(10%,20%]": 1, "(90%,100%]": 1}


def test_waiting_pods_and_gangs_are_told_apart_by_what_they_wait_for(site):
    configure(site, document(queue("a"), queue("small", maximum={"vcore": 9})))
    site.create(
        node("n"),
        *job("huge", "root.a", cpu=9),
        *job("behind-its-own", "root.small", 2, cpu=5),
        *job("over", "root.small", cpu=10),
        *job("no-claim", "root.a", claims=["missing"]),
        *job("gated", "root.a", schedulingGates=[{"name": "later"}]),
        pod_group("short", 3),
        *group_pods("short", 2, "root.a"),
        *gang("coscheduling", "wide", 5, "root.a"),
    )
    site.world.run(5)
    metrics = scrape(site)

    assert metrics.by("reason", "moorage_waiting_pods") == {"nodes": 2, "limit": 2, "blocked": 1, "gang": 7}
    assert metrics.by("reason", "moorage_waiting_gangs") == {"members": 1, "room": 1}


def test_a_preemptor_is_pending_and_not_allocated_until_its_victim_has_gone(site):
    configure(site, impatient())
    site.create(node("n"), *tenants("old", 4, on="n"), *tenants("new", 1, "root.a"))
    site.world.run(10)
    metrics = scrape(site)

    assert metrics.by("state", RESOURCE, queue="root.a", resource="pods") == {"pending": 1}
    assert metrics.by("queue", RESOURCE, state="preempting", resource="pods") == {"root": 1, "root.b": 1}
    assert metrics.by("reason", "moorage_waiting_pods") == {"departures": 1}
    assert metrics("moorage_preempted_pods_total") == 1


def test_a_removed_queue_leaves_no_series_and_its_successor_starts_from_zero(site):
    site.create(node("n"), pod("p", namespace="passing"))
    site.delete(POD, "passing/p")
    site.world.run(COMPLETING_S + EMPTY_QUEUE_KEPT_S)
    assert "passing" not in scrape(site).text

    site.create(pod("q", namespace="passing"))
    assert scrape(site).by("state", "yunikorn_root_passing_queue_container") == {"allocated": 1}


def test_names_that_become_one_in_a_metric_keep_their_own_series(site):
    configure(site, document(queue("a-b"), queue("a_b")))
    site.create(node("n", resources={"3com.io/a-b": 1, "3com.io/a.b": 1}), *job("a", "root.a-b"))
    site.create(*job("b", "root.a_b", 2))
    metrics = scrape(site)

    assert 'yunikorn_root_a_b_queue_container{state="allocated"} 1\n' in metrics.text
    assert metrics("yunikorn_root_a_b_queue_container", queue="root.a_b") == 2
    assert metrics("yunikorn_scheduler__3com_io_a_b_node_usage_total", resource="3com.io/a.b") == 1


def test_a_label_value_stays_text():
    odd = 'a"} 1\nup{b="\\'
    assert Scrape(Family("name", "gauge", "Help.").by("label", {odd: 1})).by("label", "name") == {odd: 1}


def test_invented_resources_are_capped_and_displace_no_real_one(site):
    invented = {f"a.io/{number}": 1 for number in range(100)}
    site.create(node("n", resources={"z.io/gpu": 1}), pod("p", requests=invented | {"z.io/gpu": 1}))
    pending = scrape(site).by("resource", RESOURCE, queue="root.default", state="pending")

    assert len(pending) == bounds.RESOURCES_MAX
    assert pending.keys() > {"vcore", "memory", "pods", "z.io/gpu"}


def test_dynamic_queues_are_capped_and_displace_no_configured_one(site, monkeypatch):
    monkeypatch.setattr(bounds, "QUEUES_MAX", 4)
    configure(site, document(queue("a", parent=True), queue("z"), rules=[{"name": "provided", "create": True}]))
    site.create(*(each for number in range(5) for each in job(f"j{number}", f"root.a.q{number}")))
    metrics = scrape(site)

    assert metrics.by("queue", RESOURCE, state="pending", resource="pods") == {"root": 5, "root.a": 5, "root.a.q0": 1}
    assert metrics(RESOURCE, queue="root.z") == 0


def test_a_replica_that_does_not_speak_for_the_cluster_gives_only_its_own_metrics(site):
    standby = Exporter(View(site.engine), lambda: 0)
    standby.speaks_for_cluster = False
    site.create(node("n"), pod("p"))
    names = {sample.name for sample in Scrape(asyncio.run(standby.scrape()).decode()).samples}

    assert {"moorage_ready", "moorage_event_loop_lag_seconds_count", "process_cpu_seconds_total"} <= names
    assert [name for name in names if re.match("moorage_waiting|yunikorn_(?!.*milliseconds)", name)] == []


def test_the_cluster_may_change_between_any_two_steps_of_a_scrape(site, monkeypatch):
    monkeypatch.setattr(steps, "STEP_S", 0)
    monkeypatch.setattr(steps.parts, "__defaults__", (1,))

    def arrive(number):
        site.create(node(f"n{number}"), pod("p", namespace=f"team{number}"))

    async def scrape_amid_changes():
        scraping, number = asyncio.create_task(Exporter(View(site.engine), lambda: 0).scrape()), 0
        while not scraping.done():
            arrive(number + 5)
            site.delete(POD, f"team{number}/p")
            site.delete(NODE, f"n{number}")
            site.world.run(COMPLETING_S)
            number += 1
            await asyncio.sleep(0)
        return scraping.result(), number

    for number in range(5):
        arrive(number)
    body, turns = asyncio.run(scrape_amid_changes())
    assert turns > 50
    assert Scrape(body.decode())(RESOURCE, queue="root") > 0


def test_the_manual_has_every_metric(site):
    manual = (Path(__file__).parents[2] / "docs/monitoring.md").read_text()
    names = re.findall(
        r"# TYPE (?:moorage_|yunikorn_scheduler_|yunikorn_)(?!\w+_node_usage|root_)(\w+)", scrape(site).text
    )
    assert [name for name in names if f"{name}`" not in manual] == []
