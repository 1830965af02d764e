"""The programs that are compared. Each function starts one, and returns its process."""

import json
import sys

from moorage.sandbox.binaries import find_binary
from moorage.sandbox.scheduler import Scheduler

MOORAGE = "moorage"
KUBE_SCHEDULER = "kube-scheduler"
BLIND_BINDER = "blind-binder"


def moorage(workspace, plane):
    return Scheduler(workspace, plane.kubeconfig, "--namespace=yunikorn").process


def kube_scheduler(workspace, plane):
    """At its best: the default plugins, protobuf, and no rate limit to speak of."""
    configuration = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "profiles": [{"schedulerName": "yunikorn"}],
        "leaderElection": {"leaderElect": False},
        "clientConnection": {
            "kubeconfig": str(plane.kubeconfig),
            "contentType": "application/vnd.kubernetes.protobuf",
            "qps": 100_000,
            "burst": 100_000,
        },
    }
    path = workspace.write("kube-scheduler.json", json.dumps(configuration).encode())
    return workspace.spawn(KUBE_SCHEDULER, [find_binary("kube-scheduler"), "--config", path, "--secure-port", "0"])


def blind_binder(workspace, plane):
    return workspace.spawn(BLIND_BINDER, [sys.executable, "-m", "benchmarks.blind_binder", plane.kubeconfig])


CONTENDERS = {MOORAGE: moorage, KUBE_SCHEDULER: kube_scheduler, BLIND_BINDER: blind_binder}
