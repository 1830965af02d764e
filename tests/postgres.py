"""A real PostgreSQL server on loopback, which asks for a password."""

import os
import shutil
import signal
import subprocess
from itertools import count
from pathlib import Path
from urllib.parse import quote

import psycopg
import pytest

from moorage.sandbox.workspace import LOOPBACK, Workspace

PASSWORD = "high/tide@noon"

# PostgreSQL refuses to run as root.
_AS_USER = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] if os.geteuid() == 0 else []


def programs():
    """The folder that has them. Debian keeps them off the PATH."""
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if initdb is None:
        if os.environ.get("CI") == "true":
            pytest.fail("CI must run the tests on PostgreSQL, but initdb was not found", pytrace=False)
        pytest.skip("PostgreSQL's initdb is not on the PATH")
    return Path(initdb).resolve().parent


class Postgres:
    def __init__(self, workspace: Workspace):
        self._programs, self._workspace, self._numbers = programs(), workspace, count(1)
        self.port, self._data = workspace.reserve_port(), workspace.folder / "postgres"
        self._data.mkdir()
        password = workspace.write("password", PASSWORD.encode())
        if _AS_USER:
            workspace.folder.chmod(0o711)
            for path in (self._data, password):
                os.chown(path, 65534, 65534)
        options = "--username=moorage", f"--pwfile={password}", "--auth=password", "--no-sync", "--encoding=UTF8"
        initdb = [*_AS_USER, self._programs / "initdb", "--no-locale", *options, self._data]
        subprocess.run(initdb, check=True, capture_output=True, cwd=self._data)
        self.start()

    def start(self):
        settings = f"--listen_addresses={LOOPBACK}", f"--port={self.port}", "--unix_socket_directories=", "--fsync=off"
        command = [*_AS_USER, self._programs / "postgres", "-D", self._data, *settings]
        self._process = self._workspace.spawn("postgres", command)
        self._process.wait_until(self._answers)

    def stop(self):
        """As in a crash: no connection is ended in good order."""
        self._process.stop(signal.SIGQUIT)

    def new_database(self):
        """Its URL, with the password."""
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {(name := f'history{next(self._numbers)}')}")
        return self.url(name)

    def url(self, database):
        return f"postgresql://moorage:{quote(PASSWORD, safe='')}@{LOOPBACK}:{self.port}/{database}"

    def _answers(self):
        try:
            psycopg.connect(self.url("postgres")).close()
        except psycopg.OperationalError:
            return False
        return True
