"""Fixtures for tests on a real control plane: one for each pytest process, wiped after each test."""

import functools
import os
from pathlib import Path

import pytest

from moorage.model.errors import UserError
from moorage.sandbox.binaries import find_binary
from moorage.sandbox.client import answers
from moorage.sandbox.cluster import SCHEDULER_NAMESPACE
from moorage.sandbox.control_plane import ControlPlane
from moorage.sandbox.kubelet import Kubelet
from moorage.sandbox.workspace import Workspace
from tests.conftest import NO_CONTROL_PLANE

pytest.register_assert_rewrite("tests.cluster.rig")

from tests.cluster.proxy import Proxy  # noqa: E402
from tests.cluster.rig import Cluster  # noqa: E402
from tests.cluster.wipe import Wiper  # noqa: E402

PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl")
CONTROLLERS = ("disruption", "ephemeral-volume", "garbage-collector", "job", "persistentvolume-binder", "resourceclaim")


@functools.cache
def obstacle():
    """Why no control plane can be had, if none can."""
    try:
        for program in PROGRAMS:
            find_binary(program)
    except UserError as error:
        return str(error)
    return None


def pytest_collection_finish(session):
    # A first run downloads Kubernetes, which must not count against a test's time limit.
    if not session.config.option.collectonly and any(Path(__file__).parent in i.path.parents for i in session.items):
        obstacle()


def pytest_runtest_setup(item):
    for mark in () if obstacle() else item.iter_markers("needs"):
        if not (api := mark.args[0]).is_served:
            pytest.skip(f"{api.title} needs Kubernetes 1.{api.since} or later")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Audit as part of the test, so that a finding fails the test itself, and a failed test is not audited."""
    result = yield
    if cluster := item.funcargs.get("cluster"):
        cluster.audit()
    return result


@pytest.fixture(scope="session", autouse=True)
def _programs():
    if obstacle():
        if os.environ.get("CI") == "true":
            pytest.fail(f"CI must run the tests on a real API server, but {obstacle()}", pytrace=False)
        pytest.skip(f"{NO_CONTROL_PLANE}{obstacle()}")


@pytest.fixture(scope="session")
def plane():
    with Workspace() as workspace:
        plane = ControlPlane(workspace)
        plane.api.create(SCHEDULER_NAMESPACE)
        plane.start_controllers(CONTROLLERS)
        yield plane


@pytest.fixture(scope="session")
def wiper(plane):
    return Wiper(plane)


@pytest.fixture
def cluster(plane, wiper):
    with Kubelet(plane.api) as kubelet, Proxy(plane) as proxy, Workspace() as workspace:
        cluster = Cluster(plane, workspace, kubelet, proxy)
        yield cluster
        if not answers(f"{plane.url}/livez", plane.tls):  # The test ended during an outage of its own making.
            plane.stop_api_server()
            plane.start_api_server()
        print(cluster.report())
    wiper.wipe()
