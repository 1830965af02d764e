"""A snapshot's usage record: its pods end when they are predicted to, and the past decides who goes first."""

from pathlib import Path

import pytest

from moorage.engine.view import Past
from moorage.model.errors import UserError
from moorage.simulator.inputs import scenario_from_files
from moorage.simulator.replay.run import replay
from tests.engine.remembering import HOUR, teams
from tests.engine.staging import GPU

VERSION_2 = Path(__file__).with_name("snapshot-v2.json")
BY_PAST_USAGE = {"moorage.fairshare.halflife": "168h"}


def spans(queues=None, file=VERSION_2):
    outcome = replay(scenario_from_files([file]), queues=queues)
    return {job.name.removeprefix("default/"): (job.start_s, job.end_s) for job in outcome.jobs}


def test_a_snapshot_of_version_2_still_opens():
    """Never write this file again. A new version gets a file of its own.

    Ann of queue `a` has trained for two hours, twice, and her third run began half an hour ago. Bo of `b` is new.
    """
    assert spans() == {
        "train-3": (0, 5400),
        "stated": (0, 100),
        "limited": (0, 50),
        "web": (0, None),
        "new": (5400, 9000),
        "train-4": (9000, 16200),
    }
    notes = " ".join(scenario_from_files([VERSION_2]).notes)
    assert "earlier runs of similar pods: default/train-3, default/train-4." in notes
    assert "guessed for pods with no time limit and no earlier run: default/new." in notes


def test_without_a_half_life_the_past_decides_nothing():
    assert spans(teams(a={}, b={}, c={}))["train-4"] == (5400, 12600)


@pytest.mark.parametrize(("hours", "start_s"), [(23, None), (25, 9000)])
def test_a_budget_counts_what_was_used_before_the_snapshot(hours, start_s):
    """By the end of the third run, 24 GPU-hours are used."""
    assert spans(teams(BY_PAST_USAGE, a={"moorage.budget": f"{GPU}={hours}h"}, b={}, c={}))["train-4"][0] == start_s


def test_a_replay_of_the_history_does_not_start_from_the_usage_of_the_same_jobs():
    names = [each["metadata"]["name"] for each in scenario_from_files([VERSION_2], takes_live_jobs=False).objects]
    assert ("yunikorn-configs" in names, "moorage-yunikorn-usage" in names) == (True, False)


def test_a_record_that_cannot_be_read_is_refused(tmp_path):
    (file := tmp_path / "damaged.json").write_text(VERSION_2.read_text().replace('"asOf"', '"when"'))
    with pytest.raises(UserError, match="ConfigMap moorage-yunikorn-usage has no valid asOf"):
        spans(file=file)


def test_only_the_days_that_decide_anything_are_shared():
    past = Past.of_days({day: {} for day in range(1000)}, 1000 * 24 * HOUR)
    assert list(past.for_sharing().archived_days) == list(range(938, 1000))
