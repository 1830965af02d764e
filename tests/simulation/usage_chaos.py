"""What happens in the seeds that remember: usage is stored, and may order the line or run out."""

import json
import re
from functools import partial
from random import Random

from moorage.engine.commands import Create, Patch
from moorage.engine.events import Outcome, Stopping
from moorage.engine.usage.days import DAY_S
from moorage.model.kinds import CONFIG_MAP
from tests.simulation.usage_invariants import UsageBounds, check_held_rightly


def furnish(chaos, chance: Random):
    simulation = chaos.simulation
    simulation.timeline.now_s += -simulation.timeline.now_s % DAY_S - chance.choice([5, 30, 20_000])
    simulation.usage_bounds = UsageBounds(simulation)
    chaos.queue_document = partial(_remembering, chaos.queue_document)
    chaos.weights |= {stop_politely: 1, upset_the_store: 1}


def stop_politely(chaos):
    if (process := chaos.simulation.scheduler) is not None:
        process.receive(Stopping())
        chaos.simulation.run(chaos.chance.choice([0.003, 1]))
        chaos.restart()


def upset_the_store(chaos):
    how = chaos.chance.choice(
        [{"answer": Outcome.REFUSED}, {"answer": Outcome.UNKNOWN}, {"lose_reply": True}, {"hold": True}]
    )
    chaos.simulation.inject(is_usage_write, times=chaos.chance.choice([1, 5]), **how)


def lift_budgets(chaos):
    """Whatever they held must then start like any other job."""
    simulation = chaos.simulation
    check_held_rightly(simulation)
    if text := simulation.get(CONFIG_MAP, "yunikorn/yunikorn-configs").data.get("queues.yaml"):
        simulation.set_queues(re.sub(r"cpu=[0-9]+s", "cpu=1000000h", text))
    simulation.run(60)


def is_usage_write(request):
    return isinstance(request, Create | Patch) and request.kind is CONFIG_MAP


def _remembering(queue_document, chance):
    try:
        document = json.loads(text := queue_document(chance))
    except ValueError:
        return text
    [root] = document["partitions"][0]["queues"]
    budget = {
        chance.choice(["moorage.budget", "moorage.budget.user"]): f"cpu={chance.choice([0, 5, 40])}s",
        "moorage.budget.period": chance.choice(["day", "month"]),
        "moorage.budget.spent": chance.choice(["wait", "last"]),
    }
    for queue, properties, share in (
        (root, {"moorage.fairshare.halflife": chance.choice(["10s", "1h"])}, 0.6),
        (chance.choice([root, *root["queues"]]), {"moorage.backfill": "learned"}, 0.3),
        (chance.choice(root["queues"]), budget, 0.5),
    ):
        if chance.random() < share:
            queue["properties"] = queue.get("properties", {}) | properties
    return json.dumps(document)
