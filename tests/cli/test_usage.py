"""`moorage usage`, and the budgets in `moorage queues`, against a running scheduler."""

import csv
import json

import pytest

from moorage.engine.view import Account, Past, View, day_of
from moorage.service.listener import Address, listening
from moorage.simulator.world import Scheduler, World
from moorage.web.app import create_app
from tests.cli.test_tables import table
from tests.cluster.connection import Background
from tests.engine.remembering import HOUR, teams
from tests.manifests import config_map

GPU = "nvidia.com/gpu"
SLY = "=cmd()\x1b[2J"
EACH_DAY = {
    Account("root.a", "ann", "ml", "H100"): {GPU: 2 * HOUR, "cpu": 1500 * HOUR, "memory": 2**31 * HOUR},
    Account("root.b", SLY, "etl", ""): {"amd.com/gpu": 40 * HOUR, "gpu.intel.com/millicores": 500 * HOUR},
}
QUEUES = teams(a={"moorage.budget": f"{GPU}=200h,cpu=10h", "moorage.budget.user": f"{GPU}=35h"}, b={})


@pytest.fixture(scope="module")
def url():
    """It is the 15th of January, and each of the 60 days before has had the same usage."""
    world = World()
    now_s = int(world.timeline.now_s)
    past = Past.of_days(dict.fromkeys(range(day_of(now_s) - 60, day_of(now_s)), EACH_DAY), now_s)
    for each in (config_map("yunikorn-configs", {"queues.yaml": QUEUES}), *past.config_maps("yunikorn")):
        world.server.create(each)
    world.start(scheduler := Scheduler(world.server, world.timeline))
    world.run(1)
    with Background() as background:
        site = listening(create_app(View(scheduler.engine), lambda: world.timeline.now_s), Address("127.0.0.1", 0))
        yield f"http://{background.run(background.resources.enter_async_context(site))}"


@pytest.fixture
def usage(shell, url):
    return lambda words="": shell.run("usage", "--server", url, *words.split())


def test_a_months_table_has_the_largest_first_and_a_total(usage):
    result = usage("--month last")
    assert result.err == "Usage from 2026-12-01 to 2026-12-31 (UTC).\n"
    assert result.out.splitlines() == [
        "QUEUE    GPU-HOURS   CORE-HOURS   MEMORY-GIB-HOURS   GPU.INTEL.COM/MILLICORES-HOURS",
        "root.b    1,240.00            -                  -                        15,500.00",
        "root.a       62.00        46.50              62.00                                -",
        "TOTAL     1,302.00        46.50              62.00                        15,500.00",
    ]


def test_the_csv_names_its_days_and_keeps_a_users_text_from_being_a_formula(usage):
    rows = list(csv.DictReader(usage("--by user --since 2027-01-10 --until 2027-01-12 -o csv").out.splitlines()))
    assert [(row["first_day"], row["last_day"], row["user"], row["gpu_hours"]) for row in rows] == [
        ("2027-01-10", "2027-01-11", "'=cmd()\\x1b[2J", "80.0000"),
        ("2027-01-10", "2027-01-11", "ann", "4.0000"),
    ]
    assert "\x1b" not in usage("--by user").out + usage("--by user -o json").out


def test_the_json_is_the_apis_answer_and_filters_apply(usage):
    answer = json.loads(usage("--by gpu-model --queue A --user ann -n ml -o json").out)
    assert (answer["firstDay"], answer["rows"]) == ("2026-11-16", [{"name": "H100", "resourceSeconds": {GPU: 432000}}])


def test_no_usage_is_no_error_and_a_bad_question_is_one_line(usage):
    assert usage("--month 2020-01") == (0, "", "No usage on record for those days.\n")
    for words, advice in (("--month may", "write this, last, or a month"), ("--budgets --by day", "leave out --by")):
        result = usage(words)
        assert (result.status, result.err.count("\n"), advice in result.err) == (2, 1, True)


def test_budgets_show_what_is_used_and_when_they_renew(usage, shell, url):
    assert [" ".join(line.split()) for line in usage("--budgets").out.splitlines()[1:]] == [
        "root.a - nvidia.com/gpu 28.00 200.00 14% used month 2027-02-01T00:00:00Z",
        "root.a - cpu 21.00 10.00 spent month 2027-02-01T00:00:00Z",
        "root.a ann nvidia.com/gpu 28.00 35.00 80% used month 2027-02-01T00:00:00Z",
    ]
    assert usage("--budgets -o csv").out.splitlines()[2] == "root.a,,cpu,21.0000,10.0000,month,2027-02-01 00:00:00,wait"
    assert usage("--budgets --queue b") == (0, "", "No budgets found.\n")
    row = table(shell.run("queues", "-o", "wide", "--server", url))["root.a"]
    assert (row["BUDGET"], row["BUDGET-RENEWS"]) == ("nvidia.com/gpu=28/200h,cpu=21/10h", "in 16d")
