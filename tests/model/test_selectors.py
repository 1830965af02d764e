import msgspec
import pytest

from moorage.model.constraints import HostPort, Toleration
from moorage.model.node import Taint
from moorage.model.selectors import LabelSelector, Requirement, matches

VALUES = [None, "", "a", "-3", "5", "+07", "1_0", str(2**63)]  # None is a label that is absent.


@pytest.mark.parametrize(
    ("operator", "values", "admitted"),
    [
        ("In", ("a", "5"), {"a", "5"}),
        ("In", ("",), {""}),
        ("NotIn", ("a",), set(VALUES) - {"a"}),
        ("Exists", (), set(VALUES) - {None}),
        ("DoesNotExist", (), {None}),
        ("Gt", ("5",), {"+07"}),
        ("Lt", ("5",), {"-3"}),
    ],
)
def test_each_operator_admits_just_its_values(operator, values, admitted):
    assert set(filter(Requirement("key", operator, values).admits, VALUES)) == admitted


@pytest.mark.parametrize(
    ("operator", "values"),
    [
        ("In", ()),
        ("NotIn", ()),
        ("Exists", ("a",)),
        ("DoesNotExist", ("a",)),
        ("Gt", ()),
        ("Gt", ("1", "2")),
        ("Gt", ("1.5",)),
        ("Lt", (str(2**63),)),
        ("in", ("a",)),
    ],
)
def test_a_malformed_requirement_admits_nothing(operator, values):
    assert not any(map(Requirement("key", operator, values).admits, VALUES))


def test_a_label_selector_needs_all_its_labels_and_expressions():
    written = {"matchLabels": {"app": "db"}, "matchExpressions": [{"key": "tier", "operator": "Exists"}]}
    selector = msgspec.convert(written, LabelSelector).requirements
    assert matches(selector, {"app": "db", "tier": "", "other": "x"})
    assert not matches(selector, {"app": "db"})
    assert not matches(selector, {"app": "web", "tier": ""})


def test_an_empty_label_selector_matches_everything():
    assert matches(LabelSelector().requirements, {})


@pytest.mark.parametrize(
    ("toleration", "tolerated"),
    [
        (Toleration(operator="Exists"), True),
        (Toleration("gpu", "Exists"), True),
        (Toleration("gpu", value="a100"), True),
        (Toleration("gpu", "Equal", "a100", "NoSchedule"), True),
        (Toleration("gpu"), False),
        (Toleration("gpu", "Equal", "h100"), False),
        (Toleration("disk", "Exists"), False),
        (Toleration("gpu", "Exists", effect="NoExecute"), False),
        (Toleration("gpu", "Like", "a100"), False),
    ],
)
def test_a_toleration_must_agree_with_the_taint_in_all_that_it_states(toleration, tolerated):
    assert toleration.tolerates(Taint("gpu", "NoSchedule", "a100")) is tolerated


@pytest.mark.parametrize(
    ("other", "clash"),
    [
        (HostPort(80, "TCP", "10.0.0.1"), True),
        (HostPort(80, "TCP", "0.0.0.0"), True),
        (HostPort(80, "TCP", "10.0.0.2"), False),
        (HostPort(80, "UDP", "10.0.0.1"), False),
        (HostPort(81, "TCP", "0.0.0.0"), False),
    ],
)
def test_host_ports_clash_when_their_addresses_overlap(other, clash):
    port = HostPort(80, "TCP", "10.0.0.1")
    assert (port.clashes_with(other), other.clashes_with(port)) == (clash, clash)
