"""Garbage that Python's thresholds would leave alone."""

import subprocess
import sys

import pytest

from moorage.sandbox.workspace import Workspace
from tests.kube.kubeconfigs import kubeconfig, save

# In a process of its own, as the collector's settings are global. It ends when the cycle has been freed.
WAIT_FOR_A_CYCLE = """
import os, threading, time, weakref
from moorage.cli import main
from moorage.service import collector

class Cycle:
    pass

def litter():
    time.sleep(1)
    cycle = Cycle()
    cycle.itself = cycle
    weakref.finalize(cycle, os._exit, 42).atexit = False

collector.PAUSE_MIN_S, collector.PAUSE_FACTOR = 0.2, 0
collector.gc.disable()
threading.Thread(target=litter).start()
main()
"""


@pytest.mark.parametrize("command", ["run", "admission"])
def test_a_process_that_makes_few_objects_still_frees_its_cycles(command, tmp_path):
    with Workspace() as workspace:
        cluster = {"server": f"https://127.0.0.1:{workspace.reserve_port()}"}
        flags = f"--kubeconfig={save(tmp_path / 'kubeconfig', kubeconfig(None, cluster))}", "--listen=127.0.0.1:0"
        ended = subprocess.run([sys.executable, "-c", WAIT_FOR_A_CYCLE, command, *flags], check=False, timeout=60)
    assert ended.returncode == 42
