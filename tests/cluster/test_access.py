"""Reaching the API server, and being let in."""

import asyncio
import base64
from contextlib import closing, suppress
from urllib.parse import urlsplit

import pytest
import trustme
import yaml
from structlog.testing import capture_logs

from moorage.engine.commands import Read
from moorage.engine.events import Outcome
from moorage.model.kinds import KINDS, NODE
from moorage.sandbox.scheduler import Scheduler
from tests.cluster.connection import Background, Connection
from tests.cluster.identities import client_certificate, service_account
from tests.cluster.waiting import eventually
from tests.kube.kubeconfigs import Plugin, save
from tests.manifests import manifest, node, pod

RBAC = "rbac.authorization.k8s.io/v1"
READ = ["get", "list", "watch"]
STRANGE_AUTHORITY = base64.b64encode(trustme.CA().cert_pem.bytes()).decode()


def rule(group, resources, verbs):
    return {"apiGroups": [group], "resources": resources, "verbs": verbs}


@pytest.fixture
def direct(cluster, tmp_path):
    """Writes, always to the same file, a kubeconfig that leaves the proxy out."""

    def write(user=None, entry=None):
        plane = cluster.plane
        config = yaml.safe_load(plane.render_kubeconfig(user or {"token": plane.admin_token}, plane.url))
        config["clusters"][0]["cluster"] |= entry or {}
        return save(tmp_path / "kubeconfig", config)

    return write


@pytest.fixture
def background():
    with Background() as background:
        yield background


@pytest.fixture
def read(cluster):
    """Asks for a node through a connection, and gives the outcome."""
    subject = NODE.convert(cluster.api.create(node("n")))
    return lambda connection: connection.ask(Read(NODE, subject)).outcome


def last_words(cluster, kubeconfig):
    process = Scheduler(cluster.workspace, kubeconfig, "--namespace=yunikorn").process
    eventually(lambda: not process.running)
    assert process.stop() == 2
    assert "Traceback" not in process.log()
    return process.log().splitlines()[-1]


def test_a_rotated_token_file_is_picked_up_without_a_restart(cluster, tmp_path):
    token = tmp_path / "token"
    token.write_text(service_account(cluster.plane, "old")["token"] + "\n")
    cluster.start_scheduler(user={"tokenFile": str(token)})
    token.write_text(service_account(cluster.plane, "new")["token"] + "\n")
    cluster.api.delete("ServiceAccount", "old", "yunikorn")

    def old_token_is_found_out():  # The server goes on trusting a token for ten seconds.
        cluster.proxy.cut("nodes")
        return "reloaded the credentials" in cluster.log()

    eventually(old_token_is_found_out, 50)
    cluster.proxy.cut("pods")
    cluster.create(node("n"), pod("p"))
    assert cluster.wait_bound("p") == "n"


def test_many_rejections_at_once_run_the_plugin_once(cluster, background, direct, tmp_path):
    request = Read(NODE, NODE.convert(cluster.api.create(node("n"))))
    plugin = Plugin(tmp_path).grant(token="revoked")
    connection = Connection(background, direct(plugin.user()))
    plugin.grant(token=cluster.plane.admin_token)
    for _ in range(20):
        connection.submit(request)
    eventually(lambda: connection.ask(Read(NODE, request.subject)).outcome is Outcome.DONE)
    assert connection.events[0].outcome is Outcome.DEFERRED
    assert len(plugin.requests) == 2


def test_a_new_client_certificate_replaces_the_old_on_new_connections(cluster, background, direct, read):
    connection = Connection(background, direct(client_certificate(cluster.plane, "nobody", rules=[])), reload_s=0.1)
    assert read(connection) is Outcome.REFUSED
    direct(client_certificate(cluster.plane, "somebody"))
    eventually(lambda: read(connection) is Outcome.DONE)


@pytest.mark.parametrize("entry", [{"server": None}, {"server": "https://127.0.0.1:1"}], ids=["broken", "moved"])
def test_a_kubeconfig_that_goes_wrong_later_is_reported_and_not_followed(background, direct, read, entry):
    connection = Connection(background, direct(), reload_s=0.1)
    with capture_logs() as logged:
        direct(entry=entry)
        eventually(lambda: any("cannot reload" in each["event"] for each in logged))
    assert read(connection) is Outcome.DONE


def test_a_certificate_is_checked_against_the_given_name_unless_checks_are_off(cluster, background, direct, read):
    def outcome(entry):
        return read(Connection(background, direct(entry=entry)))

    by_name = {"server": cluster.plane.url.replace("127.0.0.1", "localhost")}
    assert outcome(by_name) is Outcome.DEFERRED
    assert outcome(by_name | {"tls-server-name": "127.0.0.1"}) is Outcome.DONE
    assert outcome(by_name | {"insecure-skip-tls-verify": True}) is Outcome.DONE


def test_a_path_in_the_servers_url_comes_before_every_path(cluster, background, direct, read):
    read(Connection(background, direct(entry={"server": f"{cluster.proxy.url}/clusters/one/"})))
    assert [call.resource for call in cluster.proxy.calls] == ["/clusters/one/api/v1/nodes/n"]


def test_the_server_can_be_reached_through_a_proxy(cluster, background, direct, read):
    port, tunnels = background.run(open_tunnel(cluster.plane.url))
    assert read(Connection(background, direct(entry={"proxy-url": f"http://127.0.0.1:{port}"}))) is Outcome.DONE
    assert tunnels == [f"CONNECT {cluster.plane.url.removeprefix('https://')} HTTP/1.1"]


@pytest.mark.parametrize(
    ("user", "entry", "remedy"),
    [
        ({"token": "wrong"}, None, "renew the token"),
        (None, {"certificate-authority-data": STRANGE_AUTHORITY}, "correct certificate-authority"),
    ],
)
def test_wrong_credentials_end_the_start_with_the_remedy(cluster, direct, user, entry, remedy):
    assert remedy in last_words(cluster, direct(user, entry))


def test_a_missing_permission_ends_the_start_with_the_remedy(cluster, direct):
    rules = [
        rule("*", [kind.plural for kind in KINDS.values() if kind is not NODE], READ),
        rule("", ["nodes"], ["list"]),
    ]
    line = last_words(cluster, direct(service_account(cluster.plane, "limited", rules)))
    assert line.endswith("grant the scheduler's account list and watch on nodes")


def test_yunikorns_own_roles_are_enough(cluster):
    subjects = [{"kind": "ServiceAccount", "name": "yunikorn-admin", "namespace": "yunikorn"}]
    for role in ("system:kube-scheduler", "system:volume-scheduler"):
        reference = {"kind": "ClusterRole", "name": role}
        cluster.create(manifest(RBAC, "ClusterRoleBinding", f"yunikorn-{role}", roleRef=reference, subjects=subjects))
    local = {"name": "yunikorn", "namespace": "yunikorn"}
    cluster.create(
        manifest(RBAC, "Role", **local, rules=[rule("", ["configmaps"], READ)]),
        manifest(RBAC, "RoleBinding", **local, roleRef={"kind": "Role", "name": "yunikorn"}, subjects=subjects),
    )
    rules = [
        rule("", ["pods"], [*READ, "create", "update", "patch", "delete"]),
        rule("", ["namespaces"], READ),
        rule("scheduling.k8s.io", ["priorityclasses"], READ),
        rule("storage.k8s.io", ["volumeattachments"], READ),
    ]
    cluster.start_scheduler(user=service_account(cluster.plane, "yunikorn-admin", rules))
    cluster.create(node("n"), pod("fits"), pod("huge", cpu=99))
    eventually(lambda: cluster.events("fits", "Scheduled"))
    eventually(lambda: cluster.scheduled_condition("huge").get("reason") == "Unschedulable")


async def open_tunnel(url):
    """An HTTP proxy for one connection, which leads to `url`. Gives its port, and the list of what it is asked."""
    asked = []

    async def copy(reader, writer):
        with closing(writer), suppress(ConnectionError):
            while chunk := await reader.read(65536):
                writer.write(chunk)

    async def tunnel(reader, writer):
        server.close()
        asked.append((await reader.readuntil(b"\r\n\r\n")).decode().splitlines()[0])
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", urlsplit(url).port)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))

    server = await asyncio.start_server(tunnel, "127.0.0.1", 0)
    return server.sockets[0].getsockname()[1], asked
