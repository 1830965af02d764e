"""Bringing a queue back within a maximum that has been lowered."""

from collections.abc import Iterator
from dataclasses import dataclass

from moorage.config.queues.schema import Amounts
from moorage.engine.cache.victim_costs import HOLD, VictimCosts, VictimSet
from moorage.engine.context import Context
from moorage.engine.core.action import Action
from moorage.engine.core.pod_info import PodInfo
from moorage.engine.facts import QuotaEnforced
from moorage.queues.heap import Rank
from moorage.queues.queue import Queue


@dataclass(slots=True)
class _Excess:
    maximum: Amounts
    since_s: float
    is_dealt_with: bool = False  # There is one round. It never takes too much, so some excess can remain.


class EnforceMaxima:
    def __init__(self, context: Context, victim_costs: VictimCosts) -> None:
        self.review = Action(context.clock, self._review, weight=64)
        self._context, self._victim_costs = context, victim_costs
        self._excesses: dict[Queue, _Excess] = {}

    @property
    def is_needed(self) -> bool:
        queues = self._context.configuration.queues
        return bool(self._excesses) or (queues is not None and queues.quota_preemption_enabled)

    def _review(self) -> Iterator[None]:
        """From the root down, so that what a parent takes counts for its children."""
        context, queues = self._context, self._context.configuration.queues
        walk = context.applications.tree.root.walk() if queues and queues.quota_preemption_enabled else ()
        over = [queue for queue in walk if _delay_s(queue) and _excess_of(queue)]
        known, now_s = self._excesses, context.clock.now_s
        self._excesses = {queue: known.get(queue) or _Excess(queue.maximum, now_s) for queue in over}
        for queue, excess in list(self._excesses.items()):
            if excess.is_dealt_with and excess.maximum != queue.maximum:
                excess.since_s, excess.is_dealt_with = now_s, False
            excess.maximum = queue.maximum
            if (left_s := excess.since_s + _delay_s(queue) - now_s) > 0:
                self.review.plan(left_s)
            elif not excess.is_dealt_with and queues is context.configuration.queues:
                excess.is_dealt_with = True
                why = f"Preempted to bring queue {queue.path} back within its maximum."
                victims = sum(self._take(*share, why) for share in list(_shares(queue, _excess_of(queue))))
                context.outbox.journal.note(QuotaEnforced(queue, victims))
                yield

    def _take(self, queue: Queue, amounts: Amounts, why: str) -> int:
        def rank(info: PodInfo, loss: int) -> Rank:
            pod, asked = info.pod, info.refund.named()
            relevance = sum(name in amounts for name in asked) / len(asked)
            sizes = [info.refund[name] for name in amounts]
            return loss, -relevance, pod.priority, -(pod.created_s // 3600), sizes, -pod.created_s

        infos = (self._context.ledger.pods[uid] for each in queue.applications for uid in each.pods)
        chosen, left, victims = VictimSet(self._victim_costs), dict(amounts), []
        for info in chosen.cheapest_first((each for each in infos if (self._victim_costs.of(each) or 0) > HOLD), rank):
            request = info.refund
            if any(request[name] for name in left) and all(request[name] <= left[name] for name in left):
                left = {name: amount - request[name] for name, amount in left.items()}
                chosen.add(info)
                victims.append(info)
            if not any(left.values()):
                break
        for info in victims:
            self._victim_costs.spend(info)
            self._context.evictions.evict(info, why, None)
        return len(victims)


def _delay_s(queue: Queue) -> float:
    return 0 if queue.is_dynamic else queue.spec.properties.quota_preemption_delay_s


def _excess_of(queue: Queue) -> Amounts:
    return {name: over for name, most in queue.maximum.items() if (over := queue.staying(name) - most) > 0}


def _shares(queue: Queue, amounts: Amounts) -> Iterator[tuple[Queue, Amounts]]:
    """Children give in proportion to what they use beyond their guarantees, rounded down."""
    if not queue.children:
        yield queue, amounts
    beyond = {
        child: {name: max(child.staying(name) - child.spec.guaranteed.get(name, 0), 0) for name in amounts}
        for child in queue.children.values()
    }
    totals = {name: max(sum(each[name] for each in beyond.values()), amount, 1) for name, amount in amounts.items()}
    for child, own in beyond.items():
        if any((share := {name: amount * own[name] // totals[name] for name, amount in amounts.items()}).values()):
            yield from _shares(child, share)
