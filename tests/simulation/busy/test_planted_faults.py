"""The busy cluster's checks can fail: each fault that is planted here is found within a few seeds."""
# ruff: noqa: SLF001  # A fault is planted inside the code.

import math
import re
from itertools import cycle

import pytest

from moorage.engine.actions.reserve.review import Review
from moorage.engine.explain import explainer
from moorage.engine.placement import job_search, patience
from moorage.engine.placement.nearest_search import NearestSearch
from moorage.engine.placement.plan import Plan, Terms
from moorage.engine.placement.plans import Plans
from tests.simulation.busy.story import Busy

SEEDS_MAX = 150


def plans_never_stall(patch):
    patch(Review, "has_stalled", lambda *_: False)


def totals_are_proof(patch):
    def find(search, find=NearestSearch.find):
        job, ledger = search._job, search._ledger
        nodes = ledger.cluster.table.nodes
        has_total = sum(info.request.cpu for info in job.members) <= sum(node.allocatable.cpu for node in nodes)
        anyhow = dict(zip(job.members, cycle(node.name for node in nodes)))
        return find(search) or (Plan(ledger, job, anyhow, [], Terms.LENDS) if job.gang and has_total else None)

    patch(NearestSearch, "find", find)


def other_queues_pass_a_gang(patch):
    def binds(plans, plan, info, binds=Plans.binds):
        return binds(plans, plan, info) and not (plan.job.gang and info.leaf is not plan.job.first.leaf)

    patch(Plans, "binds", binds)


def patience_never_grows(patch):
    patch(patience, "GROWTH", 1)


def quota_is_never_saved(patch):
    patch(Plans, "quota_kept_from", lambda *_: None)


def the_gang_search_is_greedy(patch):
    patch(job_search, "_search", lambda *_: None)


def advice_ignores_kept_room(patch):
    patch(explainer, "judge", lambda cluster, pod, _, judge=explainer.judge: judge(cluster, pod))


def nothing_is_lent(patch):
    patch(Plan, "lends_until", lambda *_: False)


def any_time_limit_may_borrow(patch):
    patch(Plan, "lends_until", lambda _, end_s: end_s != math.inf)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("plant", "finding", "likely_seed"),
    [
        (plans_never_stall, "without progress", 19),
        (totals_are_proof, "nobody may keep", 8),
        (other_queues_pass_a_gang, "is starved|was due", 17),
        (patience_never_grows, "is starved", 8),
        (quota_is_never_saved, "is starved", 40),
        (the_gang_search_is_greedy, "against brute force", 36),
        (advice_ignores_kept_room, "as it was told", 0),
        (nothing_is_lent, "is lent nothing", 27),
        (any_time_limit_may_borrow, "was due", 23),
    ],
)
def test_a_planted_fault_is_found(monkeypatch, plant, finding, likely_seed):
    """The likely seed only saves time. Any change to the story may move it."""
    plant(monkeypatch.setattr)
    for seed in (likely_seed, *range(SEEDS_MAX)):
        try:
            Busy(seed).play()
        except AssertionError as failure:
            if re.search(finding, str(failure)):
                return
    pytest.fail("no seed found it")
