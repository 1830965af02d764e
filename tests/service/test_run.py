"""`moorage run`, as far as it gets without an API server."""

import json
import signal
import socket
import subprocess
import sys

import pytest
import urllib3

from moorage.model.errors import UserError
from moorage.sandbox.scheduler import Scheduler
from moorage.sandbox.workspace import Workspace
from moorage.service.listener import Address
from tests.cluster.waiting import eventually, stays
from tests.kube.kubeconfigs import Plugin, kubeconfig, save

BROKEN_ENGINE = """
from moorage.cli import main
from moorage.engine.engine import Engine

Engine.decide = lambda *_: 1 / 0
main()
"""


@pytest.fixture
def workspace():
    with Workspace() as workspace:
        yield workspace


@pytest.fixture
def unreachable(workspace):
    """Makes kubeconfigs for a port on which nothing listens."""
    cluster = {"server": f"https://127.0.0.1:{workspace.reserve_port()}"}
    return lambda user=None: save(workspace.folder / "kubeconfig", kubeconfig(user, cluster))


def run(kubeconfig, *flags, program=("-m", "moorage")):
    command = [sys.executable, *program, "run", f"--kubeconfig={kubeconfig}", "--listen=127.0.0.1:0", *flags]
    return subprocess.run(command, capture_output=True, text=True, check=False, timeout=60)


def complaint(result):
    assert (result.returncode, result.stdout) == (2, "")
    (line,) = result.stderr.splitlines()
    return line


@pytest.mark.parametrize(
    ("flag", "remedy"),
    [
        ("--kubeconfig=nowhere", "name one with --kubeconfig"),
        ("--listen=9080", "like 127.0.0.1:9080"),
        ("--namespace=My/Team", "lower-case letters"),
        ("--tls-cert-file=nowhere", "cannot read nowhere"),
        (f"--tls-cert-file={__file__}", "not a PEM certificate and its unencrypted key"),
        ("--tls-private-key-file=key", "add --tls-cert-file"),
        ("--scheduler-name=", "the schedulerName that your pods use"),
    ],
)
def test_a_bad_flag_gets_one_line_with_the_remedy(unreachable, flag, remedy):
    assert remedy in complaint(run(unreachable(), flag))


def test_a_port_in_use_gets_one_line_with_the_remedy(unreachable):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        line = complaint(run(unreachable(), f"--listen=127.0.0.1:{taken.getsockname()[1]}"))
    assert "the port is in use" in line
    assert "--listen" in line


@pytest.mark.parametrize(("text", "host"), [("localhost:80", "localhost"), ("[::1]:80", "::1"), (":80", "")])
def test_an_address_is_a_host_and_a_port(text, host):
    assert Address.parse(text) == Address(host, 80)
    assert str(Address(host, 80)) == text


@pytest.mark.parametrize(
    "text", ["", "localhost", "localhost:", "localhost:-1", "localhost:65536", "http://a:1", "::1"]
)
def test_anything_else_is_no_address(text):
    with pytest.raises(UserError, match="HOST:PORT"):
        Address.parse(text)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_an_api_server_that_is_down_is_reported_once_and_waited_for_until_the_signal(workspace, unreachable, how):
    scheduler = Scheduler(workspace, unreachable())
    eventually(lambda: "connection refused" in scheduler.process.log())
    stays(lambda: scheduler.process.log().count("WARNING") == 1)
    assert [urllib3.request("GET", scheduler.url + path).status for path in ("/healthz", "/readyz")] == [200, 503]
    assert scheduler.process.stop(how) == 0
    assert "Traceback" not in scheduler.process.log()


def test_sigterm_does_not_wait_for_a_plugin_that_hangs(workspace, unreachable, tmp_path):
    plugin = Plugin(tmp_path, first="sleep 600")
    scheduler = Scheduler(workspace, unreachable(plugin.user()))
    eventually(lambda: plugin.requests)
    assert scheduler.process.stop(signal.SIGTERM) == 0
    assert scheduler.process.log() == ""


def test_a_fault_in_the_engine_is_logged_and_ends_the_process(unreachable):
    result = run(unreachable(), program=("-c", BROKEN_ENGINE))
    _, level, *_, fields = result.stdout.splitlines()[-1].split("\t")
    assert (result.returncode, level, result.stderr) == (1, "ERROR", "")
    assert "ZeroDivisionError" in json.loads(fields)["exception"]
