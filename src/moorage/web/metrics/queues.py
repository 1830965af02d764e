"""The queues, and the applications in them."""

from collections import Counter, defaultdict
from collections.abc import Generator, Iterable, Mapping
from itertools import chain

from moorage.engine.engine import Engine
from moorage.model.resources import Tally
from moorage.queues.application import State
from moorage.queues.queue import Queue
from moorage.web.metrics.bounds import in_steps, shown_queues, shown_resources
from moorage.web.metrics.exposition import Family, Text, label, named_after
from moorage.web.metrics.totals import ENDS, QueueTotals, Totals

_SUBMISSIONS = Family("yunikorn_scheduler_application_submission_total", "counter", "Applications submitted.")
_APPLICATIONS = Family(
    "yunikorn_scheduler_application_total", "gauge", "Applications that are in, or ended in, a state."
)
_QUEUE_APPS = Family("yunikorn_queue_app", "gauge", "A queue's applications that are in, or ended in, a state.")
_QUEUE_ENDS = Family("yunikorn_queue_app_total", "counter", "A queue's applications that have ended.")
_RESOURCES = Family("yunikorn_queue_resource", "gauge", "A queue's amounts, in millicores, bytes and counts.")
_CONTAINERS = Family("yunikorn_{}_queue_container", "counter", "This queue's pods that were bound, and that ended.")

_UNDER_WAY = (State.RUNNING, State.RESUMING, State.FAILING, State.COMPLETING)


class _Census:
    """Sums that no decision needs, so the engine does not keep them."""

    def __init__(self) -> None:
        self.all_states = Counter[State]()
        self.states = defaultdict[Queue, Counter[State]](Counter)
        self.pending = defaultdict[Queue, Tally](Tally)
        self.preempting = defaultdict[Queue, Tally](Tally)

    def take(self, engine: Engine) -> Text:
        for applications in in_steps(engine.applications.active.values()):
            for application in applications:
                self.states[application.queue][application.state] += 1
                if application.pending:
                    self.pending[application.queue].add(application.pending.total())
            yield ""
        for victims in in_steps(engine.removals.victims):
            for victim in victims:
                if victim.application is not None:
                    self.preempting[victim.leaf].add(victim.pod.request)
            yield ""
        for states in self.states.values():
            self.all_states.update(states)
            yield ""
        self.pending = yield from _with_parents(self.pending)
        self.preempting = yield from _with_parents(self.preempting)


def text(engine: Engine, totals: Totals) -> Text:
    census = _Census()
    yield from census.take(engine)
    yield _overall(census.all_states, totals)
    queues = shown_queues(engine.tree.root)
    yield _RESOURCES.header
    for queue in queues:
        yield _resources(queue, census, engine.cluster.table.capacity)

    leaves = [queue for queue in queues if queue.is_leaf or queue.applications]
    untouched = QueueTotals()
    counted = {queue: totals.by_queue.get(queue, untouched) for queue in leaves}
    yield _QUEUE_APPS.header
    for queue, own in counted.items():
        now = _by_state(census.states[queue], (State.ACCEPTED, *_UNDER_WAY))
        yield _QUEUE_APPS.series("state", {"new": 0} | now | _by_state(own.ended, ENDS), label("queue", queue.path))
    yield _QUEUE_ENDS.header
    for queue, own in counted.items():
        yield _QUEUE_ENDS.series("state", _by_state(own.ended, ENDS), label("queue", queue.path))
    pods = [(queue.path, {"allocated": own.allocated, "released": own.released}) for queue, own in counted.items()]
    yield from named_after(_CONTAINERS, "queue", "state", pods)


def _overall(states: Counter[State], totals: Totals) -> str:
    accepted, rejected, ended = totals.applications_accepted, totals.applications_rejected, totals.applications_ended
    new = accepted + rejected - ended[State.REJECTED]  # One whose gang its queue cannot take was accepted first.
    submissions = _SUBMISSIONS.by("result", {"new": new, "accepted": accepted, "rejected": rejected})
    by_state = _by_state(states, _UNDER_WAY) | _by_state(ended, (State.COMPLETED, State.FAILED))
    return submissions + _APPLICATIONS.by("state", by_state)


def _resources(queue: Queue, census: _Census, capacity: Tally) -> str:
    limits = {"guaranteed": queue.spec.guaranteed, "max": queue.maximum if queue.parent else capacity.named()}
    uses = {
        "allocated": queue.in_use,
        "pending": census.pending[queue].named(),
        "preempting": census.preempting[queue].named(),
    }
    path, lines = label("queue", queue.path), []
    for shown, resource in shown_resources(chain(*limits.values(), *uses.values()), capacity).items():
        # A limit of zero forbids, so one that is not set has no series.
        values = {state: amounts[resource] for state, amounts in limits.items() if resource in amounts}
        values |= {state: amounts.get(resource, 0) for state, amounts in uses.items()}
        lines.append(_RESOURCES.series("state", values, path, label("resource", shown)))
    if queue.max_applications:
        values = {"maxRunningApps": queue.max_applications}
        lines.append(_RESOURCES.series("state", values, path, label("resource", "apps")))
    return "".join(lines)


def _with_parents(own: Mapping[Queue, Tally]) -> Generator[str, None, defaultdict[Queue, Tally]]:
    sums = defaultdict[Queue, Tally](Tally)
    for queue, tally in own.items():
        total = tally.total()
        for each in queue.lineage:
            sums[each].add(total)
        yield ""
    return sums


def _by_state(counts: Counter[State], states: Iterable[State]) -> dict[str, int]:
    return {state.lower(): counts[state] for state in states}
