"""Lists and sums that no decision needs, and that the engine therefore does not keep."""

from collections import defaultdict
from dataclasses import dataclass, field

from moorage.engine.view import View
from moorage.model.node import Node
from moorage.model.resources import Tally
from moorage.queues.application import Application, State
from moorage.queues.queue import Queue
from moorage.web.pacing.steps import Steps, parts


@dataclass(slots=True)
class QueueSums:
    """Of a queue and all that is below it."""

    applications: int = 0
    pending: Tally = field(default_factory=Tally)
    preempting: Tally = field(default_factory=Tally)
    starting: list[Application] = field(default_factory=list)  # They have a slot, and are not running yet.


def all_nodes(view: View) -> list[Node]:
    hosts = view.hosts
    return [node for name in sorted(hosts) if (node := hosts[name].node)]


def queues_from(top: Queue) -> Steps[list[Queue]]:
    """Each before its children, and those by name."""
    found, ahead = [], [top]
    while ahead:
        found.append(queue := ahead.pop())
        ahead += (queue.children[name] for name in sorted(queue.children, reverse=True))
        yield
    return found


def queue_sums(view: View, top: Queue) -> Steps[defaultdict[Queue, QueueSums]]:
    """Only those of `top` and its descendants are complete."""
    totals = defaultdict[Queue, QueueSums](QueueSums)
    for queue in (yield from queues_from(top)):
        for part in parts(queue.applications):
            _count(part, [totals[each] for each in queue.lineage])
            yield
    for victims in parts(view.victims):
        for victim in victims:
            for queue in victim.leaf.lineage if victim.application else ():
                totals[queue].preempting.add(victim.request)
        yield
    return totals


def _count(applications: list[Application], lineage: list[QueueSums]) -> None:
    pending = Tally()
    for each in applications:
        if each.pending:
            pending.add(each.pending.total())
    starting = [each for each in applications if each.holds_slot and each.state is State.ACCEPTED]
    for totals in lineage:
        totals.applications += len(applications)
        totals.pending.add(pending.total())
        totals.starting += starting
