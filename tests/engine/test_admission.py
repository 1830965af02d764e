"""Placement rules give each application a queue or reject it, and reloads strand nobody."""

import pytest

from moorage.engine.controllers.applications.groups import FAILURE_KEPT_S
from moorage.engine.controllers.applications.lifecycle import EMPTY_QUEUE_KEPT_S
from moorage.engine.events import GroupsResolved, Outcome
from moorage.model.kinds import CONFIG_MAP, POD
from tests.manifests import namespace, node
from tests.queue_files import document, job, queue
from tests.simulation.network import condition_write

PROVIDED, CREATING = {"name": "provided"}, {"name": "provided", "create": True}


def outcome(cluster, name="job"):
    if application := cluster.applications().get(name):
        return application.queue.path
    return cluster.server.objects[POD][f"default/{name}-0"].manifest["status"]["message"]


def fixed(value, **fields):
    return {"name": "fixed", "value": value, **fields}


@pytest.mark.parametrize(
    ("rules", "requested", "expected"),
    [
        ([PROVIDED], "root.team.leaf", "root.team.leaf"),
        ([PROVIDED], "OPEN", "root.open"),
        ([CREATING], "a.b", "root.a_dot_b"),
        ([CREATING], "root.x.y", "root.x.y"),
        ([PROVIDED | {"parent": fixed("root.team")}], "leaf", "root.team.leaf"),
        ([{"name": "user", "create": True, "parent": fixed("home", create=True)}], "", "root.home.ada_dot_l"),
        ([{"name": "tag", "value": "Namespace", "create": True}], "", "root.default"),
        ([{"name": "tag", "value": "namespace.parentqueue", "create": True}], "", "root.wing"),
        ([fixed("rootless", create=True)], "", "root.rootless"),
        ([PROVIDED, fixed("open")], "root.team", "root.open"),
        ([PROVIDED, fixed("open")], "root.missing", "root.open"),
        ([CREATING, fixed("open")], "root.@recovery@", "root.open"),
        ([PROVIDED | {"filter": {"type": "deny", "groups": ["dev"]}}, fixed("open")], "root.team.leaf", "root.open"),
        ([PROVIDED | {"filter": {"users": ["^ada"]}}, fixed("open")], "root.team.leaf", "root.team.leaf"),
        ([PROVIDED], "root.missing", "rule 1 (provided): queue root.missing does not exist"),
        ([CREATING, fixed("open")], "bad name", "invalid queue name 'bad name'"),
        ([CREATING, fixed("open")], "root.open.below", "root.open is a leaf"),
        ([CREATING], "root" + ".deep" * 40, "at most 32 parts"),
        ([{"name": "user", "create": True, "parent": PROVIDED}, fixed("open")], "root.open", "which is a leaf"),
    ],
)
def test_where_the_rules_send_an_application(cluster, rules, requested, expected):
    cluster.set_queues(document(queue("open"), queue("team", queue("leaf")), rules=rules))
    cluster.settle(namespace("default", annotations={"yunikorn.apache.org/parentqueue": "wing"}))
    cluster.settle(*job("job", requested, user="ada.l", groups=["dev"]))
    assert (
        outcome(cluster) == expected
        if expected.startswith("root.") and " " not in expected
        else expected in outcome(cluster)
    )


@pytest.mark.parametrize(
    ("user", "groups", "expected"),
    [("ada", ["x"], "root.team.leaf"), ("bo", ["system:ops"], "root.team.leaf"), ("cy", ["x"], "root.default")],
)
def test_access_comes_from_the_queue_or_an_ancestor_and_others_fall_back_to_the_default(
    cluster, user, groups, expected
):
    team = queue("team", queue("leaf", submitacl="ada"), adminacl=" system:ops")
    cluster.set_queues(document(team, queue("default", submitacl="*"), root={}))
    cluster.settle(*job("job", "root.team.leaf", user=user, groups=groups))
    assert outcome(cluster) == expected


def test_a_dynamic_leaf_takes_the_template_and_is_removed_once_empty(cluster):
    template = {"maxapplications": 2, "resources": {"max": {"vcore": 1}}}
    cluster.set_queues(document(queue("team", parent=True, childtemplate=template), rules=[CREATING]))
    cluster.settle(node("n"), *job("job", "root.team.deep.leaf", cpu=2))
    leaf = cluster.engine.tree.find("root.team.deep.leaf")
    assert (leaf.maximum, leaf.max_applications, leaf.parent.maximum) == ({"cpu": 1000}, 2, {})
    cluster.delete("job-0")
    cluster.run(EMPTY_QUEUE_KEPT_S + 1)
    assert [each.path for each in cluster.engine.tree.root.walk()] == ["root", "root.team"]


def test_a_rejected_applications_pods_are_failed_even_if_the_first_write_is_not_taken(cluster):
    cluster.set_queues(document(queue("a")))
    cluster.inject(condition_write, answer=Outcome.UNKNOWN, times=2)
    cluster.settle(node("n"), *job("job", "root.nowhere", 2))
    cluster.run(5)
    statuses = [stored.manifest["status"] for stored in cluster.server.objects[POD].values()]
    assert [(status["phase"], status["reason"]) for status in statuses] == [("Failed", "ApplicationRejected")] * 2
    assert [event.reason for event in cluster.warnings("job-0")] == ["ApplicationFailed"]
    assert ([each.id for each in cluster.engine.applications.rejected], cluster.applications()) == (["job"], {})


def test_a_pod_seen_just_before_its_queue_is_not_rejected(cluster):
    cluster.set_queues(document(queue("a")))
    cluster.create(node("n"), *job("job", "root.new"))
    cluster.run(0.5)
    cluster.set_queues(document(queue("new")))
    cluster.run(2)
    assert cluster.placed() == {"job-0": "n"}


def test_one_rejection_among_thousands_does_not_disturb_the_start(cluster):
    cluster.checking = False
    cluster.stop()
    cluster.set_queues(document(queue("a")))
    cluster.create(node("n", cpu=2000, memory="1Ti", pods=2000), *job("astray", "root.nowhere"))
    cluster.create(*(each for number in range(2000) for each in job(f"good{number}", "root.a")))
    cluster.restart()
    cluster.run(2)
    assert (len(cluster.placed()), cluster.pod("astray-0").finished) == (2000, True)


def test_running_pods_outlive_queues_that_were_removed_or_shrunk_during_downtime(cluster):
    cluster.set_queues(document(queue("kept"), queue("retired")))
    cluster.settle(node("n", cpu=8), *job("wide", "root.kept", cpu=2))
    cluster.settle(*job("legacy", "root.retired", cpu=99), job("legacy", "root.retired", 2)[1])
    cluster.stop()
    cluster.set_queues(document(queue("kept", maximum={"vcore": 1})))
    cluster.restart()
    cluster.settle(*job("new", "root.kept"))
    assert (outcome(cluster, "legacy"), cluster.pod("legacy-0").finished) == ("root.@recovery@", False)
    assert list(cluster.placed()) == ["wide-0", "legacy-1"]


def test_a_removed_queue_drains_and_can_be_brought_back(cluster):
    cluster.set_queues(document(queue("a"), queue("b")))
    cluster.settle(node("n"), *job("old", "root.a"))
    cluster.set_queues(document(queue("c")))
    cluster.settle(job("old", "root.a", 2)[1], *job("job", "root.a"))
    assert list(cluster.placed()) == ["old-0", "old-1"]
    assert "root.a is draining" in outcome(cluster)
    cluster.run(EMPTY_QUEUE_KEPT_S)
    assert list(cluster.engine.tree.root.children) == ["a", "c"]
    cluster.set_queues(document(queue("a")))
    cluster.settle(*job("later", "root.a"))
    assert outcome(cluster, "later") == "root.a"


def test_a_busy_leaf_that_becomes_a_parent_strands_nobody(cluster):
    cluster.set_queues(document(queue("a")))
    cluster.settle(*job("old", "root.a"))
    cluster.set_queues(document(queue("a", queue("child"))))
    cluster.settle(*job("new", "root.a.child"), node("n"))
    assert list(cluster.placed()) == ["old-0", "new-0"]


def test_a_bad_reload_changes_nothing_and_is_reported_until_a_good_one_comes(cluster):
    cluster.set_queues(document(queue("a", maximum={"vcore": 1})))
    cluster.set_queues(document(queue("a", maximum={"vcore": "lots"})))
    cluster.settle(node("n"), *job("job", "root.a", 3))
    [finding] = cluster.engine.configuration.findings
    assert (len(cluster.placed()), finding.is_error) == (1, True)
    assert [event.note for event in cluster.warnings("yunikorn-configs")] == [str(finding)]
    assert all(part in str(finding) for part in ("line 1", "root.a", "lots", "last good queues"))
    cluster.set_queues(document(queue("a", maximum={"vcore": 3})))
    cluster.settle()
    assert (len(cluster.placed()), cluster.engine.configuration.findings) == (3, ())


@pytest.mark.parametrize(
    "content", [{"data": {"queues.yaml": "partitions: 3"}}, {"binaryData": {"queues.yaml.gz": "AAAA"}}]
)
def test_without_a_good_first_document_pods_wait_and_are_told_why(cluster, content):
    cluster.stop()
    cluster.create({"kind": "ConfigMap", "metadata": {"name": "yunikorn-configs", "namespace": "yunikorn"}, **content})
    cluster.restart()
    cluster.settle(node("n"), *job("job"), *job("running", nodeName="n"))
    assert "no valid configuration" in cluster.pod("job-0").condition.message
    cluster.server.delete(CONFIG_MAP, "yunikorn/yunikorn-configs")
    cluster.settle()
    assert cluster.engine.tree.find("root.default").allocated.pods == 2


def test_one_id_can_be_made_to_span_namespaces(cluster):
    cluster.configure({"moorage.applications.spanNamespaces": "true"})
    cluster.settle(*job("job", namespace="a"), *job("job", namespace="b"))
    assert [(each.queue.path, len(each.pods)) for each in cluster.engine.applications.active.values()] == [
        ("root.a", 2)
    ]


@pytest.fixture
def lookups(cluster):
    """The questions that the engine has put to a directory. The test gives the answers."""
    cluster.set_queues(document(queue("a", submitacl=" staff"), root={}, usergroupresolver={"type": "ldap"}))
    cluster.create(node("n"))
    asked = []
    cluster.scheduler.run_task = asked.append
    return asked


def test_a_slow_directory_holds_up_only_the_pods_that_need_it(cluster, lookups):
    cluster.settle(
        *job("job", "a", user="ada"),
        *job("again", "a", user="ada"),
        *job("known", "a", user="bo", groups=["staff"]),
    )
    assert (list(cluster.placed()), [each.user for each in lookups]) == (["known-0"], ["ada"])
    cluster.scheduler.receive(GroupsResolved(lookups[0], ("staff",)))
    cluster.settle()
    assert len(cluster.placed()) == 3


def test_a_directory_that_is_down_fails_no_pod_but_an_unknown_user_is_rejected(cluster, lookups):
    cluster.settle(*job("job", "a", user="ada"))
    cluster.scheduler.receive(GroupsResolved(lookups[0], error="no answer"))
    cluster.run(FAILURE_KEPT_S + 1)
    assert "no answer" in cluster.pod("job-0").condition.message
    cluster.scheduler.receive(GroupsResolved(lookups[1], error="no such user", is_final=True))
    cluster.settle()
    assert "no such user" in outcome(cluster)


def test_recovery_waits_until_every_running_pod_is_charged_but_later_lookups_stop_nobody(cluster, lookups):
    known = {"user": "bo", "groups": ["staff"]}
    cluster.settle(*job("job", "a", user="ada", nodeName="n"), *job("early", "a", **known))
    assert list(cluster.placed()) == ["job-0", "early-0"]

    cluster.restart()
    while not cluster.engine.configuration.is_reading or cluster.engine.next_decision_s(cluster.scheduler.budget) < 0:
        cluster.step(cluster.timeline.now_s + 1)
    cluster.scheduler.run_task = lookups.append
    cluster.settle(*job("late", "a", **known))
    assert (cluster.engine.ready, len(cluster.placed())) == (False, 2)
    cluster.scheduler.receive(GroupsResolved(lookups[-1], error="no answer"))
    cluster.settle()
    assert (outcome(cluster), len(cluster.placed())) == ("root.@recovery@", 3)


def test_only_the_real_recovery_queue_is_free_of_its_parents_template(cluster):
    tenants = queue("tenants", parent=True, childtemplate={"resources": {"max": {"vcore": 1}}})
    cluster.set_queues(document(tenants, rules=[CREATING]))
    cluster.settle(node("n"), *job("job", "root.tenants.@recovery@", 3))
    assert len(cluster.placed()) == 1
