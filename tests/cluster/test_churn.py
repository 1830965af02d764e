"""The race on a full cluster still runs, and each contender refills the room of every pod that ends."""

from benchmarks import churn
from benchmarks.contenders import KUBE_SCHEDULER, MOORAGE


def test_each_end_is_followed_by_a_binding(monkeypatch):
    monkeypatch.setattr(churn, "GRACE_S", 120)  # It is waited out only if a binding is missing.
    columns = churn.race(churn.parse_arguments(["--nodes=3", "--waiting=30", "--ends=5", "--settle=1"]))

    assert {name: figures["refilled"] for name, figures in columns.items()} == {MOORAGE: 5, KUBE_SCHEDULER: 5}
    assert all(0 < figures["median_ms"] <= figures["slowest_ms"] for figures in columns.values())
