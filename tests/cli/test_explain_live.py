"""Finding a running scheduler, and asking it."""

import socket
from functools import partial

import pytest
from aiohttp import web

from moorage.engine.view import View
from moorage.service.listener import Address, listening
from moorage.simulator.world import Scheduler, World
from moorage.web.app import create_app
from tests.cluster.connection import Background
from tests.kube.kubeconfigs import kubeconfig, save
from tests.manifests import node, pod

# By namespace: the Service's ports, if they may be read, and the one that leads to the scheduler.
SERVICES = {
    "yunikorn": ([{"name": "yunikorn-service", "port": 80}, {"name": "yunikorn-core", "port": 8080}], 8080),
    "renamed": ([{"name": "ui", "port": 80}, {"name": "api", "port": 81, "targetPort": 9080}], 81),
    "unnamed": ([{"port": 82}], 82),
    "guarded": (None, "yunikorn-core"),
}


async def show_service(ports, _request):
    return web.json_response({"spec": {"ports": ports}}) if ports else web.json_response({}, status=403)


@pytest.fixture
def urls():
    """Of a scheduler with one pod that waits, and of an API server that proxies its Service."""
    world = World()
    world.start(scheduler := Scheduler(world.server, world.timeline))
    for manifest in (node("live"), pod("big", cpu=5)):
        world.server.create(manifest)
    world.run(1)
    api_server = web.Application()
    for namespace, (ports, port) in SERVICES.items():
        service = f"/api/v1/namespaces/{namespace}/services/yunikorn-service"
        api_server.router.add_get(service, partial(show_service, ports))
        api_server.add_subapp(f"{service}:{port}/proxy", create_app(View(scheduler.engine), lambda: 0))
    sites = [
        listening(app, Address("127.0.0.1", 0)) for app in (create_app(View(scheduler.engine), lambda: 0), api_server)
    ]
    with Background() as background:
        yield [f"http://{background.run(background.resources.enter_async_context(site))}" for site in sites]


@pytest.fixture
def nobody():
    """A port of our own, on which nothing listens."""
    with socket.socket() as taken:
        taken.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{taken.getsockname()[1]}"


def test_the_named_server_is_asked_with_or_without_a_scheme(shell, urls):
    for server in (f"{urls[0]}/", urls[0].removeprefix("http://")):
        result = shell.explain("default/big", "--server", server)
        assert result.status == 1
        assert "To fit live, ask for 4 CPUs instead of 5." in result.out


def test_the_local_port_comes_first_and_then_the_clusters_service(shell, urls, nobody, monkeypatch):
    monkeypatch.setattr("moorage.cli.remote.LOCAL_SERVER", urls[0])
    assert list(shell.explain("-o", "json").pods) == ["big"]
    monkeypatch.setattr("moorage.cli.remote.LOCAL_SERVER", nobody)
    save(shell.folder / "kubeconfig", kubeconfig(cluster={"server": urls[1]}))
    assert list(shell.explain("-o", "json").pods) == ["big"]

    result = shell.explain("--scheduler-namespace", "elsewhere")
    assert result.status == 2
    assert f"found no Moorage at {nobody} (connection refused)" in result.err
    assert "found no Moorage at the Service elsewhere/yunikorn-service (404" in result.err


@pytest.mark.parametrize("namespace", SERVICES)
def test_the_service_is_asked_on_the_port_that_it_has(shell, urls, namespace):
    path = save(shell.folder / "other", kubeconfig(cluster={"server": urls[1]}))
    result = shell.explain("--kubeconfig", str(path), "--scheduler-namespace", namespace, "-o", "json")
    assert list(result.pods) == ["big"]


def test_a_named_kubeconfig_is_not_passed_over_for_a_local_scheduler(shell, urls, nobody, monkeypatch):
    monkeypatch.setattr("moorage.cli.remote.LOCAL_SERVER", urls[0])
    path = save(shell.folder / "other", kubeconfig(cluster={"server": nobody}))
    assert shell.explain("--kubeconfig", str(path)).status == 2


def test_a_manifest_is_judged_by_the_live_nodes_if_it_brings_none_or_a_server_is_named(shell, urls, monkeypatch):
    monkeypatch.setattr("moorage.cli.remote.LOCAL_SERVER", urls[0])
    alone, with_node = shell.save("pod.yaml", pod("new")), shell.save("both.yaml", pod("new"), node("on-paper"))
    asked = [alone], [with_node], [with_node, "--server", urls[0]]
    fits = [shell.explain("-o", "json", "-f", *each).pods["new"]["feasibleNodes"] for each in asked]
    assert fits == [["live"], ["on-paper"], ["live"]]


def test_a_fault_in_a_manifest_is_reported_by_its_own_file_before_anything_is_sent(shell, nobody):
    result = shell.explain("-f", shell.save("pod.yaml", pod("new", cpu="lots")), "--server", nobody)
    assert result.status == 2
    assert result.err.startswith("moorage: pod.yaml, line ")


@pytest.mark.parametrize("server", ["", "ftp://127.0.0.1", "127.0.0.1:port", "http://["])
def test_a_server_that_is_no_url_is_a_usage_error(shell, server):
    result = shell.explain("--server", server)
    assert result.status == 2
    assert "--server is not a URL" in result.err
