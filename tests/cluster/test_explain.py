"""`moorage explain` as a user runs it, against a scheduler on a real API server."""

import json
import subprocess
import sys

from tests.cluster.waiting import eventually
from tests.manifests import node, pod

TAINT = {"key": "dedicated", "value": "ml", "effect": "NoSchedule"}
ADVICE = "To fit ml, tolerate dedicated=ml."


def explain(*arguments, stdin=None):
    command = [sys.executable, "-m", "moorage", "explain", "--output=json", *arguments]
    done = subprocess.run(command, input=stdin and json.dumps(stdin), capture_output=True, text=True, check=False)
    assert done.stderr == ""
    (answer,) = json.loads(done.stdout)
    return done.returncode, answer


def test_the_condition_the_event_the_scheduler_and_a_dump_give_one_advice_and_following_it_works(cluster):
    server = f"--server={cluster.start_scheduler().url}"
    cluster.create(node("ml", taints=[TAINT]))
    eventually(lambda: explain(server, "--file=-", stdin=pod("unsubmitted"))[1]["advice"] == [ADVICE])
    cluster.create(pod("p"))
    eventually(lambda: cluster.scheduled_condition("p").get("message", "").endswith(ADVICE))
    eventually(lambda: any(event["message"].endswith(ADVICE) for event in cluster.events("p", "FailedScheduling")))

    dump = [{"kind": f"{kind}List", "items": cluster.api.items(kind)} for kind in ("Node", "Pod")]
    status, live = explain(server, "p")
    assert (status, live["advice"]) == (1, [ADVICE])
    outside_any_queue = {"estimate": None, "preemption": "", "keptRoom": ""}
    assert explain("--file=-", stdin=dump) == (status, live | outside_any_queue)

    tolerations = [*cluster.pod("p")["spec"].get("tolerations", ()), TAINT]
    cluster.api.patch("Pod", "p", {"spec": {"tolerations": tolerations}}, "default")
    assert cluster.wait_bound("p") == "ml"
    status, bound = explain(server, "p")
    assert (status, bound["node"]) == (0, "ml")
