"""The chart's account under the API server's flow control, from which the administrator is exempt."""

import time

import pytest
import urllib3

from moorage.sandbox.workspace import Workspace
from tests.cluster.waiting import eventually
from tests.deploy.release import SCHEDULER, Release, counters
from tests.manifests import manifest, node, pod
from tests.prometheus import Scrape

PODS = 5000
FLOW_CONTROL = "flowcontrol.apiserver.k8s.io/v1"


@pytest.fixture
def release(plane, wiper):
    """Without the `cluster` fixture, whose kubelet would double the load."""
    with Workspace() as workspace, Release(plane, workspace) as release:
        yield release
    wiper.delete_all("events")
    wiper.delete_all("pods")
    wiper.wipe()


def squeeze(api):
    """Give service accounts a few seats and no queue. By default this server would never have to say 429."""
    limited = {"nominalConcurrencyShares": 6, "borrowingLimitPercent": 0, "limitResponse": {"type": "Reject"}}
    api.create(
        manifest(FLOW_CONTROL, "PriorityLevelConfiguration", "scarce", spec={"type": "Limited", "limited": limited})
    )
    everything = {key: ["*"] for key in ("verbs", "apiGroups", "resources", "namespaces")}
    rule = {"subjects": [{"kind": "Group", "group": {"name": "system:serviceaccounts"}}], "resourceRules": [everything]}
    spec = {"priorityLevelConfiguration": {"name": "scarce"}, "matchingPrecedence": 1000, "rules": [rule]}
    api.create(manifest(FLOW_CONTROL, "FlowSchema", "scarce", spec=spec))
    eventually(lambda: api.get("FlowSchema", "scarce")["status"])


def test_a_burst_loses_no_pod_event_or_lease_to_throttling(plane, release):
    api = plane.api
    release.deploy()
    api.create_all(node(f"n{number}", cpu=100) for number in range(PODS // 100))
    api.create_all(pod(f"p{number}", app=f"app{number % 50}") for number in range(PODS))
    squeeze(api)
    release.start(SCHEDULER)

    def counted(name, **labels):
        return Scrape(urllib3.request("GET", f"{release.leader().url}/metrics").data.decode())(
            f"moorage_{name}", **labels
        )

    def all_are_announced():  # Counted, since listing them over and over would starve the server.
        time.sleep(0.5)
        return api.request("GET", api.path("Event"), limit="1")["metadata"].get("remainingItemCount", 0) + 1 >= PODS

    eventually(all_are_announced, 150)
    eventually(lambda: len(api.items("Event", fieldSelector="reason=Scheduled")) == PODS)
    assert api.items("Pod", fieldSelector="spec.nodeName=") == []
    assert counted("api_requests_total", result="throttled") > 0
    assert (counted("rollbacks_total"), counted("dropped_events_total")) == (0, 0)
    assert release.lease()["spec"]["leaseTransitions"] == 0
    dispatched = "apiserver_flowcontrol_dispatched_requests_total"
    assert counters(plane, dispatched)(dispatched, flow_schema="moorage-lease-yunikorn") > 0
