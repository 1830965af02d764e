import asyncio
import logging
import re
import signal
import socket
import subprocess
import sys
from collections import Counter
from functools import partial

import pytest
import structlog
import urllib3
from typer.testing import CliRunner

from moorage.cli import app, demo_run
from moorage.engine import facts
from moorage.engine.view import ADMINISTRATOR, WAITING
from moorage.model.errors import UserError
from moorage.service.listener import Address
from moorage.simulator.demo import Demo
from moorage.web.pacing.steps import finished
from moorage.web.usage.budgets import budget_rows

PIPE = {"FORCE_COLOR": None, "TTY_COMPATIBLE": "0", "COLUMNS": "80"}
TERMINAL = {"TTY_COMPATIBLE": "1", "TTY_INTERACTIVE": "1", "TERM": "xterm", "COLUMNS": "80"}
HIDE_CURSOR, SHOW_CURSOR = "\x1b[?25l", "\x1b[?25h"


@pytest.fixture(autouse=True)
def _contained(monkeypatch):
    """A short head start, any free port, and this process's logging left as it was."""
    monkeypatch.setattr(demo_run, "HEAD_START_S", 60)
    monkeypatch.setattr(demo_run, "USUAL_ADDRESS", Address("127.0.0.1", 0))
    monkeypatch.setattr(logging.root, "handlers", [])
    before = structlog.get_config()
    yield
    structlog.configure(**before)


def demo(*options, env=PIPE):
    return CliRunner().invoke(app, ["demo", "--speed=100000", *options], env=env, catch_exceptions=False)


def test_in_a_pipe_the_address_comes_first_then_plain_frames_and_it_ends_by_itself():
    result = demo()
    assert result.exit_code == 0
    assert re.match(r"The dashboard is at http://127\.0\.0\.1:\d+/\n", result.output)
    assert re.findall(r"Moorage demo +(\S+)", result.output)[::3] == ["0:30", "2:00", "3:30", "5:00"]
    assert {"analytics", "research", "ml"} <= set(re.findall(r"(?m)^root\.(\w+)", result.output))
    assert "waits: 0/25 nodes fit" in result.output
    assert "\x1b" not in result.output
    assert "YK_APP_SUMMARY" not in result.output


def test_the_seed_decides_the_run():
    first, again, other = (demo("--minutes=1", f"--seed={seed}").output.partition("\n")[2] for seed in (7, 7, 8))
    assert first == again != other


def test_in_a_terminal_the_picture_is_redrawn_in_place_up_to_the_last_second():
    result = demo("--minutes=1", env=TERMINAL)
    assert result.exit_code == 0
    assert HIDE_CURSOR in result.output
    assert "1:00 on 25 simulated nodes" in result.output


def test_the_dashboard_has_a_past_at_once_and_ctrl_c_ends_it_quietly_and_gives_the_cursor_back():
    command = [sys.executable, "-m", "moorage", "demo", "--listen=127.0.0.1:0"]
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # A shell's background job ignores it.
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=TERMINAL, preexec_fn=heed_ctrl_c, **pipes) as process:  # noqa: PLW1509
        try:
            url = process.stdout.readline().decode().split()[-1]
            overview = urllib3.request("GET", f"{url}api/v1/dashboard/overview", timeout=60).json()
        finally:
            process.send_signal(signal.SIGINT)
        output, errors = process.communicate(timeout=30)
    assert overview["history"]["at"][-1] - overview["history"]["at"][0] > 500
    assert (process.returncode, errors) == (0, b"")
    assert output.rindex(SHOW_CURSOR.encode()) > output.rindex(HIDE_CURSOR.encode())


def test_if_the_usual_port_is_taken_it_uses_another_unless_told_to_use_that_one(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as other:
        taken = Address(*other.getsockname())
        monkeypatch.setattr(demo_run, "USUAL_ADDRESS", taken)
        result = demo("--minutes=1")
        assert result.exit_code == 0
        assert f"{taken}/" not in result.output
        with pytest.raises(UserError, match="the port is in use"):
            demo(f"--listen={taken}")


@pytest.mark.parametrize("option", ["--minutes=0", "--speed=0", "--seed=x"])
def test_a_bad_option_is_a_usage_error(option):
    result = demo(option)
    assert result.exit_code == 2
    assert "Invalid value" in result.output


def test_the_workload_has_something_of_everything_and_keeps_the_books_straight():
    running, seen, gangs, bases = Demo(seed=1), Counter(), set(), set()
    running.view.subscribe(lambda fact: seen.update([type(fact)]))
    for _ in range(30):
        running.world.run(30)
        assert running.view.audit() == []
        gangs |= {gang.has_placeholders for gang in running.view.gangs}
        waiting = (each for each in running.view.pods.values() if each.phase is WAITING)
        bases |= {running.view.pod_estimate(ADMINISTRATOR, each).basis for each in waiting}
    assert gangs == {True, False}
    assert {facts.PodPreempted, facts.PodRolledBack, facts.ApplicationRejected} <= seen.keys()
    assert running.view.completed_applications
    assert running.view.missed_wakeups == 0
    assert any("earlier runs" in basis for basis in bases)


def test_it_begins_with_weeks_of_usage_a_budget_that_is_nearly_spent_and_one_that_is_spent():
    running = Demo(seed=1)
    running.world.run(1)
    view = running.view
    budgets = asyncio.run(finished(budget_rows(view, ADMINISTRATOR, view.now_s, of_users=False)))
    used = {row.queue: row.part_used for row in budgets}
    assert 0.8 < used["root.ml.training"] < 1 < used["root.ml.course"]
    assert (len(view.usage(view.now_s).days), view.usage_problems) == (46, [])
