import asyncio

import pytest
from structlog.testing import capture_logs

from moorage.history.location import VARIABLE
from moorage.sandbox.workspace import Workspace
from tests.cli.explaining import Shell
from tests.history.rig import Rig
from tests.manifests import node
from tests.postgres import Postgres

ON_BOTH = pytest.mark.parametrize(
    "location", ["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)], indirect=True
)
ON_POSTGRESQL = pytest.mark.parametrize("location", [pytest.param("postgresql", marks=pytest.mark.slow)], indirect=True)


@pytest.fixture(scope="session")
def postgres():
    with Workspace() as workspace:
        yield Postgres(workspace)


@pytest.fixture
def location(request, tmp_path, monkeypatch):
    """An SQLite file, unless the test asks for more."""
    is_file = getattr(request, "param", "sqlite") == "sqlite"
    where = tmp_path / "state" / "history.db" if is_file else request.getfixturevalue("postgres").new_database()
    monkeypatch.setenv(VARIABLE, str(where))
    return where


@pytest.fixture
def runner():
    with asyncio.Runner() as runner, capture_logs():  # The log would get mixed into a command's output.
        yield runner


@pytest.fixture
def rig(location, runner):
    """With a node of eight cores, and a scheduler that has yet to write."""
    rig = Rig(runner)
    rig.cluster.create(node("n", 8))
    rig.restart()
    yield rig
    rig.close()


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "xdg"))
    return Shell(tmp_path, monkeypatch, capsys)
