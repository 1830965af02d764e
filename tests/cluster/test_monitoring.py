"""The metrics of a running scheduler, as Prometheus and its tools see them."""

import json
import re

import urllib3
import yaml

from moorage.sandbox.client import answers
from moorage.sandbox.workspace import LOOPBACK
from tests.cluster.proxy import BINDING
from tests.cluster.waiting import eventually
from tests.manifests import node
from tests.prometheus import MONITORING, Scrape, program, promtool
from tests.queue_files import document, job, queue

VARIABLES = {"$job": ".*", "$queue": ".*", "$resource": "vcore", "$__rate_interval": "1m"}
FORCED_BY_YUNIKORN = re.compile(
    r'yunikorn_\w+_milliseconds use base unit "seconds" instead of "milliseconds"'
    r'|yunikorn_\w+_queue_container counter metrics should have "_total" suffix'
    r'|yunikorn_scheduler_(application|\w+_node_usage)_total non-counter metrics should not have "_total" suffix'
)


def scrape(cluster):
    return Scrape(cluster.http("/ws/v1/metrics").data.decode())


def keep_busy(cluster):
    """One queue runs a pod, and one waits below its guarantee. Their names are one and the same in a metric's."""
    amounts = {"guaranteed": {"vcore": 2}, "maximum": {"vcore": 9}, "properties": {"moorage.budget": "cpu=9h"}}
    cluster.configure({"queues.yaml": document(queue("my-team", **amounts), queue("my_team", **amounts))})
    cluster.create(node("n", resources={"example.com/gpu": 1}))
    cluster.start_scheduler()
    cluster.create(*job("runs", "root.my-team"), *job("waits", "root.my_team", cpu=8))
    for number in range(100):  # Only some slices are sampled.
        if scrape(cluster)("yunikorn_scheduler_trynode_latency_milliseconds_count"):
            break
        cluster.create(*job(f"tiny{number}", "root.my-team", cpu="1m"))
    cluster.wait_bound("runs-0")
    eventually(lambda: scrape(cluster)("moorage_waiting_pods", reason="nodes"))


def test_trouble_with_the_api_server_is_counted_and_the_engine_is_timed(cluster):
    cluster.proxy.refuse(BINDING, 403, times=1)
    cluster.proxy.refuse("create events", 422, times=1)
    keep_busy(cluster)
    cluster.proxy.cut("pods")
    eventually(lambda: scrape(cluster)("moorage_watch_restarts_total", kind="Pod", cause="failed"))
    eventually(lambda: scrape(cluster)("moorage_dropped_events_total") == 1)
    eventually(lambda: scrape(cluster)("yunikorn_scheduler_trypreemption_latency_milliseconds_count"))
    metrics = scrape(cluster)

    assert metrics.by("cause", "moorage_rollbacks_total") == {"PodBindFailure": 1}
    assert metrics("moorage_api_requests_total", verb="create", result="refused") == 2
    assert metrics("moorage_api_requests_total", verb="watch", result="ok") > 0
    timings = (each for each in metrics.samples if each.name.endswith("seconds_sum") and "estimate" not in each.name)
    assert [each for each in timings if not each.value] == []

    findings = promtool("check", "metrics", stdin=metrics.text).stdout.splitlines()
    assert findings
    assert [finding for finding in findings if not FORCED_BY_YUNIKORN.fullmatch(finding)] == []


def test_prometheus_answers_every_query_of_the_dashboard_and_the_alerts(cluster):
    executable = program("prometheus")
    keep_busy(cluster)
    ask = start_prometheus(cluster, executable)
    eventually(lambda: ask("query", query="count_over_time(moorage_ready[1m]) > 2")["result"])
    known = set(ask("label/__name__/values"))
    dashboard = (MONITORING / "dashboard.json").read_text()
    for variable, value in VARIABLES.items():
        dashboard = dashboard.replace(variable, value)
    dashboard = json.loads(dashboard)
    shown = [target["expr"] for panel in dashboard["panels"] for target in panel.get("targets", ())]
    alerting = [rule["expr"] for rule in yaml.safe_load((MONITORING / "alerts.yaml").read_text())["groups"][0]["rules"]]

    assert [query for query in shown if not ask("query", query=query)["result"]] == []
    for query in (*shown, *alerting):
        ask("query", query=query)
        selectors = re.findall(r"\b((?:moorage|yunikorn|process)_\w+)(\{.*?\})?", query)
        assert selectors
        assert {name for name, _ in selectors} <= known
        assert all(ask("query", query="".join(selector))["result"] for selector in selectors), query
    for variable in dashboard["templating"]["list"][1:]:
        selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        assert all(label in series["metric"] for series in ask("query", query=selector)["result"] or [{"metric": ()}])
    assert {rule["health"] for rule in ask("rules")["groups"][0]["rules"]} == {"ok"}


def start_prometheus(cluster, executable):
    workspace = cluster.workspace
    address, target = f"{LOOPBACK}:{workspace.reserve_port()}", cluster.scheduler.url.removeprefix("http://")
    scraping = {"job_name": "moorage", "metrics_path": "/ws/v1/metrics", "static_configs": [{"targets": [target]}]}
    settings = {
        "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
        "rule_files": [str(MONITORING / "alerts.yaml")],
        "scrape_configs": [scraping],
    }
    flags = [
        f"--config.file={workspace.write('prometheus.yaml', json.dumps(settings).encode())}",
        f"--storage.tsdb.path={workspace.folder / 'prometheus'}",
        f"--web.listen-address={address}",
    ]
    workspace.spawn("prometheus", [executable, *flags]).wait_until(lambda: answers(f"http://{address}/-/ready"))

    def ask(path, **fields):
        reply = urllib3.request("GET", f"http://{address}/api/v1/{path}", fields=fields).json()
        assert reply["status"] == "success", (fields, reply)
        return reply["data"]

    return ask
