"""Fixtures for tests on real kubelets. The guests boot once, unless MOORAGE_NODES names the folder of `./dev nodes`."""

import os
from pathlib import Path

import pytest

from moorage.model.errors import UserError
from moorage.sandbox.workspace import Workspace
from tests.node.cache import check_programs
from tests.node.images import busybox_image, moorage_image

pytest.register_assert_rewrite("tests.cluster.rig", "tests.node.rig")

from tests.node.nodes import NODES, RunningPlane, boot_nodes  # noqa: E402
from tests.node.rig import RealCluster, Witness  # noqa: E402

_LOG_LINES_SHOWN = 30


def pytest_sessionstart():
    try:
        check_programs()
    except UserError as error:
        raise pytest.UsageError(error) from None


def pytest_collection_modifyitems(items):
    """Even idle guests take much CPU time, so the tests that need none come before they boot."""
    items.sort(key=lambda item: "plane" in item.fixturenames)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    result = yield
    if cluster := item.funcargs.get("cluster"):
        cluster.audit()
    return result


@pytest.fixture(scope="session")
def plane():
    if folder := os.environ.get("MOORAGE_NODES"):
        yield RunningPlane(Path(folder))
    else:
        with boot_nodes([busybox_image(), moorage_image()]) as folder:
            yield RunningPlane(folder)


@pytest.fixture
def cluster(plane):
    with Witness(plane.api) as witness, Workspace() as workspace:
        cluster = RealCluster(plane, workspace, witness)
        yield cluster
        print(cluster.report())
        for node in NODES:
            [log] = plane.folder.glob(f"*-{node.name}.log")
            print(f"--- node {node.name}", *log.read_text(errors="replace").splitlines()[-_LOG_LINES_SHOWN:], sep="\n")
    cluster.clear()
