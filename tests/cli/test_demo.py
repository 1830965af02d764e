import re

import pytest
from typer.testing import CliRunner

from moorage.cli import app
from moorage.engine.audit import audit
from moorage.simulator.demo import Demo

PIPE = {"FORCE_COLOR": None, "TTY_COMPATIBLE": "0", "COLUMNS": "80"}
TERMINAL = {"TTY_COMPATIBLE": "1", "TTY_INTERACTIVE": "1", "TERM": "xterm", "COLUMNS": "80"}
HIDE_CURSOR, SHOW_CURSOR = "\x1b[?25l", "\x1b[?25h"


def demo(*options, env=PIPE):
    return CliRunner().invoke(app, ["demo", *options], env=env, catch_exceptions=False)


def test_in_a_pipe_plain_frames_show_queues_fill_and_drain_and_why_pods_wait():
    result = demo("--minutes=2")
    assert result.exit_code == 0
    assert re.findall(r"Moorage demo +(\S+)", result.output) == ["0:30", "1:00", "1:30", "2:00"]
    assert set(re.findall(r"root\.(\w+)", result.output)) == {"analytics", "research", "training"}
    assert {count == "0" for count in re.findall(r"(?m)^root .* (\d+) *$", result.output)} == {True, False}
    assert "waits: 0/14 nodes fit" in result.output
    assert "\x1b" not in result.output


def test_the_seed_decides_the_run():
    first, again, other = (demo("--minutes=1", f"--seed={seed}").output for seed in (7, 7, 8))
    assert first == again != other


def test_in_a_terminal_the_picture_is_redrawn_in_place_up_to_the_last_second():
    result = demo("--minutes=1", "--speed=100000", env=TERMINAL)
    assert result.exit_code == 0
    assert result.output.startswith(HIDE_CURSOR)
    assert "1:00 on 14 simulated nodes" in result.output


def test_ctrl_c_ends_it_quietly_and_gives_the_cursor_back(monkeypatch):
    def interrupt(_seconds):
        raise KeyboardInterrupt

    monkeypatch.setattr("moorage.cli.demo_view.time.sleep", interrupt)
    result = demo(env=TERMINAL)
    assert result.exit_code == 0
    assert result.output.endswith(SHOW_CURSOR)


@pytest.mark.parametrize("option", ["--minutes=0", "--speed=0", "--seed=x"])
def test_a_bad_option_is_a_usage_error(option):
    result = demo(option)
    assert result.exit_code == 2
    assert "Invalid value" in result.output


def test_the_workload_keeps_the_books_straight_and_needs_no_rescue():
    running = Demo(seed=1)
    for _ in range(18):
        running.world.run(10)
        assert audit(running.engine) == []
    assert running.engine.applications.completed
    assert running.engine.placer.rescued == 0
