"""What happens to a pod on its way in."""

import pytest

from moorage.config.settings import Settings
from moorage.engine.controllers.gangs.placeholder_pod import placeholder_manifest
from moorage.model.kinds import POD
from moorage.model.pod import APP_ID
from moorage.model.task_groups import TaskGroup
from moorage.queues.identity import QUEUE, USER_INFO, application_id, submitter
from tests.admission.reviews import CONTROLLER, SCHEDULER, DeniedError, Webhook, annotations_of, claim, plain, user_of
from tests.manifests import manifest, pod

PREEMPTION = "yunikorn.apache.org/allow-preemption"
EXEMPT = [{"labels": {"app": "yunikorn"}, "namespace": "yunikorn"}, {"namespace": "kube-system"}]


def test_a_plain_pod_is_routed_labelled_and_stamped(webhook):
    made = webhook.admit(plain(labels={"own": "label"}, annotations={"own": "note"}))
    generated = "yunikorn-default-autogen"
    assert made["spec"]["schedulerName"] == "yunikorn"
    assert made["metadata"]["labels"] == {"own": "label", APP_ID: generated, "applicationId": generated}
    assert annotations_of(made) == {"own": "note", PREEMPTION: "true"} | claim("ann")
    assert webhook.admit(made) == made


@pytest.mark.parametrize(
    ("given", "added"),
    [
        ({APP_ID: "a", "applicationId": "b", QUEUE: "root.q"}, {"applicationId": "a", "queue": "root.q"}),
        ({"applicationId": "b", "queue": "root.q"}, {}),
        ({"spark-app-selector": "s"}, {}),
        ({APP_ID: "", "applicationId": "b", QUEUE: "", "queue": "root.q"}, {}),
    ],
)
def test_a_named_application_and_queue_are_kept_and_copied_to_the_older_labels(webhook, given, added):
    assert webhook.admit(plain(labels=given))["metadata"]["labels"] == given | added


@pytest.mark.parametrize("unique", [False, True])
@pytest.mark.parametrize("namespace", ["default", "n" * 53, "n" * 63])
def test_the_generated_id_is_a_valid_label_and_the_one_that_the_scheduler_would_choose(webhook, namespace, unique):
    webhook.add_namespace(namespace)
    webhook.configure("filtering", generateUniqueAppId=str(unique))
    given = plain(namespace=namespace)
    made = webhook.admit(given)
    assert application_id(POD.convert(made), unique=not unique) == application_id(POD.convert(given), unique=unique)
    assert all(len(text) <= 63 and text[-1].isalnum() for text in (made["metadata"].get("labels") or {}).values())


def test_the_priority_class_says_whether_a_pod_may_be_preempted_unless_the_pod_does(webhook):
    webhook.learn(manifest("scheduling.k8s.io/v1", "PriorityClass", "firm", annotations={PREEMPTION: "false"}))
    for own, expected in (({}, "false"), ({PREEMPTION: "maybe"}, "false"), ({PREEMPTION: "true"}, "true")):
        assert annotations_of(webhook.admit(plain(annotations=own, priorityClassName="firm")))[PREEMPTION] == expected


@pytest.mark.parametrize(
    ("namespace", "switches", "routed", "labelled"),
    [
        ("team-a", {}, True, True),
        ("my-team-raw", {}, True, False),
        ("team-old", {}, False, False),
        ("other", {}, False, False),
        ("other", {"enableYuniKorn": "true"}, True, False),
        ("other", {"enableYuniKorn": "true", "generateAppId": "true"}, True, True),
        ("team-a", {"enableYuniKorn": "True"}, False, False),
        ("team-a", {"generateAppId": ""}, True, False),
    ],
)
def test_a_namespace_is_filtered_by_its_annotations_and_then_by_the_lists(
    webhook, namespace, switches, routed, labelled
):
    lists = {"processNamespaces": "team", "bypassNamespaces": "x, old$"}
    webhook.configure("filtering", **lists, labelNamespaces="team", noLabelNamespaces="raw")
    webhook.add_namespace(namespace, **switches)
    made = webhook.admit(plain(namespace=namespace))
    assert (made["spec"]["schedulerName"] == "yunikorn", bool(made["metadata"].get("labels"))) == (routed, labelled)
    assert user_of(made) == ("ann" if routed else None)


def test_a_pod_keeps_any_of_the_schedulers_names_and_otherwise_gets_the_first():
    webhook = Webhook(names=("moorage", "volcano"))
    names = [webhook.admit(plain(schedulerName=name))["spec"]["schedulerName"] for name in ("volcano", "yunikorn")]
    assert names == ["volcano", "moorage"]


@pytest.mark.parametrize("exempt", EXEMPT)
def test_an_exempt_pod_is_left_alone_unless_it_names_the_scheduler(webhook, exempt):
    elsewhere = plain(**exempt)
    assert webhook.admit(elsewhere) == elsewhere
    assert annotations_of(webhook.admit(pod("p", **exempt))) == claim("ann")


@pytest.mark.parametrize("elsewhere", [{"labels": {"app": "yunikorn"}}, {"namespace": "yunikorn"}])
def test_the_schedulers_label_exempts_only_in_its_namespace(webhook, elsewhere):
    assert webhook.admit(plain(**elsewhere))["spec"]["schedulerName"] == "yunikorn"


@pytest.mark.parametrize("key", ["processNamespaces", "bypassNamespaces", "labelNamespaces", "noLabelNamespaces"])
def test_a_filter_that_is_bad_from_the_start_holds_up_all_but_the_clusters_own_pods(webhook, key):
    webhook.configure("filtering", **{key: "("})
    with pytest.raises(DeniedError, match=f"{key} in the ConfigMap yunikorn/yunikorn-configs is invalid"):
        webhook.admit(plain())
    assert [webhook.admit(plain(**where)) for where in EXEMPT] == [plain(**where) for where in EXEMPT]
    webhook.configure("filtering", **{key: ""})
    webhook.configure("filtering", **{key: "("})
    assert user_of(webhook.admit(plain())) == "ann"


@pytest.mark.parametrize("key", ["trustControllers", "systemUsers"])
def test_trust_that_is_bad_from_the_start_is_given_to_nobody(webhook, key):
    webhook.configure("accessControl", **{key: "("})
    with pytest.raises(DeniedError, match=key):
        webhook.admit(plain(annotations=claim("boss")), by=CONTROLLER)
    assert user_of(webhook.admit(plain())) == "ann"


@pytest.mark.parametrize("where", [{}, *EXEMPT])
@pytest.mark.parametrize("text", [claim("boss")[USER_INFO], '{"user": "ann", "USER": "boss"}', "{}", "nonsense"])
def test_an_ordinary_user_can_name_nobody_else(webhook, where, text):
    with pytest.raises(DeniedError, match=r"user ann with groups \[staff\] is not allowed to set user annotation"):
        webhook.admit(plain(annotations={USER_INFO: text}, **where))


@pytest.mark.parametrize("text", ["", claim("ann", ["board"])[USER_INFO], '{"USER": "boss", "user": "ann"}'])
def test_naming_oneself_gains_nothing(webhook, text):
    assert submitter(POD.convert(webhook.admit(plain(annotations={USER_INFO: text})))) == ("ann", ("staff",))


@pytest.mark.parametrize(
    ("settings", "user", "trusted"),
    [
        ({}, CONTROLLER, True),
        ({}, SCHEDULER, False),
        ({"trustControllers": "false"}, CONTROLLER, False),
        ({"systemUsers": ""}, CONTROLLER, False),
        ({"externalUsers": "^ann$"}, "ann", True),
        ({"externalUsers": "^ann$"}, "joanna", False),
        ({"externalGroups": "^sta"}, "ann", True),
        ({"bypassAuth": "true"}, "ann", True),
    ],
)
def test_who_may_name_another_user(webhook, settings, user, trusted):
    webhook.configure("accessControl", **settings)
    if trusted:
        assert user_of(webhook.admit(plain(annotations=claim("boss")), by=user)) == "boss"
    else:
        with pytest.raises(DeniedError):
            webhook.admit(plain(annotations=claim("boss")), by=user)


def test_even_a_trusted_user_must_write_what_the_scheduler_can_read(webhook):
    with pytest.raises(DeniedError, match="cannot be read"):
        webhook.admit(plain(annotations={USER_INFO: '{"user": 1}'}), by=CONTROLLER)


def test_nobody_is_stamped_when_auth_is_bypassed(webhook):
    webhook.configure("accessControl", bypassAuth="true")
    assert user_of(webhook.admit(plain())) is None


@pytest.mark.parametrize("where", [{}, *EXEMPT])
@pytest.mark.parametrize(("old", "new"), [(claim("ann"), claim("boss")), (claim("ann"), {}), ({}, claim("boss"))])
def test_the_user_of_a_pod_never_changes(webhook, where, old, new):
    before = pod("p", annotations=old, **where)
    with pytest.raises(DeniedError, match="change is not allowed"):
        webhook.admit(pod("p", annotations=new, **where), before, by=CONTROLLER)
    noted = pod("p", annotations=old | {"a": "note"}, **where)
    assert webhook.admit(noted, before, by="bob") == noted


@pytest.mark.parametrize("identity", [claim("ann"), {}])
def test_a_placeholder_stays_as_the_scheduler_wrote_it_and_nobody_else_gains_by_the_mark(webhook, identity):
    owner = POD.convert(pod("driver", annotations=identity))
    group = TaskGroup(**{name: {} for name in TaskGroup.__struct_fields__} | {"name": "workers"})
    placeholder = placeholder_manifest("tg", "no label", owner, owner, group, Settings())
    assert webhook.admit(placeholder, by=SCHEDULER) == placeholder
    assert Webhook(accounts=["oidc:sched"]).admit(placeholder, by="oidc:sched") == placeholder
    if identity:
        with pytest.raises(DeniedError):
            webhook.admit(placeholder, by="system:serviceaccount:default:yunikorn-admin")
    else:
        assert user_of(webhook.admit(placeholder, by="bob")) == "bob"
