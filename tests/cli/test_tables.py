"""`moorage queues`, `apps` and `nodes`, against a running scheduler."""

import json
import re
import subprocess
import sys

import pytest

from moorage.cli.columns import age, amount
from moorage.engine.view import ADMINISTRATOR, View
from moorage.model.kinds import CONFIG_MAP, POD
from moorage.model.pod import YUNIKORN
from moorage.service.listener import Address, listening
from moorage.simulator.world import Scheduler, World
from moorage.web.app import create_app
from tests.cluster.connection import Background
from tests.gang_manifests import group_pods, pod_group
from tests.manifests import config_map, node, pod
from tests.queue_files import document, identity, job, queue

QUEUES = document(queue("prod", queue("etl", maximum={"vcore": 2}, guaranteed={"vcore": 1}), queue("ml")))


class Live:
    def __init__(self, background):
        self.world, self._background = World(), background
        self.world.start(scheduler := Scheduler(self.world.server, self.world.timeline))
        self.create(config_map("yunikorn-configs", {"queues.yaml": QUEUES}), node("n", 4, "16Gi"))
        self.create(*job("load", "root.prod.etl", 3, user="ann", cpu=1, memory="768Mi"), *job("lost", "root.absent"))
        self.create(pod_group("train", 3), *group_pods("train", 3, "root.prod.ml", cpu=1))
        self.engine = scheduler.engine
        app = create_app(View(scheduler.engine), lambda: self.world.timeline.now_s)
        site = listening(app, Address("127.0.0.1", 0))
        self.url = f"http://{background.run(background.resources.enter_async_context(site))}"

    def create(self, *manifests):
        self.change(lambda server: [server.create(each) for each in manifests])

    def change(self, act):
        async def on_the_servers_thread():
            act(self.world.server)
            self.world.run(5)

        self._background.run(on_the_servers_thread())


@pytest.fixture
def live(shell, monkeypatch):
    with Background() as background:
        running = Live(background)
        monkeypatch.setattr("moorage.cli.remote.LOCAL_SERVER", running.url)
        yield running


def table(result):
    """Cut where the titles begin, so a cell that is out of line shows."""
    titles, *lines = result.out.splitlines()
    spans = [(title[0].strip(), title.start(), title.end()) for title in re.finditer(r"\S+ *", titles.ljust(999))]
    rows = [{title: line[start:end].strip() for title, start, end in spans} for line in lines]
    return {row["NAME"]: row for row in rows}


def test_queues_show_use_against_limits(shell, live):
    rows = table(shell.run("queues"))
    assert list(rows) == ["root", "root.prod", "root.prod.etl", "root.prod.ml"]
    etl = rows["root.prod.etl"]
    assert (etl["CPU"], etl["MEMORY"], etl["WAITING"], etl["GUARANTEED"]) == ("2/2", "1.5Gi", "1", "cpu=1")
    assert (rows["root"]["CPU"], rows["root"]["APPS"]) == ("2/4", "2")
    assert list(table(shell.run("queues", "ROOT.prod", "-o", "wide"))) == list(rows)[1:]


def test_applications_show_their_pods_their_gang_and_why_they_wait(shell, live):
    load, train = table(shell.run("apps")).values()
    assert (load["RUNNING"], load["WAITING"], load["GANG"], load["AGE"]) == ("2", "1", "-", "10s")
    assert load["WHY"].startswith("Held by the maximum of 2 cpu for queue root.prod.etl")
    assert (train["RUNNING"], train["WAITING"], train["GANG"]) == ("0", "3", "0/3")


@pytest.fixture
def planned(live, capsys):
    """`old` is left with 1,000 s, less what these steps take. `big` waits for it, and `next` behind that."""
    here = {"nodeSelector": {"pool": "planned"}}
    queues = document(
        queue("prod", queue("etl"), queue("ml")), queue("hpc", properties={"moorage.backfill": "arrival"})
    )
    live.change(lambda server: [server.delete(POD, key) for key in list(server.objects[POD])])
    live.change(lambda _: live.world.run(60))
    capsys.readouterr()  # The scheduler has logged the end of those applications.
    live.change(lambda server: server.patch(CONFIG_MAP, "yunikorn/yunikorn-configs", {"data": {"queues.yaml": queues}}))
    live.create(node("m", labels={"pool": "planned"}), *job("old", "root.hpc", activeDeadlineSeconds=1000, **here))
    live.create(*job("big", "root.hpc", cpu=4, **here))
    live.create(*job("next", "root.hpc", **here))


@pytest.mark.usefixtures("planned")
def test_applications_and_explanations_say_when_they_start(shell, live):
    starts = {name: row["START"] for name, row in table(shell.run("apps", "--queue", "hpc")).items()}
    assert starts == {"old": "-", "big": "in 16m", "next": "in ~76m"}
    [big] = json.loads(shell.run("apps", "big", "-o", "json").out)
    assert big["estimate"]["startTime"] == pytest.approx(live.world.timeline.now_s + 985, abs=1)
    assert big["estimate"]["basis"].endswith("when the time limit of default/old-0 ends.")
    assert big["estimate"]["basis"] in shell.run("explain", "big-0").out
    assert json.loads(shell.run("explain", "big-0", "-o", "json").out)[0]["estimate"] == big["estimate"]
    live.change(lambda _: live.world.run(1000))
    assert table(shell.run("apps", "big"))["big"]["START"] == "overdue"


@pytest.mark.usefixtures("planned")
def test_a_watch_does_not_repeat_a_row_because_the_estimate_of_the_job_ahead_has_moved(shell, live, monkeypatch):
    live.create(*job("last", "root.hpc", cpu=4, nodeSelector={"pool": "planned"}))
    bases = []

    def move_the_plan(_):
        bases.append(View(live.engine).pod_estimate(ADMINISTRATOR, waiting).basis)
        if len(bases) > 1:
            raise KeyboardInterrupt
        live.change(lambda server: server.patch(POD, "default/old-0", {"spec": {"activeDeadlineSeconds": 500}}))

    [waiting] = [each for each in live.engine.pods.values() if each.pod.name == "last-0"]
    monkeypatch.setattr("moorage.cli.listing.time.sleep", move_the_plan)
    lines = shell.run("apps", "big", "last", "--watch").out.splitlines()
    assert bases[0] != bases[1]
    assert [line.split()[0] for line in lines] == ["NAME", "big", "last", "big"]


@pytest.mark.parametrize(
    ("arguments", "names"),
    [
        ("--queue root.prod", ["load", "train"]),
        ("--queue prod.ML", ["train"]),
        ("--state Running", ["load"]),
        ("--state rejected", ["lost"]),
        ("--state all --waiting", ["load", "train"]),
        ("--user ann -n default", ["load"]),
        ("-n elsewhere", []),
        ("lost train", ["lost", "train"]),
    ],
)
def test_applications_can_be_chosen(shell, live, arguments, names):
    result = shell.run("apps", "-o", "json", *arguments.split())
    assert (result.status, [each["name"] for each in json.loads(result.out)]) == (0, names)


def test_a_node_shows_what_is_on_it_and_whom_it_is_kept_for(shell, live):
    row = table(shell.run("nodes", "-o", "wide"))["n"]
    assert (row["CPU"], row["MEMORY"], row["PODS"]) == ("2/4", "1.5Gi/16Gi", "2/110")
    assert (row["KEPT"], row["KEPT-FOR"], row["UNTIL"]) == ("cpu=2,memory=384Mi", "PodGroup train", "lent in 4m")
    ml = table(shell.run("queues"))["root.prod.ml"]
    assert [ml[title] for title in ("KEPT", "KEPT-FOR", "UNTIL")] == [row["KEPT"], row["KEPT-FOR"], row["UNTIL"]]


def test_no_match_is_no_error_but_an_unknown_name_is(shell, live):
    assert shell.run("apps", "--user", "zed") == (0, "", "No applications found.\n")
    result = shell.run("nodes", "n", "x\x1b")
    assert (result.status, list(table(result)), result.err) == (2, ["n"], "moorage: found no node named x\\x1b\n")


@pytest.mark.parametrize("output", ["text", "wide", "json"])
def test_a_tenants_text_cannot_steer_the_terminal(shell, live, output):
    name = "a\x1b[2J\x9b\x7f\u202e\nb"
    live.create(pod("p", 9, annotations=identity("root.prod.ml", name) | {f"{YUNIKORN}app-id": name}))
    result = shell.run("apps", name, "-o", output)
    assert result.out.replace("\n", "").isprintable()
    assert json.loads(result.out)[0]["name"] == name if output == "json" else result.out.count("\n") == 2


def test_a_watch_prints_what_changes_and_outlasts_an_outage(shell, live, monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    happenings = iter(
        [
            lambda: live.create(*job("new", "root.prod.ml", cpu=99)),
            lambda: monkeypatch.setattr("moorage.cli.remote.LOCAL_SERVER", "http://"),
            lambda: None,
            lambda: monkeypatch.setattr("moorage.cli.remote.LOCAL_SERVER", live.url),
            lambda: live.change(lambda server: server.delete(POD, "default/new-0")),
            interrupt,
        ]
    )
    monkeypatch.setattr("moorage.cli.listing.time.sleep", lambda _: next(happenings)())
    result = shell.run("apps", "new", "load", "--watch")
    states = [line.split()[:3:2] for line in result.out.splitlines()]
    assert states == [["NAME", "STATE"], ["load", "Running"], ["new", "Accepted"], ["new", "Gone"]]
    assert (result.status, result.err.count("still trying")) == (0, 1)


def test_a_closed_pipe_ends_it_quietly(live):
    command = sys.executable, "-m", "moorage", "apps", "--server", live.url
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_amounts_and_ages_are_short():
    assert [amount("cpu", each) for each in (0, 50, 1500, 100_000)] == ["0", "0.05", "1.5", "100"]
    assert [amount("memory", each) for each in (0, 1000, 2**20, 10**9)] == ["0", "1000", "1Mi", "953.7Mi"]
    assert [age(each) for each in (-1, 119, 120, 7200, 10**6)] == ["0s", "119s", "2m", "2h", "11d"]
