"""In whose name the pods of a workload run."""

import pytest

from tests.admission.reviews import CONTROLLER, DeniedError, claim, user_of
from tests.manifests import manifest

KINDS = ["Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job", "CronJob", "ReplicationController"]


def workload(annotations=None, kind="Deployment", namespace="default", image="v1", labels=None, **pod_spec):
    metadata = {"annotations": annotations, "labels": labels}
    template = {"spec": {"containers": [{"image": image}], **pod_spec}}
    spec = {"template": template | ({"metadata": metadata} if annotations or labels else {})}
    return manifest(
        "v1", kind, "w", namespace=namespace, spec={"jobTemplate": {"spec": spec}} if kind == "CronJob" else spec
    )


def runs_as(subject):
    template = subject["spec"].get("jobTemplate", subject)["spec"]["template"]
    return user_of(template) if "metadata" in template else None


@pytest.mark.parametrize("kind", KINDS)
def test_a_template_is_stamped_and_cannot_be_forged_at_creation_or_later(webhook, kind):
    made = webhook.admit(workload(kind=kind))
    assert runs_as(made) == "ann"
    for namespace in ("default", "kube-system"):
        with pytest.raises(DeniedError):
            webhook.admit(workload(claim("boss"), kind, namespace))
    assert runs_as(webhook.admit(workload(claim("boss"), kind), made)) == "ann"
    assert "will run as" in webhook.warnings[0]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        pytest.param(claim("ann"), claim("ann"), "bob", id="whoever decides what runs is the submitter"),
        pytest.param(claim("ann"), None, "bob", id="also with a replacement"),
        pytest.param(claim("ann"), claim("cy"), "bob", id="and with a rollback"),
        pytest.param(claim("ann"), claim("bob", ["board"]), "bob", id="anyone may take it over"),
        pytest.param(None, None, "bob", id="the first change to an unstamped template stamps it"),
        pytest.param(None, claim("boss"), "bob", id="even if that change is a forgery"),
    ],
)
def test_a_template_changed_by_another_user(webhook, old, new, expected):
    changed = webhook.admit(workload(new, image="v2"), workload(old), by="bob")
    assert changed["spec"]["template"]["metadata"]["annotations"] == claim(expected)


@pytest.mark.parametrize("annotations", [None, claim("ann") | {"kubectl.kubernetes.io/restartedAt": "now"}])
def test_a_restart_or_an_equal_replacement_keeps_the_submitter(webhook, annotations):
    assert runs_as(webhook.admit(workload(annotations), workload(claim("ann")), by="bob")) == "ann"
    assert webhook.warnings == []


@pytest.mark.parametrize(
    ("editor", "expected", "warnings"), [("bob", "bob", 1), ("ann", "ann", 0), (CONTROLLER, "ann", 0)]
)
def test_an_editor_is_told_of_becoming_the_submitter(webhook, editor, expected, warnings):
    changed = webhook.admit(workload(claim("ann"), labels={"queue": "root.b"}), workload(claim("ann")), by=editor)
    assert (runs_as(changed), len(webhook.warnings)) == (expected, warnings)


def test_no_replica_set_is_stamped_while_the_controllers_are_unknown(webhook):
    webhook.configure("accessControl", systemUsers="(")
    with pytest.raises(DeniedError, match="systemUsers"):
        webhook.admit(workload(kind="ReplicaSet"), by=CONTROLLER)


def test_a_trusted_user_may_hand_a_workload_to_another(webhook):
    assert runs_as(webhook.admit(workload(claim("boss")), workload(claim("ann")), by=CONTROLLER)) == "boss"


def test_scaling_an_older_workload_starts_no_rollout(webhook):
    old, scaled = workload(), workload()
    scaled["spec"]["replicas"] = 5
    assert webhook.admit(scaled, old) == scaled


@pytest.mark.parametrize(
    "exempt", [{"namespace": "kube-system"}, {"namespace": "yunikorn", "labels": {"app": "yunikorn"}}]
)
def test_an_exempt_workload_is_stamped_as_soon_as_it_names_the_scheduler(webhook, exempt):
    made = webhook.admit(workload(**exempt))
    assert runs_as(made) is None
    assert runs_as(webhook.admit(workload(schedulerName="yunikorn", **exempt), made)) == "ann"


@pytest.mark.parametrize("annotations", [None, claim("ann")])
def test_a_deployments_replica_set_is_left_as_its_controller_made_it(webhook, annotations):
    webhook.configure("accessControl", trustControllers="false")
    made = workload(annotations, "ReplicaSet")
    assert webhook.admit(made, by=CONTROLLER) == made
