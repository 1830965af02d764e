"""Placeholders keep room for a whole gang, and its real pods take that room over."""

import json
import re

import pytest

from moorage.engine.events import Outcome
from tests.engine.observing import (
    deleted,
    holding,
    notes,
    placeholder_figures,
    reasons,
    rest_application,
    rest_cores,
    running,
    stored,
)
from tests.engine.staging import GPU, driver, executors, only_on
from tests.gang_manifests import ALLOW_PREEMPTION, POLICY, TASK_GROUP_NAME, TASK_GROUPS, gang_job, task_group
from tests.manifests import HOSTNAME, REQUIRED, ZONE, node, node_selector, pod
from tests.queue_files import document, identity, job, queue
from tests.simulation.network import binding, creation, deletion


def test_a_driver_alone_keeps_room_for_executors_that_come_later(cluster):
    cluster.settle(node("n", cpu=3), driver())
    cluster.settle(*job("rival", priority=9))
    assert (running(cluster), holding(cluster)) == ({"driver": 1}, {"spark": 2})
    assert (rest_cores(cluster), rest_application(cluster, "spark")["usedResource"]["vcore"]) == (3, 1000)
    cluster.settle(*executors(2))
    assert (running(cluster), cluster.placeholders()) == ({"driver": 1, "executor": 2}, [])
    assert placeholder_figures(cluster, "spark") == {"driver": (1, 1, 0), "executor": (2, 2, 0)}


def test_real_pods_wait_until_every_placeholder_is_bound_and_only_placeholders_buy_nodes(cluster):
    pods = gang_job("job", 3)
    cluster.settle(node("a", cpu=2), *pods)
    assert (running(cluster), holding(cluster)) == ({}, {"job": 2})
    assert reasons(cluster, pods) == {"SchedulingSkipped": 3}
    assert reasons(cluster, cluster.placeholders()) == {"Unschedulable": 1}
    cluster.settle(node("b", cpu=1))
    assert (running(cluster), cluster.placeholders()) == ({"job": 3}, [])


def test_a_placeholder_that_is_placed_but_not_yet_bound_starts_no_real_pod(cluster):
    slow = cluster.inject(binding(node="b"), hold=True)
    cluster.settle(node("a", cpu=1), node("b", cpu=1), *gang_job("job", 2))
    assert (running(cluster), deleted(cluster)) == ({}, [])
    slow.lift()
    cluster.settle()
    assert running(cluster) == {"job": 2}


def test_a_placeholder_whose_binding_is_refused_goes_elsewhere_like_any_pod(cluster):
    cluster.inject(binding(node="a"), answer=Outcome.REFUSED)
    cluster.settle(node("a", cpu=8), node("b", cpu=2), *gang_job("job", 2), seconds=30)
    assert cluster.placed() == {"job-0": "b", "job-1": "b"}


def test_the_originator_is_told_of_its_gangs_progress(cluster):
    cluster.settle(node("n", cpu=2), driver())
    told = len(notes(cluster, "driver", "Normal"))
    cluster.settle(node("more"))
    assert 0 < told < len(notes(cluster, "driver", "Normal"))
    assert notes(cluster, "driver", "Warning") == []


def test_a_placeholder_has_its_groups_size_and_rules_and_its_originators_identity(cluster):
    rules = {
        "nodeSelector": {ZONE: "east"},
        "tolerations": [{"key": "spot", "operator": "Exists"}],
        "affinity": {"nodeAffinity": {REQUIRED: node_selector(HOSTNAME, "n")}},
        "topologySpreadConstraints": [{"topologyKey": ZONE, "maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway"}],
    }
    group = task_group("executor", 1, cpu=2, requests={GPU: 1}, labels={"tier": "x"}, annotations={"a": "b"}, **rules)
    who = identity("root.default", "ada", ["staff"]) | {ALLOW_PREEMPTION: "false"}
    own = {"priorityClassName": "high", "imagePullSecrets": [{"name": "registry"}], "serviceAccountName": "spark"}
    first = driver(group, policy="gangSchedulingStyle=Hard", annotations=who, **own)
    cluster.settle(first)
    [made] = [stored(cluster, each.name) for each in cluster.placeholders() if "executor" in each.name]
    metadata, spec, [container] = made["metadata"], made["spec"], made["spec"]["containers"]

    assert re.fullmatch("tg-spark-executor-[a-z0-9]{10}", metadata["name"])
    labels = {"tier": "x", "yunikorn.apache.org/app-id": "spark", "yunikorn.apache.org/queue": "root.default"}
    assert metadata["labels"].items() >= labels.items()
    copied = (TASK_GROUPS, POLICY, ALLOW_PREEMPTION, "yunikorn.apache.org/user.info")
    annotations = {"a": "b", "internal.yunikorn.apache.org/placeholder": "true", TASK_GROUP_NAME: "executor"}
    annotations |= {key: first["metadata"]["annotations"][key] for key in copied}
    assert metadata["annotations"].items() >= annotations.items()
    owner = {"apiVersion": "v1", "kind": "Pod", "name": "driver", "uid": cluster.pod("driver").uid}
    assert metadata["ownerReferences"] == [owner | {"controller": False, "blockOwnerDeletion": True}]

    fixed = {"schedulerName": "yunikorn", "restartPolicy": "Never", "terminationGracePeriodSeconds": 0}
    expected = rules | fixed | own | {"serviceAccountName": None}
    assert {key: spec.get(key) for key in expected} == expected
    assert container["resources"] == {"requests": group["minResource"], "limits": group["minResource"]}
    assert spec["securityContext"] == {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
    assert container["securityContext"] == {
        "privileged": False,
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        "capabilities": {"drop": ["ALL"]},
    }


def test_the_administrator_chooses_the_placeholders_image_and_user(cluster):
    settings = {"Image": "mirror/pause:1", "RunAsUser": "1000", "RunAsGroup": "0", "FsGroup": "3000"}
    cluster.configure({f"service.placeholder{key}": value for key, value in settings.items()})
    cluster.settle(*gang_job("job", 1))
    spec = stored(cluster, cluster.placeholders()[0].name)["spec"]
    assert spec["containers"][0]["image"] == "mirror/pause:1"
    assert [spec["securityContext"].get(key) for key in ("runAsUser", "runAsGroup", "fsGroup")] == [1000, None, 3000]
    assert "runAsGroup" not in spec["containers"][0]["securityContext"]


def test_a_placeholders_group_is_set_on_its_container_where_it_needs_no_user(cluster):
    cluster.configure({"service.placeholderRunAsGroup": "2000"})
    cluster.settle(*gang_job("job", 1))
    spec = stored(cluster, cluster.placeholders()[0].name)["spec"]
    assert spec["containers"][0]["securityContext"]["runAsGroup"] == 2000
    assert "runAsGroup" not in spec["securityContext"]


@pytest.mark.parametrize(("app", "group"), [("My_App.", "GPU workers"), ("x" * 27 + "." + "y" * 30, "z" * 60)])
def test_any_id_and_group_name_give_a_valid_pod_name(cluster, app, group):
    annotations = {TASK_GROUPS: json.dumps([task_group(group, 2)]), TASK_GROUP_NAME: group}
    cluster.settle(pod("p", annotations=annotations | {"yunikorn.apache.org/app-id": app}))
    part, label_value = "[a-z0-9]([-a-z0-9]*[a-z0-9])?", r"([A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?)?"
    assert len(cluster.placeholders()) == 2
    for each in cluster.placeholders():
        assert re.fullmatch(rf"{part}(\.{part})*", each.name)
        assert all(re.fullmatch(label_value, value) for value in each.labels.values())
    cluster.settle(node("n"))
    assert running(cluster) == {"p": 1}


def test_keys_match_in_any_case_and_quantities_may_be_numbers(cluster):
    group = {"NAME": "executor", "minmember": 2, "MinResource": {"cpu": 0.5}, "unheardOf": True}
    cluster.settle(node("n"), driver(group))
    assert (holding(cluster), rest_cores(cluster)) == ({"spark": 2}, 2)


@pytest.mark.parametrize("how", [{"lose_reply": True}, {"hold": True}, {"answer": Outcome.DEFERRED}], ids=str)
def test_a_creation_that_is_sent_again_doubles_no_placeholder(cluster, how):
    fault = cluster.inject(creation, times=2, **how)
    cluster.settle(*gang_job("job", 3), seconds=40)
    fault.lift()
    cluster.settle()
    assert len(cluster.placeholders()) == 3


def test_a_real_pod_is_bound_only_once_its_placeholder_is_gone_and_nobody_slips_in_between(cluster):
    cluster.settle(node("n", cpu=3), driver())
    cluster.settle(*job("rival", priority=9))
    slow = cluster.inject(deletion(), hold=True)
    cluster.settle(*executors(1))
    assert (running(cluster), rest_cores(cluster)) == ({"driver": 1}, 3)
    slow.lift()
    cluster.settle()
    assert (running(cluster), holding(cluster)) == ({"driver": 1, "executor": 1}, {"spark": 1})


def test_a_real_pod_takes_over_its_placeholders_quota_ahead_of_those_that_wait_for_it(cluster):
    cluster.set_queues(document(queue("default", maximum={"vcore": 3})))
    cluster.settle(node("n", cpu=8), driver())
    cluster.settle(*job("rival", priority=9))
    cluster.settle(*executors(2))
    assert running(cluster) == {"driver": 1, "executor": 2}


def test_a_real_pod_that_cannot_use_its_placeholders_node_takes_another(cluster):
    cluster.settle(node("a", cpu=3), driver())
    cluster.settle(node("b"), *executors(1, **only_on("b")))
    assert (cluster.placed()["executor-0"], holding(cluster)) == ("b", {"spark": 1})


@pytest.mark.parametrize("group", ["idle", "undeclared", ""])
def test_a_pod_without_placeholders_of_its_own_waits_for_the_gang_and_then_runs_as_any_other(cluster, group):
    cluster.settle(node("a", cpu=2), driver(task_group("idle", 0), task_group("executor", 2)))
    cluster.settle(*executors(1, group, cpu=None))
    assert (running(cluster), len(cluster.placeholders())) == ({}, 3)
    cluster.settle(node("b"))
    assert (running(cluster), holding(cluster)) == ({"driver": 1, "executor": 1}, {"spark": 2})


def test_a_pod_that_names_a_group_in_an_application_that_declares_none_just_runs(cluster):
    cluster.settle(node("n"), *executors(2))
    assert (running(cluster), list(filter(creation, cluster.requests))) == ({"executor": 2}, [])


def test_with_gang_scheduling_disabled_no_placeholder_is_made(cluster):
    cluster.configure({"service.disableGangScheduling": "true"})
    cluster.settle(node("n", cpu=2), *gang_job("job", 3))
    assert (running(cluster), cluster.placeholders()) == ({"job": 2}, [])


@pytest.mark.parametrize("size", [{"cpu": 2}, {"requests": {GPU: 1}}], ids=["a sidecar", "a GPU"])
def test_a_pod_larger_than_its_placeholder_adds_what_is_free_and_the_others_keep_theirs(cluster, size):
    cluster.settle(node("n", resources={GPU: 1}), driver())
    cluster.settle(*executors(1, **size))
    assert (running(cluster), holding(cluster)) == ({"driver": 1, "executor": 1}, {"spark": 1})
    assert placeholder_figures(cluster, "spark")["executor"] == (2, 1, 0)


@pytest.mark.parametrize("short_of", ["room", "quota"])
def test_a_larger_pod_that_lacks_the_difference_waits_and_costs_its_gang_nothing(cluster, short_of):
    cluster.set_queues(document(queue("default", maximum={"vcore": 4 if short_of == "quota" else 99})))
    cluster.settle(node("n", cpu=4 if short_of == "room" else 99), *job("old"), driver())
    cluster.settle(*executors(1, cpu=2))
    assert (running(cluster), holding(cluster)) == ({"old": 1, "driver": 1}, {"spark": 2})
    cluster.finish("old-0")
    cluster.settle()
    assert (running(cluster), holding(cluster)) == ({"driver": 1, "executor": 1}, {"spark": 1})


def test_smaller_pods_return_the_difference_and_extra_pods_use_it_at_once(cluster):
    cluster.set_queues(document(queue("default", maximum={"vcore": 5})))
    cluster.settle(node("n", cpu=5), driver(task_group("executor", 2, cpu=2)))
    cluster.settle(*executors(5))
    assert (running(cluster), cluster.placeholders(), rest_cores(cluster)) == ({"driver": 1, "executor": 4}, [], 5)


@pytest.mark.parametrize("loss", ["deleted", "Failed"])
@pytest.mark.parametrize("is_bound", [True, False], ids=["bound", "pending"])
@pytest.mark.usefixtures("_either_watch")
def test_a_placeholder_lost_while_the_gang_forms_is_made_again(cluster, loss, is_bound):
    cluster.settle(node("a", cpu=2), *gang_job("job", 3))
    lost = next(each for each in cluster.placeholders() if bool(each.node) == is_bound)
    cluster.delete(lost.name) if loss == "deleted" else cluster.finish(lost.name, loss)
    cluster.settle(seconds=10)
    assert (running(cluster), holding(cluster), len(cluster.placeholders())) == ({}, {"job": 2}, 3)
    assert rest_application(cluster, "job")["applicationState"] == "Accepted"
    cluster.settle(node("b"))
    assert (running(cluster), placeholder_figures(cluster, "job")) == ({"job": 3}, {"workers": (4, 3, 1)})


def test_a_placeholder_lost_after_the_driver_has_started_is_made_again(cluster):
    cluster.settle(node("n"), driver())
    cluster.delete(cluster.placeholders()[0].name)
    cluster.settle(seconds=10)
    assert holding(cluster) == {"spark": 2}


def test_a_member_that_ends_brings_no_placeholder_back(cluster):
    cluster.settle(node("n"), driver(), *executors(2))
    cluster.finish("executor-0")
    cluster.delete("executor-1")
    cluster.settle(seconds=10)
    assert (cluster.placeholders(), rest_cores(cluster)) == ([], 1)


def test_a_pod_takes_over_its_placeholder_even_after_the_maximum_was_lowered(cluster):
    cluster.checking = False
    cluster.settle(node("n"), driver())
    cluster.set_queues(document(queue("default", maximum={"vcore": 1})))
    cluster.settle(*executors(3))
    assert (running(cluster), cluster.placeholders()) == ({"driver": 1, "executor": 2}, [])


@pytest.mark.parametrize(("cores", "started"), [(3, 0), (9, 2)], ids=["it waits", "it starts"])
def test_a_pod_that_is_larger_than_its_placeholder_is_told_so_once(cluster, cores, started):
    cluster.settle(node("n", cpu=cores), driver(), *executors(2, cpu=3))
    cluster.settle(node("small", cpu=2))
    assert (running(cluster)["executor"], notes(cluster, "driver", "Warning")) == (started, [])
    for name in ("executor-0", "executor-1"):
        [warning] = notes(cluster, name, "Warning")
        assert "larger than its placeholder: it asks for 3 cpu instead of 1." in warning
