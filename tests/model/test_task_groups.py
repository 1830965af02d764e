"""The task-groups annotation and its policy, as operators and people write them."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from moorage.model.task_groups import MEMBERS_MAX, PolicyParameters, TaskGroupsError, read_policy, read_task_groups

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def group(name="workers", members=2, **fields):
    return {"name": name, "minMember": members, "minResource": {"cpu": "1"}, **fields}


def read(*groups):
    return read_task_groups(json.dumps(groups))


def test_a_group_requests_what_one_placeholder_will():
    (workers,) = read(group(minResource={"cpu": 0.5, "memory": "1Gi", "nvidia.com/gpu": 2, "example.com/none": 0}))
    assert (workers.name, workers.min_member) == ("workers", 2)
    assert workers.request.named() == {"cpu": 500, "memory": 2**30, "pods": 1, "nvidia.com/gpu": 2}


def test_keys_match_in_any_case_at_every_level_but_the_users_own_keys_are_kept():
    term = {"TopologyKey": "zone", "LABELSELECTOR": {"MatchLabels": {"Key": "Value"}}}
    written = {"NAME": "w", "minmember": 1, "MinResource": {}, "Labels": {"Name": "x"}}
    (workers,) = read(written | {"Tolerations": [{"Key": "gpu"}], "Affinity": {"PodAffinity": {REQUIRED: [term]}}})
    respelled = {"topologyKey": "zone", "labelSelector": {"matchLabels": {"Key": "Value"}}}
    assert workers.labels == {"Name": "x"}
    assert workers.placement == {"tolerations": [{"key": "gpu"}], "affinity": {"podAffinity": {REQUIRED: [respelled]}}}


def test_nulls_and_unknown_keys_are_ignored():
    assert read(group(affinity=None, labels=None, tolerations=[], comment=[[1]])) == read(group())


def test_a_group_without_members_is_dropped():
    assert [each.name for each in read(group("head", 1), {"name": "idle", "minMember": 0})] == ["head"]


@pytest.mark.parametrize("text", ["[]", "null", " \n"])
def test_no_groups_is_no_error(text):
    assert read_task_groups(text) == ()


def test_what_editors_leave_around_the_text_is_tolerated():
    text = json.dumps([group()], indent=2).replace("\n", "\r\n")
    assert read_task_groups(f"\N{BYTE ORDER MARK}{text}\r\n") == read(group())


@pytest.mark.parametrize(
    ("written", "complaint"),
    [
        (group(), "must be a list"),
        (["workers"], "group 1 must be a map"),
        ([group(), group("")], "group 2 needs a name"),
        ([group(), group(members=0)], "2 groups are named 'workers'"),
        ([{"name": "w", "minResource": {}}], "in group 'w', minMember must be"),
        *(([group(members=members)], "minMember must be") for members in (-1, "2", 2.5, True)),
        ([group(members=MEMBERS_MAX), group("head", 1)], "more than 10,000"),
        ([group(minResource=None)], "minResource must be a map"),
        ([group(minResource={"memory": "1GB"})], "in group 'workers', minResource 'memory': '1GB' is not a quantity"),
        ([group(minResource={"cpu": [1]})], "must be a quantity"),
        ([group(minResource={"cpu": "-1"})], "'cpu' is negative"),
        ([group(minResource={"pods": 1})], "may not have pods"),
        ([group(minResource={"vcore": 1})], "cpu, not vcore"),
        ([group(minResource={"memory": "5Ei"})], "'memory' is beyond 64 bits"),
        ([group(members=1, minResource={"cpu": "1e40"})], "'cpu' is beyond 64 bits"),
        ([group(labels={"version": 3})], "labels is not as in a pod"),
        ([group(tolerations=[{"key": 1}])], r"tolerations\[0\].key"),
        ([group(affinity=json.loads("[" * 50 + "]" * 50))], "nested too deep"),
    ],
)
def test_a_mistake_is_named(written, complaint):
    with pytest.raises(TaskGroupsError, match=complaint):
        read_task_groups(json.dumps(written))


@pytest.mark.parametrize(
    "text", ["[{'name': 'w'}]", "[", "[" * 100_000, "[1" + "0" * 5000 + "]", '["\ud800"]'], ids=len
)
def test_text_that_cannot_be_parsed_is_a_mistake_like_any_other(text):
    with pytest.raises(TaskGroupsError):
        read_task_groups(text)


KEYS = st.sampled_from(["name", "minMember", "minResource", "labels", "affinity", "tolerations", "nodeAffinity", "cpu"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=5,
)


@given(st.dictionaries(KEYS, VALUES, max_size=2))
def test_no_value_raises_anything_else(fields):
    try:
        groups = read(group() | fields)
    except TaskGroupsError:
        return
    assert all(each.min_member > 0 and each.request.pods == 1 for each in groups)


@pytest.mark.parametrize(
    ("text", "policy"),
    [
        ("", PolicyParameters(900)),
        (
            "placeholderTimeoutInSeconds=30 gangSchedulingStyle=Hard\n",
            PolicyParameters(30, is_explicit=True, is_hard=True),
        ),
        ("gangSchedulingStyle=hard", PolicyParameters(900)),
        ("a=b=c other=1 stray placeholderTimeoutInSeconds=900", PolicyParameters(900, is_explicit=True)),
        *((f"placeholderTimeoutInSeconds={odd}", PolicyParameters(900)) for odd in ("0", "-5", "1m", "", "9" * 30)),
    ],
)
def test_a_policy_falls_back_to_its_defaults(text, policy):
    assert read_policy(text) == policy
