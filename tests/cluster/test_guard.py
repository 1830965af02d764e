"""The admission policy, on a real API server: what holds once the webhook has been killed."""

import pytest
import urllib3

from moorage.admission import guard
from moorage.admission.workloads import RESTARTED_AT, WORKLOADS
from moorage.model.pod import PLACEHOLDER
from moorage.queues.identity import USER_INFO
from moorage.sandbox.client import ApiError, Client
from tests.admission.reviews import claim, plain, user_of
from tests.cluster.identities import service_account
from tests.cluster.releases import POLICIES
from tests.cluster.test_admission import EMPTY_SECRET, RULES, Replicas
from tests.cluster.waiting import eventually
from tests.manifests import manifest, pod

ACCESS = "admissionController.accessControl"
BOSS = claim("boss")
OWN = {"labels": {"app": "yunikorn"}, "namespace": "yunikorn"}


def account(cluster, name, namespace="default"):
    token = service_account(cluster.plane, name, namespace=namespace)["token"]
    return Client(cluster.plane.url, cluster.plane.tls, token)


def start(cluster, replicas):
    process = replicas.start("--url=https://127.0.0.1:{}")
    process.wait_until(lambda: "the webhook is registered" in process.log())
    eventually(lambda: user_of(rehearse(cluster.api, plain())))
    return process


def rehearse(client, made):
    path = client.path(made["kind"], namespace=made["metadata"]["namespace"])
    return client.request("POST", path, made, dryRun="All")


def is_denied(attempt, *arguments, **options):
    """By the policy. Any other refusal is raised."""
    try:
        attempt(*arguments, **options)
    except ApiError as error:
        if f"ValidatingAdmissionPolicy '{guard.NAME}'" not in str(error) or "resulted in error" in str(error):
            raise
        return True
    return False


def workload(kind, annotations, namespace="default", labels=None):
    labels, is_job = labels or {"a": "b"}, kind in ("Job", "CronJob")
    pod_spec = plain(restartPolicy="Never" if is_job else "Always")["spec"]
    spec = {"template": {"metadata": {"labels": labels, "annotations": annotations}, "spec": pod_spec}}
    if kind == "CronJob":
        spec = {"schedule": "@yearly", "jobTemplate": {"spec": spec}}
    elif kind not in ("Job", "ReplicationController"):
        spec["selector"] = {"matchLabels": labels}
    return manifest(f"{WORKLOADS[kind].group}/v1".lstrip("/"), kind, "w", namespace=namespace, spec=spec)


def edit(client, **template):
    return client.patch("Deployment", "w", {"spec": {"template": template}})["spec"]["template"]


@pytest.mark.needs(POLICIES)
def test_nobody_can_be_impersonated_while_the_webhook_is_down(cluster):
    cluster.create(EMPTY_SECRET)
    ann, bob = account(cluster, "ann"), account(cluster, "bob")
    webhook = start(cluster, Replicas(cluster))
    stamped = ann.create(pod("p"))["metadata"]["annotations"]
    ann.create(workload("Deployment", {}))
    webhook.stop()
    eventually(lambda: is_denied(rehearse, ann, pod("q", annotations=BOSS)))

    more_groups = {USER_INFO: stamped[USER_INFO].replace("]", ',"board"]')}
    assert is_denied(rehearse, ann, pod("q", annotations=more_groups))
    assert is_denied(rehearse, ann, pod("q", annotations=BOSS | {PLACEHOLDER: "true"}))
    assert is_denied(rehearse, ann, pod("q", annotations=BOSS, **OWN))
    assert not is_denied(rehearse, ann, pod("q", annotations=stamped))
    for kind in WORKLOADS:
        assert is_denied(rehearse, ann, workload(kind, BOSS)), kind
    assert is_denied(rehearse, ann, workload("Job", BOSS, labels=OWN["labels"]))

    for annotations in (BOSS, {USER_INFO: None}, {USER_INFO: ""}):
        for subresource in ("", "status"):
            assert is_denied(ann.patch, "Pod", "p", {"metadata": {"annotations": annotations}}, subresource=subresource)
    for path in (ann.path("Pod", "p", "default", "binding"), "/api/v1/namespaces/default/bindings"):
        for annotations in (stamped, {USER_INFO: ""}):
            binding = {"metadata": {"name": "p", "annotations": annotations}, "target": {"name": "n"}}
            assert is_denied(ann.request, "POST", path, binding)
        ann.request("POST", path, {"metadata": {"name": "p"}, "target": {"name": "n"}}, dryRun="All")
    bob.patch("Pod", "p", {"metadata": {"annotations": {"a": "note"}}})

    for change in ({"annotations": BOSS}, {"annotations": {"a": "b"}}, {"labels": {"queue": "root.b"}}):
        assert is_denied(edit, bob, metadata=change)
    assert is_denied(edit, bob, spec={"hostname": "other"})
    bob.patch("Deployment", "w", {"spec": {"replicas": 3}})
    assert user_of(edit(bob, metadata={"annotations": {RESTARTED_AT: "now"}})).endswith(":ann")
    assert user_of(edit(ann, spec={"hostname": "other"})).endswith(":ann")


@pytest.mark.needs(POLICIES)
def test_the_clusters_own_pods_start_while_the_webhook_is_down(cluster):
    cluster.create(EMPTY_SECRET)
    ann, controller = account(cluster, "ann"), account(cluster, "job-controller", "kube-system")
    scheduler = account(cluster, "yunikorn-admin", "yunikorn")
    start(cluster, Replicas(cluster)).stop()
    eventually(lambda: is_denied(rehearse, scheduler, pod("q", annotations=BOSS)))

    assert rehearse(ann, plain(namespace="kube-system"))["spec"]["schedulerName"] == "default-scheduler"
    assert user_of(rehearse(controller, pod("q", annotations=BOSS))) == "boss"
    assert user_of(rehearse(scheduler, pod("q", annotations=BOSS | {PLACEHOLDER: "true"}))) == "boss"
    # YuniKorn's webhook stamps its own Deployments, and whoever repairs them may be somebody else.
    assert not is_denied(rehearse, ann, workload("Deployment", BOSS, **OWN))
    assert not is_denied(rehearse, ann, plain(annotations=BOSS, **OWN))
    assert [kind for kind in WORKLOADS if is_denied(rehearse, ann, workload(kind, None))] == []


@pytest.mark.needs(POLICIES)
def test_the_policy_allows_what_the_webhook_writes(cluster):
    cluster.create(EMPTY_SECRET)
    ann, bob, name = account(cluster, "ann"), account(cluster, "bob"), 'CORP\\zoë "z" <&>'
    start(cluster, replicas := Replicas(cluster)).stop()
    eventually(lambda: is_denied(rehearse, ann, pod("q", annotations=BOSS)))  # So the policy is in force.
    start(cluster, replicas)

    assert user_of(as_user(cluster, name, pod("q"))) == name
    made = ann.create(workload("Deployment", {}))
    assert user_of(edit(bob, metadata={"annotations": {USER_INFO: None}})).endswith(":ann")
    assert user_of(edit(bob, spec={"hostname": "other"})).endswith(":bob")
    assert user_of(edit(bob, **made["spec"]["template"])).endswith(":bob")


def as_user(cluster, name, made):
    headers = {
        "Authorization": f"Bearer {cluster.plane.admin_token}",
        "Impersonate-User": name.encode(),
        "Impersonate-Group": "system:masters",
    }
    with urllib3.PoolManager(ssl_context=cluster.plane.tls) as pool:
        url = f"{cluster.plane.url}/api/v1/namespaces/default/pods?dryRun=All"
        reply = pool.request("POST", url, json=made, headers=headers)
    assert reply.status == 201, reply.data
    return reply.json()


@pytest.mark.needs(POLICIES)
def test_trust_follows_the_config_maps_and_outlasts_a_restart_with_a_bad_value(cluster):
    cluster.create(EMPTY_SECRET)
    ann, controller = account(cluster, "ann"), account(cluster, "job-controller", "kube-system")
    operator, replicas = account(cluster, "operator", "yunikorn"), Replicas(cluster)
    forged = pod("q", annotations=BOSS)

    def trusted_after(settings):
        webhook = start(cluster, replicas)
        cluster.configure({f"{ACCESS}.{key}": text for key, text in settings.items()})
        eventually(lambda: f'updated\t{{"kind": "{guard.POLICY}"' in webhook.log())
        webhook.stop()
        return lambda: [not is_denied(rehearse, each, forged) for each in (ann, controller, operator)]

    trusted = trusted_after({"trustControllers": "false", "externalUsers": r"^x$, :an\w$"})
    eventually(lambda: trusted() == [True, False, False])
    trusted_after({"externalUsers": None, "externalGroups": "^system:serviceaccounts:yunikorn$"})
    eventually(lambda: trusted() == [False, False, True])

    registered = cluster.api.get(guard.POLICY, guard.NAME)["spec"]
    cluster.configure({f"{ACCESS}.trustControllers": "no", f"{ACCESS}.externalGroups": "("})
    webhook = start(cluster, replicas)
    with pytest.raises(ApiError, match=" in the ConfigMap yunikorn/yunikorn-configs is invalid"):
        rehearse(controller, forged)
    assert cluster.api.get(guard.POLICY, guard.NAME)["spec"] == registered
    webhook.stop()

    trusted_after({"trustControllers": None, "externalGroups": None, "bypassAuth": "true"})
    eventually(lambda: trusted() == [True, True, True])


@pytest.mark.parametrize("remedy", ["grant get, create and update", "Kubernetes 1.30"])
def test_without_the_policy_the_webhook_works_and_says_what_is_missing(cluster, remedy):
    cluster.create(EMPTY_SECRET)
    if "Kubernetes" in remedy:
        cluster.proxy.refuse("get|create validatingadmissionpolicies", 404)
    webhook = start(cluster, Replicas(cluster, RULES))
    [warning] = [line for line in webhook.log().splitlines() if "WARN" in line]
    assert "user.info can be forged while no replica answers" in warning
    assert remedy in warning
