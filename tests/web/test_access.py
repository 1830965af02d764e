"""Who may read what, on every route."""

import asyncio
import json
import re
from itertools import product

import pytest
import yaml
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer

from moorage.engine.view import View
from moorage.model.kinds import CONFIG_MAP, POD
from moorage.web.access.gate import GATE, RELAYED
from moorage.web.access.verdicts import KEPT_S
from moorage.web.app import create_app
from moorage.web.explain import PATH as EXPLANATIONS
from tests.manifests import config_map, namespace, node, pod
from tests.queue_files import document, identity, job
from tests.web.tenants import OPERATOR, RED, STRANGER, Rights, stage, work

ACTIVE = "/ws/v1/partition/default/applications/active"
STREAM = "/ws/v1/events/stream"
OPEN = {"/", "/static/{name}", "/healthz", "/readyz", "/metrics", "/ws/v1/metrics"}
# What the walk puts into paths and queries. A route with a new variable fails until that is listed here.
VARIABLES = {
    "partition": ["default"],
    "queue": ["root.plain", "root.planned"],
    "state": ["active", "completed", "rejected"],
    "id": ["etl", "etl.red", "blue-large", "red-second", "red-gang"],
    "node": ["reserved", "taken", "lost", "roomy"],
    "kind": ["user", "group"],
    "name": ["blue-user", "blue-idler", "blue-group", "red-user", "stack", "main.js"],
    "below": [""],
}
QUERIES = (
    *("", "state=all", "tab=finished", "tab=rejected", "tab=groups", "topic=trouble", "name=roomy", "name=lost"),
    *("namespace=blue&id=blue-large&name=blue-large", "namespace=red&id=red-victim&name=red-claimant"),
    *("namespace=red&id=red-gang", "namespace=red&id=red-first", "namespace=red&id=etl"),
)


@pytest.fixture
def rights(site):
    return Rights(red={"red"}, operator={""}).guard(site.app, site.engine)


@pytest.fixture
def contested(site, rights):
    stage(site)
    return site


def walk(site, headers):
    """The status and text of every route, by the route's pattern and the address that was asked for."""

    async def read(client, method, path):
        body = yaml.safe_dump(work("red", "new", "plain", "reserved")) if method == "POST" else None
        async with client.request(method, path, headers=headers, data=body, allow_redirects=False) as response:
            if not path.startswith(STREAM) or response.status != 200:
                return response.status, await response.text()
            site.create(node(last := f"last-{site.world.timeline.now_s}"))
            return response.status, (await response.content.readuntil(last.encode())).decode()

    answers = {}
    for route in site.app.router.routes():
        pattern = route.resource.canonical
        names = re.findall(r"{(\w+)}", pattern)
        queries = QUERIES if pattern.startswith("/api/") else ["count=99999&subtree"]
        for *values, query in product(*(VARIABLES[name] for name in names), queries) if route.method != "HEAD" else ():
            path = f"{pattern.format(**dict(zip(names, values, strict=True)))}?{query}"
            answers[pattern, route.method, path] = site.with_client(lambda client: read(client, route.method, path))  # noqa: B023
    return answers


def names_blue(site, text):
    uids = (each.pod.uid for each in site.engine.pods.values() if each.pod.namespace == "blue")
    return re.findall(".{0,60}blue.{0,40}", text) or [uid for uid in uids if f'"{uid}"' in text]


def configure(site, settings):
    site.create(config_map("yunikorn-configs", settings))


def test_a_stranger_gets_only_probes_metrics_and_static_files_and_those_name_nobody(contested):
    answers = walk(contested, STRANGER)
    assert {pattern for (pattern, _, _), (status, _) in answers.items() if status != 401} == OPEN
    assert not [asked for asked, (_, text) in answers.items() if "blue-" in text or "red-user" in text]
    assert contested.request("/no/such/route", headers=STRANGER).headers["WWW-Authenticate"] == "Bearer"


def test_no_route_tells_a_tenant_of_another(contested):
    answers = walk(contested, RED)
    leaks = {path: found for (_, _, path), (_, text) in answers.items() if (found := names_blue(contested, text))}
    assert leaks == {}
    assert {status for status, _ in answers.values()} == {200, 400, 403, 404}
    everything = " ".join(text for _, text in answers.values())
    assert "etl.red" not in everything
    for words in (
        "and for longer if its wait makes progress",
        "because a gang of another namespace is ahead of it",
        "Room is kept for a job of another namespace",
        "going by the time limits of other pods",
        "It starts when 1 other pod has gone",
        "Preempted for a pod of another namespace in queue root.owed",
        "red-user",
    ):
        assert words in everything


def test_nothing_that_is_written_to_a_tenants_pods_names_another(contested):
    pods = [each.manifest for key, each in contested.world.server.objects[POD].items() if key.startswith("red/")]
    written = json.dumps(pods)
    assert not names_blue(contested, written)
    assert "going by the time limits of other pods" in written
    assert "Preempted for a pod of another namespace in queue root.owed" in written


def test_an_administrator_gets_every_route_and_every_name(contested):
    answers = walk(contested, OPERATOR)
    assert not {401, 403} & {status for status, _ in answers.values()}
    everything = " ".join(text for _, text in answers.values())
    for words in (
        "Room is kept for pod blue/blue-large",
        "because PodGroup blue-gang is ahead of it",
        "Room is kept for pod blue/blue-first",
        "when the time limits of blue/",
        "It starts when blue/blue-victim has gone",
        "Preempted for pod blue/blue-claimant",
        *("etl.red", "blue-idler", "blue-boss", "blue-banned", "blue-typo", "blue-done", "blue-rejected"),
    ):
        assert words in everything


def test_a_route_that_does_not_say_whom_it_is_for_is_for_administrators(site, rights):
    async def new_route(_request):
        return web.Response()

    async def statuses():
        app = create_app(View(site.engine), lambda: 0)
        app.router.add_get("/new", new_route)
        rights.guard(app, site.engine)
        async with TestClient(TestServer(app)) as client:
            return [(await client.get("/new", headers=who)).status for who in (STRANGER, RED, OPERATOR)]

    assert asyncio.run(statuses()) == [401, 403, 200]


@pytest.mark.parametrize(
    "path",
    [
        "/ws/v1/partition/default/application/{}-large",
        "/ws/v1/partition/default/usage/user/{}-user",
        "/ws/v1/partition/default/usage/user/{}-idler",
        "/ws/v1/partition/default/usage/group/{}-group",
        "/api/v1/explanations?pod={}-large",
        "/api/v1/dashboard/pod?namespace={0}&name={0}-large",
        "/api/v1/dashboard/waiting?q={}",
        "/api/v1/dashboard/events?q={}",
    ],
)
def test_what_is_hidden_gets_the_same_answer_as_what_does_not_exist(contested, path):
    hidden, absent = (contested.request(path.format(team), headers=RED) for team in ("blue", "green"))
    assert (hidden.status, hidden.text.replace("blue", "green")) == (absent.status, absent.text)


def test_a_tenants_manifest_cannot_pose_as_anothers_pod(contested):
    def submit(manifest):
        return contested.request(EXPLANATIONS, "POST", yaml.safe_dump(manifest), headers=RED)

    assert submit(pod("new", namespace="blue")).status == 403
    assert submit(pod("new", namespace="red", annotations=identity("root.plain", "blue-user"))).status == 403
    borrowed = pod("new", namespace="red", annotations=identity("root.plain"))
    uid = next(uid for uid, each in contested.engine.pods.items() if each.pod.name == "blue-large")
    borrowed["metadata"] |= {"uid": uid, "resourceVersion": "1"}
    assert [(each["name"], each["state"]) for each in json.loads(submit(borrowed).text)["pods"]] == [("new", "Fits")]


def test_a_tenant_can_page_through_event_records_of_which_most_are_hidden(contested):
    def batch(query):
        return json.loads(contested.request(f"/ws/v1/events/batch?{query}", headers=RED).text)

    whole, paged, start = batch(""), [], 0
    while start <= whole["HighestID"]:
        page = batch(f"start={start}&count=7")
        paged, start = paged + (page["EventRecords"] or []), page["NextID"]
    assert paged == whole["EventRecords"]
    assert 0 < len(paged) < whole["HighestID"]


def test_a_stream_follows_its_readers_rights_and_ends_with_the_token(site, rights):
    site.create(namespace("red"), node("roomy"))

    async def read(client):
        async with client.get(STREAM, headers=RED) as response, asyncio.timeout(30):
            site.create(pod("before", namespace="red"))
            await response.content.readuntil(b"red/before")
            rights.granted["red"], rights.now_s = set(), KEPT_S
            site.create(pod("after", namespace="red"), node("marker"), node("last"))
            seen = await response.content.readuntil(b"marker")
            del rights.granted["red"]
            rights.now_s += KEPT_S
            return (seen + await response.content.read()).decode()

    text = site.with_client(read)
    assert "red/after" not in text
    assert json.loads(text.splitlines()[-1])["status_code"] == 401


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9080"}, 200),
        ({"Host": "[::1]"}, 200),
        ({"Host": "localhost:9080", "Origin": "http://localhost:9080"}, 200),
        ({"Host": "localhost.example"}, 401),
        ({"Host": "localhost:9080", "Origin": "https://other.example"}, 401),
        ({"X-Forwarded-For": "192.0.2.1"}, 401),
        ({RELAYED: "remote"}, 401),
        ({RELAYED: ""}, 401),
        ({RELAYED: "é"}, 401),
        ({"Authorization": "Bearer unknown"}, 401),
        ({"Authorization": "Bearer"}, 401),
        ({"Authorization": "Bearer é"}, 401),
    ],
)
def test_only_a_plain_local_request_is_trusted_without_a_credential(site, rights, headers, status):
    assert site.request(ACTIVE, headers=headers).status == status


def test_the_leader_believes_a_standby_that_has_its_key(site):
    assert site.request(ACTIVE, headers=STRANGER | {RELAYED: site.app[GATE].relay_key}).status == 200


def test_the_anonymous_setting_opens_and_closes_the_port_at_once(site):
    configure(site, {"moorage.http.anonymous": "true"})
    assert site.request("/ws/v1/config", headers=STRANGER).status == 200
    site.delete(CONFIG_MAP, "yunikorn/yunikorn-configs")
    assert site.request("/ws/v1/config", headers=STRANGER).status == 401


def test_only_a_listed_origin_may_read_and_its_browser_may_ask_first(site):
    def allowed(origin, method="GET"):
        reply = site.request(ACTIVE, method, headers=STRANGER | {"Origin": origin})
        return reply.status, reply.headers.get("Access-Control-Allow-Origin")

    friend = "https://grafana.example"
    assert allowed(friend, "OPTIONS") == (200, None)
    configure(site, {"moorage.http.allowedOrigins": friend})
    assert [allowed(friend, "OPTIONS"), allowed(friend)] == [(200, friend), (401, friend)]
    assert allowed("https://other.example") == (401, None)


def test_queues_that_are_named_after_users_are_not_in_a_strangers_metrics(site, rights):
    configure(site, {"queues.yaml": document(rules=[{"name": "user", "create": True}])})
    site.create(node("n"), *job("etl", user="ada"))
    stranger, tenant = (site.request("/metrics", headers=who).text for who in (STRANGER, RED))
    assert ("ada" in stranger.replace("metadata", ""), 'queue="root"' in stranger) == (False, True)
    assert 'queue="root.ada"' in tenant
