"""`moorage admission`, called by a real API server, under the least rights that its page asks for."""

import base64
import json
import os
import signal
import socket
import ssl
import subprocess
import sys

import pytest

from moorage.admission import guard
from moorage.admission.registration import SECRET
from moorage.admission.webhooks import MUTATING, NAMES, VALIDATING
from moorage.queues.identity import USER_INFO
from moorage.sandbox.binaries import find_binary
from moorage.sandbox.client import ApiError, Client
from tests.admission.reviews import claim, plain, user_of
from tests.cluster.identities import SCHEDULER_RULES, service_account
from tests.cluster.releases import POLICIES
from tests.cluster.waiting import eventually
from tests.manifests import config_map, manifest, node, pod

_CONFIGURATIONS = "mutatingwebhookconfigurations validatingwebhookconfigurations"
RULES = [
    {"apiGroups": [group], "resources": resources.split(), "verbs": verbs.split(), "resourceNames": names}
    for group, resources, verbs, names in (
        ("", "namespaces configmaps", "list watch", []),
        ("scheduling.k8s.io", "priorityclasses", "list watch", []),
        ("", "secrets", "get update", [SECRET]),
        ("admissionregistration.k8s.io", _CONFIGURATIONS, "create", []),
        ("admissionregistration.k8s.io", _CONFIGURATIONS, "get update", list(NAMES.values())),
    )
]
GUARD_RULES = [
    {
        "apiGroups": ["admissionregistration.k8s.io"],
        "resources": ["validatingadmissionpolicies", "validatingadmissionpolicybindings"],
    }
    | rights
    for rights in ({"verbs": ["create"]}, {"verbs": ["get", "update"], "resourceNames": [guard.NAME]})
]
EMPTY_SECRET = manifest("v1", "Secret", SECRET, namespace="yunikorn")


class Replicas:
    def __init__(self, cluster, rules=(*RULES, *GUARD_RULES)):
        self._cluster = cluster
        self._kubeconfig = cluster.kubeconfig(service_account(cluster.plane, "webhook", rules))

    def start(self, *flags):
        port = self._cluster.workspace.reserve_port()
        options = f"--kubeconfig={self._kubeconfig}", f"--listen=127.0.0.1:{port}", "--namespace=yunikorn"
        command = [sys.executable, "-m", "moorage", "admission", *options, *(flag.format(port) for flag in flags)]
        process = self._cluster.workspace.spawn("admission", command)
        process.port = port
        return process


@pytest.fixture
def replicas(cluster):
    return Replicas(cluster)


@pytest.fixture
def webhook(cluster, replicas):
    cluster.create(EMPTY_SECRET)
    process = replicas.start("--url=https://127.0.0.1:{}")
    path = cluster.api.path("Pod", namespace="default")
    process.wait_until(lambda: user_of(cluster.api.request("POST", path, plain(), dryRun="All")))
    return process


def bundle(cluster):
    return base64.b64decode(cluster.api.get(MUTATING, NAMES[MUTATING])["webhooks"][0]["clientConfig"]["caBundle"])


def served(process, trusted, host="yunikorn-admission-controller-service.yunikorn.svc"):
    """The certificate, if it is good for that host."""
    with ssl.create_default_context(cadata=trusted.decode()).wrap_socket(
        socket.socket(), server_hostname=host
    ) as connection:
        try:
            connection.connect(("127.0.0.1", process.port))
        except ssl.SSLError:
            return None
        return connection.getpeercert(binary_form=True)


def test_a_gang_runs_as_its_submitter_and_no_route_changes_that(cluster, webhook):
    api = cluster.api
    ann = Client(
        cluster.plane.url, cluster.plane.tls, service_account(cluster.plane, "ann", namespace="default")["token"]
    )
    groups = [{"name": "workers", "minMember": 2, "minResource": {"cpu": "1"}}]
    ann.create(plain("driver", app="etl", annotations={"yunikorn.apache.org/task-groups": json.dumps(groups)}))
    for annotations in (claim("boss"), {USER_INFO: None}, {USER_INFO: ""}):
        for subresource in ("", "status"):
            with pytest.raises(ApiError, match="change is not allowed"):
                ann.patch("Pod", "driver", {"metadata": {"annotations": annotations}}, subresource=subresource)
    for annotations in (claim("boss"), {USER_INFO: ""}):
        binding = {"metadata": {"name": "driver", "annotations": annotations}, "target": {"name": "n"}}
        for path in (api.path("Pod", "driver", "default", "binding"), "/api/v1/namespaces/default/bindings"):
            with pytest.raises(ApiError, match="change is not allowed"):
                ann.request("POST", path, binding)

    cluster.create(node("n"))
    cluster.start_scheduler(user=service_account(cluster.plane, "yunikorn-admin", SCHEDULER_RULES))
    eventually(lambda: len(cluster.placements()) == 3)
    assert {user_of(each) for each in api.items("Pod")} == {"system:serviceaccount:default:ann"}
    assert cluster.applications()["etl"]["user"] == "system:serviceaccount:default:ann"

    template = {"metadata": {"labels": {"a": "b"}, "annotations": claim("boss")}, "spec": pod("p")["spec"]}
    with pytest.raises(ApiError, match="not allowed to set user annotation"):
        ann.create(manifest("v1", "ReplicationController", "old", namespace="default", spec={"template": template}))


def test_kubectl_shows_warnings_and_refusals_while_no_scheduler_runs(cluster, webhook):
    def apply(data):
        command = (
            find_binary("kubectl"),
            f"--kubeconfig={cluster.plane.kubeconfig}",
            "create",
            "--dry-run=server",
            "-f-",
        )
        cache = f"--cache-dir={cluster.workspace.folder}"
        given = json.dumps(config_map("yunikorn-configs", data))
        return subprocess.run(
            [*command, cache, "--validate=false"], input=given, text=True, capture_output=True, check=False
        )

    eventually(
        lambda: "denied the request: queues.yaml in yunikorn-configs, line" in apply({"queues.yaml": "["}).stderr
    )
    warned = apply({"log.levl": "INFO"})
    assert warned.returncode == 0
    assert "Warning: log.levl in yunikorn-configs is not a known key" in warned.stderr


def test_replicas_agree_on_their_authorities_and_mend_everything_without_a_restart(cluster, replicas):
    api, hook = cluster.api, {"name": "a.b.c", "sideEffects": "None", "admissionReviewVersions": ["v1"]}
    stale = [hook | {"clientConfig": {"url": "https://127.0.0.1:1"}}]
    cluster.create(EMPTY_SECRET | {"stringData": {"other": "kept"}})
    cluster.create(manifest("admissionregistration.k8s.io/v1", MUTATING, NAMES[MUTATING], webhooks=stale))
    # With no Service to find, the API server gives up on each call at once.
    first, second = both = replicas.start(), replicas.start()
    for each in both:
        each.wait_until(lambda each=each: "the webhook is registered" in each.log())
    old = bundle(cluster)
    assert all(served(each, old) for each in both)
    assert sum(each.log().count("renewed the Secret") for each in both) == 1
    assert "other" in api.get("Secret", SECRET, "yunikorn")["data"]

    before, updates = served(first, old), first.log().count("updated")
    os.kill(first.pid, signal.SIGUSR1)
    eventually(lambda: served(first, old) not in (None, before))
    assert first.log().count("updated") == updates

    api.patch("Secret", SECRET, {"data": {"cakey1.pem": None}}, "yunikorn")
    api.delete(VALIDATING, NAMES[VALIDATING])
    os.kill(first.pid, signal.SIGUSR1)
    eventually(lambda: api.get(VALIDATING, NAMES[VALIDATING]) and bundle(cluster) != old)
    assert all(served(each, trusted) for each in both for trusted in (old, bundle(cluster)))

    cluster.configure({"admissionController.webHook.amServiceName": "hook"})
    eventually(lambda: served(second, bundle(cluster), "hook.yunikorn.svc"))
    assert [each.stop(signal.SIGTERM) for each in both] == [0, 0]
    complaints = [line for each in both for line in each.log().splitlines() if "WARNING" in line or "Traceback" in line]
    assert [line for line in complaints if POLICIES.is_served or "Kubernetes 1.30" not in line] == []


def test_a_restart_with_a_bad_service_name_stays_at_the_registered_service(cluster, replicas):
    cluster.create(EMPTY_SECRET)
    for name in ("hook", "Not A Name"):
        cluster.configure({"admissionController.webHook.amServiceName": name})
        process = replicas.start()
        process.wait_until(lambda process=process: "the webhook is registered" in process.log())
        assert served(process, bundle(cluster), "hook.yunikorn.svc")
        process.stop()


@pytest.mark.parametrize(
    ("flags", "remedy"),
    [((), f"create secret generic {SECRET}"), (("--url=http://127.0.0.1:{}",), "something like https://")],
)
def test_a_start_that_cannot_succeed_ends_with_the_remedy(replicas, flags, remedy):
    process = replicas.start(*flags)
    eventually(lambda: not process.running)
    assert process.stop() == 2
    assert remedy in process.log().splitlines()[-1]
    assert "Traceback" not in process.log()
