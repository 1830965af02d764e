"""A pod is tested only against the selectors that could select it."""

from moorage.fit.peers.anchors import Anchors
from moorage.model.kinds import POD
from moorage.model.peers import Clause, PodSelector
from moorage.model.selectors import Requirement
from tests import manifests

WEB, OF_A_JOB = Requirement("role", "In", ("web", "web", "cache")), Requirement("job", "Exists")
CLAUSES = {
    "by value": Clause((WEB,), ("default",)),
    "by key": Clause((OF_A_JOB,), ("default",)),
    "by absence": Clause((Requirement("tier", "DoesNotExist"),), ("default",)),
    "in two namespaces": Clause((WEB,), ("other", "default")),
    "in any namespace": Clause((WEB,), ("other",), namespace_selector=()),
    "not: another value": Clause((Requirement("role", "In", ("db",)),), ("default",)),
    "not: another key": Clause((Requirement("team", "Exists"),), ("default",)),
    "not: another namespace": Clause((WEB,), ("other",)),
    "not: a rarer label": Clause((WEB, Requirement("job", "In", ("other",))), ("default",)),
}


def test_a_pod_is_near_each_set_that_has_it_once_and_until_that_is_removed():
    anchors, pod = Anchors(), POD.convert(manifests.pod("p", labels={"role": "web", "job": "mine"}))
    for name, clause in CLAUSES.items():
        anchors.add(name, PodSelector((clause,)))
    assert sorted(anchors.near(pod)) == sorted(name for name in CLAUSES if not name.startswith("not"))
    for name in CLAUSES:
        anchors.remove(name)
    assert anchors.near(pod) == []
