"""Disruption budgets and priority classes."""

import pytest

from moorage.model.kinds import BUDGET, PRIORITY_CLASS


@pytest.mark.parametrize(
    ("selector", "covered"),
    [(None, []), ({}, ["web", "db"]), ({"matchLabels": {"app": "db"}}, ["db"])],
)
def test_a_budget_without_a_selector_covers_nothing_and_an_empty_one_everything(selector, covered):
    manifest = {"metadata": {"name": "b"}, "spec": {"selector": selector}, "status": {"disruptionsAllowed": 2}}
    budget = BUDGET.convert(manifest)
    assert [app for app in ("web", "db") if budget.covers({"app": app})] == covered
    assert budget.allowed == 2


@pytest.mark.parametrize(("text", "allows"), [("false", False), ("true", True), ("False", True), ("", True)])
def test_only_the_word_false_opts_a_priority_class_out(text, allows):
    metadata = {"name": "c", "annotations": {"yunikorn.apache.org/allow-preemption": text}}
    assert PRIORITY_CLASS.convert({"metadata": metadata}).allows_preemption is allows
