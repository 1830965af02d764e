import pytest
from msgspec.structs import replace

from moorage.model.kinds import POD
from moorage.model.pod import YUNIKORN
from moorage.queues import identity
from tests.manifests import pod

APP_ID, QUEUE = f"{YUNIKORN}app-id", f"{YUNIKORN}queue"
APP_KEYS = [("labels", APP_ID), ("annotations", APP_ID), ("labels", "applicationId"), ("labels", "spark-app-selector")]
QUEUE_KEYS = [("labels", QUEUE), ("annotations", QUEUE), ("labels", "queue")]


def view(**options):
    return replace(POD.convert(pod("p", **options)), uid="UID")


def naming(keys, names):
    metadata = {"labels": {}, "annotations": {}}
    for (place, key), name in zip(keys, names, strict=True):
        metadata[place][key] = name
    return view(**metadata)


@pytest.mark.parametrize("blank", range(4))
def test_the_first_key_that_is_not_empty_names_the_application(blank):
    names = [""] * blank + [*"abcd"[blank:]]
    assert identity.application_id(naming(APP_KEYS, names), unique=True) == names[blank]


@pytest.mark.parametrize("blank", range(3))
def test_the_first_key_that_is_not_empty_names_the_queue(blank):
    names = [""] * blank + [*"abc"[blank:]]
    assert identity.requested_queue(naming(QUEUE_KEYS, names)) == names[blank]


def test_a_pod_need_not_name_a_queue():
    assert identity.requested_queue(view()) == ""


@pytest.mark.parametrize(
    ("namespace", "unique", "expected"),
    [
        ("team", False, "yunikorn-team-autogen"),
        ("team", True, "team-UID"),
        ("n" * 50, False, f"yunikorn-{'n' * 50}-aut"),
        ("n" * 50, True, f"{'n' * 26}-UID"),
    ],
)
def test_a_pod_without_an_id_gets_one_from_its_namespace(namespace, unique, expected):
    assert identity.application_id(view(namespace=namespace), unique=unique) == expected


def test_the_webhooks_stand_in_for_the_uid_is_filled_in_whatever_the_setting():
    assert identity.application_id(view(app="team-uniqueautogen"), unique=False) == "team-UID"


def test_each_losing_name_is_pointed_out_once():
    [application] = identity.contradictions(naming(APP_KEYS, ["a", "b", "a", "b"]))
    [queue] = identity.contradictions(naming(QUEUE_KEYS, ["", "x", "y"]))
    assert "application; 'a' is used and 'b' is ignored" in application
    assert "queue; 'x' is used and 'y' is ignored" in queue


def test_keys_that_agree_are_no_contradiction():
    assert identity.contradictions(naming(APP_KEYS, ["a", "", "a", "a"])) == []


@pytest.mark.parametrize(
    ("user_info", "expected"),
    [
        ('{"user": "ann", "groups": ["dev", "ops"]}', ("ann", ("dev", "ops"))),
        ('{"User": "ann", "GROUPS": ["dev"], "extra": {}}', ("ann", ("dev",))),
        ('{"user": "ann", "groups": null}', ("ann", ())),
        ('{"user": "", "groups": ["dev"]}', ("nobody", ("dev",))),
        ('{"user": null, "groups": ["dev"]}', ("nobody", ("dev",))),
    ],
)
def test_the_submitter_comes_from_user_info(user_info, expected):
    assert identity.submitter(view(annotations={f"{YUNIKORN}user.info": user_info})) == expected


@pytest.mark.parametrize(
    "user_info",
    [
        "",
        "ann",
        "null",
        '["ann"]',
        '{"user": "ann"',
        '{"user": 7}',
        '{"user": "ann", "groups": "dev"}',
        r'{"user": "\ud800"}',
        pytest.param('{"user": ' + "[" * 100_000, id="deeply nested"),
        pytest.param('{"user": ' + "9" * 10_000 + "}", id="endless number"),
    ],
)
def test_user_info_that_cannot_be_read_means_nobody(user_info):
    assert identity.submitter(view(annotations={f"{YUNIKORN}user.info": user_info})) == ("nobody", ())
