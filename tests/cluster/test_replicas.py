"""Leader election, standbys and the shadow, on a real API server."""

import asyncio
import base64
import json
import os
import signal
import ssl
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from threading import Event, Thread

import pytest
import urllib3

from moorage.engine.events import Changed, Listed
from moorage.kube.client import ApiClient
from moorage.kube.follower import Follower, Timing
from moorage.kube.kubeconfig import Kubeconfig
from moorage.kube.lease import LeaseClient
from moorage.kube.outages import Outages
from moorage.kube.scope import scope_of
from moorage.model.kinds import POD
from moorage.service.clock import start_clock
from moorage.service.leadership import DeposedError, Leadership, Terms, lease_name
from tests.cluster.identities import SCHEDULER_RULES, service_account
from tests.cluster.waiting import eventually, stays
from tests.manifests import config_map, manifest, node, pod

LEASE = "moorage-yunikorn"
BRIEF = Terms(duration_s=2, deadline_s=1, writes_end_s=1.5)


def get(scheduler, path):
    return urllib3.request("GET", scheduler.url + path, retries=False, timeout=30)


def with_client(cluster, use):
    async def run():
        async with ApiClient.connect(Kubeconfig([cluster.kubeconfig()])) as client:
            return await use(client)

    return asyncio.run(run())


def with_two_candidates(cluster, use):
    def begin(client):
        return use(*(Leadership(LeaseClient(client, "yunikorn", LEASE, 5), f"{name}:1", BRIEF) for name in "ab"))

    return with_client(cluster, begin)


async def until_elected(candidate):
    async with asyncio.timeout(30):
        while not candidate.elected.is_set():
            await candidate.step()
            await asyncio.sleep(0.05)


def test_a_standby_answers_for_the_leader_and_takes_over_from_it(cluster):
    cluster.create(node("n"), pod("first", app="etl"))
    leader = cluster.start_scheduler("--leader-elect")
    cluster.wait_bound("first")
    standby = cluster.start_scheduler("--leader-elect")
    assert list(cluster.applications()) == ["etl"]
    assert (get(standby, "/").status, get(standby, "/ws/v1/partition/nope/queues").status) == (200, 404)
    exposed = [get(each, "/ws/v1/metrics").data.decode() for each in (leader, standby)]
    assert ["yunikorn_queue_resource" in text for text in exposed] == [True, False]
    assert "moorage_ready 1" in exposed[1]

    with cluster.proxy.lag("pods"):  # The successor must not rely on what its watch has brought.
        cluster.create(pod("unseen", cpu=3, nodeName="n"), pod("second"), pod("third", cpu=None))
        assert leader.process.stop(signal.SIGTERM) == 0
        cluster.wait_bound("third")
    assert cluster.node_of("second") is None
    assert "yunikorn_queue_resource" in get(standby, "/ws/v1/metrics").data.decode()
    assert cluster.api.get("Lease", LEASE, "yunikorn")["spec"]["leaseTransitions"] == 1


def test_unwritten_events_do_not_keep_a_leader_from_giving_the_lease_up(cluster):
    with cluster.proxy.hold("create events"):
        cluster.start_scheduler("--leader-elect")
        cluster.create(node("n"), pod("p"))
        eventually(lambda: cluster.proxy.count("create events"))
        assert cluster.stop_scheduler(how=signal.SIGTERM) == 0
    assert not cluster.api.get("Lease", LEASE, "yunikorn")["spec"].get("holderIdentity")


@contextmanager
def stalling_bindings_to(cluster, node_name):
    """Has the API server itself sit on them, in a slow webhook, until the block ends. Gives the pods that it holds."""
    held, released = [], Event()

    class Slow(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["request"]
            held.append(request["name"])
            released.wait(0 if request["dryRun"] else None)
            answer = {"uid": request["uid"], "allowed": True}
            with suppress(OSError):
                self.send_response(200)
                self.end_headers()
                review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": answer}
                self.wfile.write(json.dumps(review).encode())

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    cluster.plane.certificate.configure_cert(tls)
    with ThreadingHTTPServer(("127.0.0.1", 0), Slow) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        Thread(target=server.serve_forever, daemon=True).start()
        bundle = base64.b64encode(cluster.plane.authority.cert_pem.bytes()).decode()
        hook = {
            "name": "slow.example.com",
            "clientConfig": {"url": f"https://127.0.0.1:{server.server_port}", "caBundle": bundle},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods/binding"], "operations": ["*"]}],
            "matchConditions": [{"name": "node", "expression": f"object.target.name == '{node_name}'"}],
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
            "failurePolicy": "Ignore",
            "timeoutSeconds": 30,
        }
        kind = "admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration"
        cluster.create(manifest(*kind, "slow", webhooks=[hook]), pod("probe", schedulerName="none"))
        path, binding = cluster.api.path("Pod", "probe", "default", "binding"), {"target": {"name": node_name}}
        eventually(
            lambda: cluster.api.request("POST", path, binding | {"metadata": {"name": "probe"}}, dryRun="All") and held
        )
        try:
            yield held
        finally:
            released.set()
            server.shutdown()


def test_a_frozen_leaders_last_binding_is_over_before_its_successor_acts(cluster):
    """It cannot hang up, so only the request's own timeout ends the binding."""
    cluster.create(node("n"))
    leader = cluster.start_scheduler("--leader-elect")
    with stalling_bindings_to(cluster, "n") as held:
        cluster.create(pod("p"))
        eventually(lambda: "p" in held)
        os.kill(leader.process.pid, signal.SIGSTOP)
        with_client(
            cluster,
            lambda client: until_elected(Leadership(LeaseClient(client, "yunikorn", LEASE, 5), "b:1", Terms())),
        )
    stays(lambda: cluster.node_of("p") is None)
    cluster.stop_scheduler()


def test_a_leader_keeps_the_lease_while_a_write_that_it_gave_up_may_land(cluster):
    cluster.start_scheduler("--leader-elect")
    cluster.proxy.refuse("create pods/binding", 504, times=1)
    cluster.create(node("n"), pod("p"))
    cluster.wait_bound("p")
    assert cluster.stop_scheduler(how=signal.SIGTERM) == 0
    assert cluster.api.get("Lease", LEASE, "yunikorn")["spec"]["holderIdentity"]


def test_a_leader_that_finds_another_holder_exits(cluster):
    cluster.start_scheduler("--leader-elect")
    cluster.api.patch("Lease", LEASE, {"spec": {"holderIdentity": "another"}}, "yunikorn")
    assert cluster.stop_scheduler(how=None) == 1
    assert "another replica has taken the Lease" in cluster.log()
    assert "Traceback" not in cluster.log()


def test_a_lease_that_may_not_be_used_is_a_clear_error(cluster):
    cluster.start_scheduler("--leader-elect", user=service_account(cluster.plane, "few", SCHEDULER_RULES), wait=False)
    assert cluster.stop_scheduler(how=None) == 2
    assert "get, create and patch on leases" in cluster.log()


def test_a_silent_holder_has_stopped_writing_before_another_is_elected(cluster):
    async def contend(first, second):
        await first.step()
        await second.step()
        assert (second.elected.is_set(), second.leaders_address) == (False, "a:1")
        await until_elected(second)
        assert not first.may_write()
        await first.step()
        with pytest.raises(DeposedError):
            await first.step()

    with_two_candidates(cluster, contend)


def test_an_overdue_leader_whom_nobody_has_replaced_goes_on(cluster):
    async def outlast(first, _):
        await first.step()
        with cluster.proxy.refuse("patch leases", 500):
            while first.may_write():
                await first.step()
                await asyncio.sleep(0.1)
        async with asyncio.timeout(30):
            while not first.may_write():
                await first.step()

    with_two_candidates(cluster, outlast)


def test_a_deleted_lease_is_no_invitation(cluster):
    async def contend(first, second):
        await first.step()
        await second.step()
        cluster.api.delete("Lease", LEASE, "yunikorn")
        await second.step()
        assert not (second.elected.is_set() and first.may_write())

    with_two_candidates(cluster, contend)


@pytest.mark.parametrize(
    ("names", "expected"), [(["volcano", "yunikorn"], "yunikorn"), (["b", "a"], "a"), (["Odd/Name"], None)]
)
def test_replicas_agree_on_a_valid_name_for_the_lease(cluster, names, expected):
    name = lease_name(names)
    assert name == lease_name(names[::-1]) == (f"moorage-{expected}" if expected else name)
    with_client(cluster, lambda client: LeaseClient(client, "yunikorn", name, 5).hold(None, "a", "a:1", 1, 0))


def catch_up_after(cluster, change):
    """What a follower that takes its cache for large delivers to catch up with one change."""

    async def catch_up(client):
        events, clock, timing = [], start_clock(), Timing(quick_to_list=0)
        follower = Follower(
            client, scope_of(POD, ""), deliver=events.append, clock=clock, outages=Outages("", clock), timing=timing
        )
        await follower.catch_up()
        change()
        await follower.catch_up()
        return events[1:]

    return with_client(cluster, catch_up)


def test_a_large_cache_is_brought_up_to_date_without_a_list(cluster):
    names = (f"late-{number}" for number in count())

    def is_spared_a_list():  # It may not be if the server happens to write something of its own meanwhile.
        return [type(event) for event in catch_up_after(cluster, lambda: cluster.create(pod(next(names))))] == [Changed]

    eventually(is_spared_a_list)


def test_a_large_cache_misses_nothing_when_another_kind_was_written_last(cluster):
    [event] = catch_up_after(cluster, lambda: cluster.create(pod("late"), config_map("later", {})))
    assert [each.name for each in (event.objects if isinstance(event, Listed) else [event.subject])] == ["late"]


class OtherScheduler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps([{"applicationID": "etl", "queueName": "root.elsewhere"}]).encode())


def test_a_shadow_reports_disagreements_and_needs_only_to_read(cluster):
    cluster.create(node("n"), pod("big", cpu=9, app="etl"), pod("fits", app="etl"))
    with ThreadingHTTPServer(("127.0.0.1", 0), OtherScheduler) as other:
        Thread(target=other.serve_forever, daemon=True).start()
        cluster.start_scheduler("--shadow", f"--compare-with=127.0.0.1:{other.server_port}")
        binding = {"metadata": {"name": "big"}, "target": {"name": "n"}}
        cluster.api.request("POST", cluster.api.path("Pod", "big", "default", "binding"), binding)
        eventually(lambda: cluster.http("/api/v1/shadow").json()["counts"]["ForbiddenBinding"])
        report = cluster.http("/api/v1/shadow").json()
        other.shutdown()
    assert [each["kind"] for each in report["disagreements"]] == ["ForbiddenBinding", "OtherQueue"]
    stays(lambda: {call.verb for call in cluster.proxy.calls if call.resource != "/version"} == {"list", "watch"})
    cluster.delete_pod("big")
    cluster.kubelet.overfills.clear()
