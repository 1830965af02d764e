import pytest

from tests.manifests import config_map, node
from tests.queue_files import document, job, queue

LIMITS = [
    {"users": ["idle"], "maxapplications": 2},
    {"groups": ["dev"], "maxresources": {"vcore": 3}},
    {"users": ["*"], "maxresources": {"vcore": 2}},
    {"groups": ["*"], "maxapplications": 5},
]


@pytest.fixture
def usage(site):
    site.create(config_map("yunikorn-configs", {"queues.yaml": document(queue("a", limits=LIMITS), queue("b"))}))
    site.create(
        node("n", 16),
        *job("first", "root.a", 3, user="org/ann", groups=["dev"], cpu=1),
        *job("second", "root.b", user="org/ann", groups=["dev"], cpu=1),
        *job("third", "root.a", user="bob", groups=["ops"], cpu=1),
    )
    return lambda path: site.rest(f"partition/default/usage/{path}")


def test_a_user_has_a_tree_of_what_they_hold_with_the_limits_on_them(usage):
    ann = usage("user/org%252Fann")
    root, (a, b) = ann["queues"], ann["queues"]["children"]
    assert ann["groups"] == {"first": "dev"}
    assert (root["resourceUsage"]["vcore"], root["runningApplications"]) == (3000, ["first", "second"])
    assert (a["queuePath"], a["resourceUsage"]["vcore"], a["maxResources"]) == ("root.a", 2000, {"vcore": 2000})
    assert "maxResources" not in b
    assert ann in usage("users")


def test_a_user_whom_a_limit_names_is_listed_while_idle(usage):
    assert {each["userName"] for each in usage("users")} == {"idle", "org/ann", "bob"}
    assert usage("user/idle")["queues"]["children"] == [{"queuePath": "root.a", "maxApplications": 2}]


def test_only_limited_groups_are_listed_and_the_shared_one_can_be_fetched(usage):
    assert {each["groupName"]: each["applications"] for each in usage("groups")} == {"dev": ["first"], "*": ["third"]}
    assert usage("group/*")["queues"]["children"][0]["maxApplications"] == 5
