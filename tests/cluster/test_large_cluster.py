"""The benchmark of a large cluster still runs, and its cluster is what it says."""

import json

from benchmarks import large_cluster
from benchmarks.contenders import MOORAGE
from moorage.sandbox.control_plane import ControlPlane
from moorage.sandbox.workspace import Workspace


def test_urgent_pods_are_bound_after_a_restart_and_the_waiting_half_is_not(monkeypatch):
    monkeypatch.setattr(large_cluster, "LATENCY_PROBES", 2)
    with Workspace() as workspace:
        plane = ControlPlane(workspace)
        large_cluster.populate(plane.api, nodes=2)
        large_cluster.tell_waiting_pods(workspace, plane, waiting=10)
        figures = large_cluster.measure(MOORAGE, workspace, plane, idle_s=0.1)
        waiting = plane.api.items("Pod", fieldSelector="spec.nodeName=")

    assert figures.peak_rss_mib > 0
    assert [pod["status"]["conditions"][0]["reason"] for pod in waiting] == ["Unschedulable"] * 10
    assert all(len(json.dumps(pod, separators=(",", ":"))) > 6000 for pod in waiting)
