"""Usage, summed from the API server's own pods. Each is charged once, up to what no scheduler could know."""

import math
from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from moorage.engine.core.pod_info import BOUND
from moorage.engine.events import Deleted
from moorage.engine.facts import PodBound, PodEnded
from moorage.engine.usage.days import period_around
from moorage.engine.view import View
from moorage.model.kinds import CONFIG_MAP, POD

RECORD = "yunikorn/moorage-yunikorn-usage"
REVIEW_WITHIN_S = 2


@dataclass
class _Life:
    namespace: str
    bound_s: int
    cpus: set
    sure_from_s: int
    ended_s: float = math.inf
    heard_s: float = math.inf  # When a scheduler first knew that it ran.
    believed_until_s: float = 0  # When the last scheduler ceased to believe so.
    sure_until_s: float = math.inf
    ended_unbooked: bool = False  # No fact tells when the scheduler heard of that end.


class UsageBounds:
    def __init__(self, simulation):
        self._simulation, self._lives, self._believed = simulation, {}, set()
        simulation.server.watchers.insert(0, self._observe)

    def note_start(self, process):
        process.engine.journal.append(lambda fact: process is self._simulation.scheduler and self._hear(fact))

    def note_stop(self):
        for uid in self._believed:
            self._lives[uid].believed_until_s = self._now_s
        self._believed.clear()

    def note_recovery(self, process):
        """What the checkpoint that it was shown left out, and it cannot see for itself, is lost."""
        stored = process.told[CONFIG_MAP].get(RECORD)
        as_of_s = int(datetime.fromisoformat(stored.data["asOf"]).timestamp()) if stored else 0
        floor_s = as_of_s or self._now_s // 86400 * 86400
        self._simulation.feats["usage was restored"] += bool(stored)
        for life in self._lives.values():
            if life.ended_s < math.inf:
                life.sure_until_s = min(life.sure_until_s, as_of_s)
            if life.heard_s >= as_of_s:
                life.sure_from_s = max(life.sure_from_s, floor_s)

    def check(self):
        least, most, charged, now_s = Counter(), Counter(), Counter(), self._now_s
        for uid, life in self._lives.items():
            if life.heard_s < math.inf:
                least[life.namespace] += min(life.cpus) * max(
                    min(life.ended_s, life.sure_until_s, now_s) - life.sure_from_s, 0
                )
            until_s = now_s if uid in self._believed or life.ended_unbooked else life.believed_until_s
            most[life.namespace] += max(life.cpus) * max(until_s - life.bound_s, 0)
        reading = View(self._simulation.engine).usage(now_s)
        for _, account, used in reading.rows(reading.days):
            charged[account.namespace] += used.get("cpu", 0)
        assert least <= charged <= most, f"usage is {charged}, and should be from {least} to {most}"
        self._simulation.feats["usage was exact"] += bool(charged) and least == most
        self._simulation.feats["usage was checked"] += bool(charged)

    @property
    def _now_s(self):
        return int(self._simulation.timeline.now_s)

    def _observe(self, event):
        if event.kind is POD and (pod := event.subject).node:
            bound_s = pod.scheduled_s or pod.created_s
            life = self._lives.setdefault(pod.uid, _Life(pod.namespace, bound_s, set(), bound_s))
            life.cpus.add(pod.request.cpu)
            if pod.finished or isinstance(event, Deleted):
                life.ended_s = min(life.ended_s, self._now_s)
                life.ended_unbooked |= self._simulation.scheduler is not None and self._is_unbooked(pod)

    def _is_unbooked(self, pod):
        engine = self._simulation.engine
        info = engine.pods.get(pod.uid)
        return engine.configuration.queues is None or bool(info and info.phase is BOUND and not info.application)

    def _hear(self, fact):
        if type(fact) is PodBound and fact.application is not None:
            life = self._lives[fact.pod.uid]
            life.heard_s = min(life.heard_s, self._now_s)
            life.sure_from_s = max(life.sure_from_s, 0 if fact.pod.scheduled_s else self._now_s)
            self._believed.add(fact.pod.uid)
        elif type(fact) is PodEnded and fact.pod.uid in self._believed:
            self._believed.remove(fact.pod.uid)
            self._lives[fact.pod.uid].believed_until_s = self._now_s


def check_within_budgets(simulation, info):
    """For a pod that is being started. Only a new job of one pod is plain enough to judge."""
    application = info.application
    is_new = application.started_s is None and info.gang is None and not info.is_nominated
    may_go_on = application.is_shared and info.pod.controller  # With work that its controller began earlier.
    if is_new and not may_go_on and info.request.cpu and not info.pod.constraints.required_node:
        for properties, left in _budgets_on(simulation, application):
            late = REVIEW_WITHIN_S * simulation.engine.cluster.table.capacity.cpu
            assert left > -late or properties.when_spent == "last", f"{info} starts, though its budget is spent"
            simulation.feats["a pod started under a budget"] += 1


def check_held_rightly(simulation):
    for info in simulation.engine.pods.values():
        if info.batch and info.refusal and "budget" in info.refusal.summary:
            payers = [each.application for each in (info.gang.members.values() if info.gang else [info])]
            is_spent = any(left <= 0 for payer in payers for _, left in _budgets_on(simulation, payer))
            assert is_spent, f"{info} is held, though no budget is spent"
            simulation.feats["a budget held a pod"] += 1


def _budgets_on(simulation, application):
    """With what is left of each, summed afresh from the days."""
    reading = View(simulation.engine).usage(simulation.timeline.now_s)
    for queue in application.queue.lineage:
        properties = queue.spec.properties
        for budget, user in ((properties.budget, None), (properties.user_budget, application.user)):
            if budget and "cpu" in budget and not queue.is_draining:
                rows = reading.rows(period_around(reading.days[-1], properties.budget_period))
                own = (
                    used
                    for _, who, used in rows
                    if f"{who.queue}.".startswith(f"{queue.path}.") and user in (None, who.user)
                )
                yield properties, budget["cpu"] - sum(used.get("cpu", 0) for used in own)
