"""The figures against sums done by hand, and the three forms."""

import json
import re
from dataclasses import replace
from html.parser import HTMLParser

import pytest

from moorage.cli.report_view import as_text
from moorage.simulator.replay.outcome import JobOutcome, Outcome, Use
from moorage.simulator.report import Run, as_html, as_json, summarise

HOSTILE = '<script>alert(1)</script>"><img src=x>\x1b[2J\u202e\n[red]'


def job(name="j", wait_s=0, run_s=100, queue="root.a", user="ada", **fields):
    end_s = None if wait_s is None or run_s is None else wait_s + run_s
    return JobOutcome(name, queue, user, 1, {"cpu": 1000}, 0, run_s, wait_s, end_s, **fields)


def outcome(*jobs, end_s=100, **fields):
    return Outcome(jobs, 1, {"cpu": 4000}, {"cpu": Use([0, 50, 50], [1000, 4000, 3000])}, end_s, **fields)


def report(*outcomes):
    return summarise([Run(f"{number}.yaml", each) for number, each in enumerate(outcomes)])


def figures(*outcomes):
    return json.loads(as_json(report(*outcomes)))


def test_slowdown_is_bounded_and_counts_only_jobs_that_ended():
    jobs = job(wait_s=200), job(wait_s=49, run_s=1), job(run_s=1), job(wait_s=951, run_s=None), job(wait_s=None)
    told = figures(outcome(*jobs))
    assert told["meanBoundedSlowdown"] == (3 + 5 + 1) / 3
    assert (told["jobs"], told["started"], told["finished"], told["neverRan"]) == (5, 4, 3, 1)
    assert (told["meanWaitSeconds"], told["medianWaitSeconds"], told["maxWaitSeconds"]) == (300, 49, 951)


def test_a_job_that_was_running_already_has_no_wait():
    told = figures(outcome(job(was_running=True), job(wait_s=100)))
    assert (told["started"], told["meanWaitSeconds"], told["meanBoundedSlowdown"]) == (2, 100, 2)


def test_use_is_weighted_by_time_and_an_instant_is_no_peak():
    assert figures(outcome(job()))["utilisation"] == {"cpu": {"capacity": 4000, "mean": 0.5, "peak": 0.75, "kept": 0}}


def test_queues_and_users_have_figures_of_their_own():
    told = figures(outcome(job(wait_s=10), job(wait_s=30, user="bob"), job(queue="b", preemptions=2, lost_pod_s=7)))
    assert {name: each["meanWaitSeconds"] for name, each in told["byQueue"].items()} == {"root.a": 20, "b": 0}
    assert {name: each["lostPodSeconds"] for name, each in told["byUser"].items()} == {"ada": 7, "bob": 0}
    assert told["preemptedPods"] == 2


def test_jobs_that_never_ran_are_listed_by_reason():
    jobs = (job(name, wait_s=None, why_not=why) for name, why in zip("abc", ("Big.", "Quota.", "Quota."), strict=True))
    assert figures(outcome(*jobs))["neverRanBecause"] == [
        {"reason": "Quota.", "jobs": ["b", "c"]},
        {"reason": "Big.", "jobs": ["a"]},
    ]


def test_turning_a_slow_job_away_is_a_loss_and_not_a_shorter_wait():
    before = outcome(job(wait_s=900), job(wait_s=50), job(user="bob", wait_s=60), job(user="eve"))
    after = outcome(job(wait_s=None), job(wait_s=40), job(user="bob"), job(user="eve"))
    by_user = figures(before, after)["comparison"]["byUser"]
    assert {name: each["verdict"] for name, each in by_user.items()} == {"ada": "loses", "bob": "gains", "eve": "same"}
    assert (by_user["ada"]["meanWaitSecondsBefore"], by_user["ada"]["onlyBefore"]) == (50, 1)


@pytest.mark.parametrize("form", [as_text, as_html])
def test_many_winners_do_not_hide_the_one_loser(form):
    winners = [job(user=f"user-{number}", wait_s=1000) for number in range(100)]
    after = outcome(*(replace(each, start_s=0) for each in winners), job(user="loser", wait_s=5))
    shown = re.sub(r"<[^>]+>", " ", form(report(outcome(*winners, job(user="loser")), after)))
    assert re.search(r"loser +loses", shown)


@pytest.mark.parametrize("form", [as_text, as_json, as_html])
@pytest.mark.parametrize("runs", [1, 2])
@pytest.mark.parametrize("jobs", [(), (job(wait_s=None),), (job(run_s=None),)])
def test_a_replay_in_which_no_time_passed_has_a_report(form, runs, jobs):
    shown = form(report(*[replace(outcome(*jobs, end_s=0), use={})] * runs))
    assert shown.endswith("\n")
    assert not re.search(r"\b(nan|inf|None)\b", shown)


@pytest.mark.parametrize("runs", [1, 2])
def test_names_stay_text(runs):
    jobs = job(HOSTILE, None, queue=HOSTILE, user=HOSTILE, why_not=HOSTILE), job()
    hostile = Outcome(jobs, 1, {HOSTILE: 1}, {HOSTILE: Use([0], [1])}, 9, (HOSTILE,))
    made, tags = summarise([Run(HOSTILE, hostile)] * runs), set()
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.update((tag, *dict(attributes)))
    parser.feed(as_html(made))
    assert "svg" in tags
    assert not tags & {"script", "img", "link", "src", "href"}
    assert "&lt;script&gt;" in as_html(made)
    assert all(form(made).replace("\n", "").isprintable() for form in (as_text, as_html))


def test_the_page_stays_small_however_many_jobs_users_and_reasons_there_are():
    jobs = [job(f"j{n}", n if n % 2 else None, queue=f"q{n}", user=f"u{n}", why_not=f"r{n}") for n in range(3000)]
    assert len(as_html(report(outcome(*jobs), outcome(*jobs)))) < 100_000
