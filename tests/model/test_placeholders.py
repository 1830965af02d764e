"""A placeholder's manifest, read back as the pod that it makes."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from moorage.config.keys import settings_from
from moorage.config.settings import Settings
from moorage.engine.controllers.gangs.placeholder_pod import placeholder_manifest, placeholder_name
from moorage.model.kinds import POD
from moorage.model.pod import POD_GROUP_LABEL, YUNIKORN
from moorage.model.task_groups import read_task_groups
from moorage.queues.identity import application_id, contradictions, requested_queue, submitter
from tests.gang_manifests import ALLOW_PREEMPTION, gang_annotations, task_group
from tests.manifests import pod
from tests.queue_files import identity

DEFAULTS = Settings()
WORKERS = task_group("workers", 2, cpu="500m", requests={"nvidia.com/gpu": 1})


def declarer_of(group=WORKERS, annotations=None, **spec):
    annotations = gang_annotations("driver", group, policy="gangSchedulingStyle=Hard") | (annotations or {})
    manifest = pod("driver", annotations=annotations, **spec)
    manifest["metadata"]["uid"] = "driver-uid"
    return POD.convert(manifest)


def manifest_for(declarer, app="app", settings=DEFAULTS):
    (group,) = read_task_groups(declarer.annotations.task_groups)
    return placeholder_manifest("tg", app, declarer, declarer, group, settings)


@given(st.text(), st.text())
def test_a_name_is_valid_whatever_it_is_made_of(app, group):
    assert re.fullmatch(r"tg-[-a-z0-9]{0,49}-[a-z0-9]{10}", placeholder_name(app, "uid", group, 0))


def test_names_differ_by_originator_group_and_slot_even_where_they_are_cut():
    long = "g" * 30
    slots = [("u", f"{long}1", 0), ("u", f"{long}1", 1), ("u", f"{long}2", 0), ("v", f"{long}1", 0)]
    assert len({placeholder_name("app", *slot) for slot in slots * 2}) == len(slots)


def test_a_placeholder_asks_for_what_its_group_does_and_can_declare_the_gang_again():
    inherited = identity("root.a", "ann", ["staff"]) | {ALLOW_PREEMPTION: "false"}
    spec = {"schedulerName": "other", "priorityClassName": "high", "imagePullSecrets": [{"name": "a"}, {"name": "b"}]}
    declarer = declarer_of(annotations=inherited, **spec)
    made = POD.convert(manifest := manifest_for(declarer))
    assert (made.is_placeholder, made.owner_uid, made.annotations.task_group_name) == (True, "driver-uid", "workers")
    assert made.request == read_task_groups(declarer.annotations.task_groups)[0].request
    assert (made.scheduler, made.priority_class, made.pull_secrets) == ("other", "high", "a,b")
    assert (submitter(made), made.annotations.allow_preemption) == (("ann", ("staff",)), "false")
    again = manifest_for(made)
    again["metadata"]["ownerReferences"] = manifest["metadata"]["ownerReferences"]
    assert again == manifest


@pytest.mark.parametrize(("app", "queue"), [("app", ""), ("app", "root.a"), ("not a label", "root." + "q" * 64)])
def test_a_group_cannot_have_its_placeholders_charged_to_another(app, queue):
    forged = identity("root.rich", "boss") | {f"{YUNIKORN}app-id": "theirs", POD_GROUP_LABEL: "theirs"}
    labels = forged | {"queue": "root.rich", "applicationId": "theirs", "team": "red"}
    made = POD.convert(
        manifest_for(declarer_of(WORKERS | {"labels": labels, "annotations": forged}, identity(queue)), app)
    )
    assert (application_id(made, unique=False), requested_queue(made), submitter(made)) == (app, queue, ("nobody", ()))
    assert (contradictions(made), made.group, made.labels["team"]) == ([], None, "red")


def test_the_preemption_policy_is_left_to_the_class_where_there_is_one():
    assert "preemptionPolicy" not in manifest_for(declarer_of(preemptionPolicy="Never", priorityClassName="c"))["spec"]
    assert not POD.convert(manifest_for(declarer_of(preemptionPolicy="Never"))).may_preempt


def test_the_settings_choose_the_image_and_the_user():
    texts = {"placeholderImage": "mirror/pause", "placeholderRunAsUser": "1000", "placeholderFsGroup": "0"}
    settings = settings_from({f"service.{key}": text for key, text in texts.items()})
    spec = manifest_for(declarer_of(), settings=settings)["spec"]
    assert (spec["containers"][0]["image"], spec["securityContext"]["runAsUser"]) == ("mirror/pause", 1000)
    assert "fsGroup" not in spec["securityContext"]
