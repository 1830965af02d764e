"""The wheel, installed without a network and used far from the checkout."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[1]


def run(*command, cwd, **environment):
    done = subprocess.run(
        command, cwd=cwd, env=os.environ | environment, capture_output=True, encoding="utf-8", check=False
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "hatchling", "build", "--target=wheel", f"--directory={folder}", cwd=CHECKOUT)
    [wheel] = folder.glob("*.whl")
    offline = ("--no-index", "--no-deps", "--no-compile", "--disable-pip-version-check")
    run(sys.executable, "-m", "pip", "--isolated", "install", *offline, "--target=site", wheel, cwd=folder)
    return folder / "site"


@pytest.fixture
def outside(installed, tmp_path):
    """Runs a command that finds the wheel's copy ahead of the editable one, and its dependencies where they are."""
    return lambda *command: run(*command, cwd=tmp_path, PYTHONPATH=str(installed), PYTHONUTF8="1", TTY_COMPATIBLE="0")


def test_the_wheel_has_its_type_marker_and_licence_and_nothing_but_the_package(installed):
    [metadata] = installed.glob("moorage-*.dist-info")
    assert {path.name for path in installed.iterdir()} == {"bin", "moorage", metadata.name}
    assert (installed / "moorage/py.typed").is_file()
    assert (metadata / "licenses/LICENSE").is_file()


def test_the_demo_runs_on_the_installed_copy(installed, outside):
    assert outside(sys.executable, "-c", "import moorage; print(moorage.__file__)").startswith(str(installed))
    options = "--minutes=1", "--speed=1000", "--listen=127.0.0.1:0"
    assert "root.ml.training" in outside(installed / "bin/moorage", "demo", *options)


def test_the_wheel_has_every_file_of_the_dashboard(installed):
    written, shipped = (
        {path.relative_to(root) for path in (root / "moorage/web/dashboard/static").rglob("*.*")}
        for root in (CHECKOUT / "src", installed)
    )
    assert written == shipped != set()


def test_help_lists_the_commands(installed, outside):
    assert {"run", "sandbox", "demo"} <= set(outside(installed / "bin/moorage", "--help").split())


def test_the_module_runs_too_and_knows_its_version(outside):
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert outside(sys.executable, "-m", "moorage", "--version") == f"moorage {project['version']}\n"
