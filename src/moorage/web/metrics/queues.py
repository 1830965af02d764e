"""The queues, and the applications in them."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import chain

from moorage.engine.view import View
from moorage.model.resources import Tally
from moorage.queues.application import State
from moorage.queues.queue import Queue
from moorage.web.metrics.bounds import shown_queues, shown_resources
from moorage.web.metrics.exposition import Family, Row, Text, label, named_after
from moorage.web.metrics.totals import ENDS, QueueTotals, Totals
from moorage.web.pacing.steps import parts
from moorage.web.sums import QueueSums, queue_sums

_SUBMISSIONS = Family("yunikorn_scheduler_application_submission_total", "counter", "Applications submitted.")
_APPLICATIONS = Family(
    "yunikorn_scheduler_application_total", "gauge", "Applications that are in, or ended in, a state."
)
_QUEUE_APPS = Family("yunikorn_queue_app", "gauge", "A queue's applications that are in, or ended in, a state.")
_QUEUE_ENDS = Family("yunikorn_queue_app_total", "counter", "A queue's applications that have ended.")
_RESOURCES = Family("yunikorn_queue_resource", "gauge", "A queue's amounts, in millicores, bytes and counts.")
_CONTAINERS = Family("yunikorn_{}_queue_container", "counter", "This queue's pods that were bound, and that ended.")
# YuniKorn had these names too until 1.7, and its Grafana dashboard still asks for them.
_OLDER_QUEUE_APPS = _QUEUE_APPS._replace(name="yunikorn_{}_queue_app")
_OLDER_RESOURCES = _RESOURCES._replace(name="yunikorn_{}_queue_resource")

_UNDER_WAY = (State.RUNNING, State.RESUMING, State.FAILING, State.COMPLETING)


def text(view: View, totals: Totals, *, with_dynamic: bool) -> Text:
    all_states, states = Counter[State](), defaultdict[Queue, Counter[State]](Counter)
    for applications in parts(view.active_applications):
        for application in applications:
            all_states[application.state] += 1
            states[application.queue][application.state] += 1
        yield None
    yield _overall(all_states, totals)
    sums = yield from queue_sums(view, view.root_queue)
    queues = shown_queues(view.root_queue, with_dynamic=with_dynamic)
    amounts = (row for queue in queues for row in _resources(queue, sums[queue], view.capacity))
    yield from _under_both_names(_RESOURCES, _OLDER_RESOURCES, amounts)

    leaves = [queue for queue in queues if queue.is_leaf or queue.applications]
    untouched = QueueTotals()
    counted = {queue: totals.by_queue.get(queue, untouched) for queue in leaves}
    by_state = ((queue.path, _applications(states[queue], own)) for queue, own in counted.items())
    yield from _under_both_names(_QUEUE_APPS, _OLDER_QUEUE_APPS, by_state)
    yield _QUEUE_ENDS.header
    for queue, own in counted.items():
        yield _QUEUE_ENDS.series("state", _by_state(own.ended, ENDS), label("queue", queue.path))
    pods = [(queue.path, {"allocated": own.allocated, "released": own.released}) for queue, own in counted.items()]
    yield from named_after(_CONTAINERS, "queue", "state", pods)


def _under_both_names(family: Family, older: Family, rows: Iterable[Row]) -> Text:
    shown = []
    yield family.header
    for row in rows:
        shown.append(row)
        yield family.series("state", row[1], label("queue", row[0]), *row[2:])
    yield from named_after(older, "queue", "state", shown)


def _applications(states: Counter[State], own: QueueTotals) -> dict[str, int]:
    return {"new": 0} | _by_state(states, (State.ACCEPTED, *_UNDER_WAY)) | _by_state(own.ended, ENDS)


def _overall(states: Counter[State], totals: Totals) -> str:
    accepted, rejected, ended = totals.applications_accepted, totals.applications_rejected, totals.applications_ended
    # An application whose gang is rejected was counted as accepted first.
    new = accepted + rejected - ended[State.REJECTED]
    submissions = _SUBMISSIONS.by("result", {"new": new, "accepted": accepted, "rejected": rejected})
    by_state = _by_state(states, _UNDER_WAY) | _by_state(ended, (State.COMPLETED, State.FAILED))
    return submissions + _APPLICATIONS.by("state", by_state)


def _resources(queue: Queue, sums: QueueSums, capacity: Tally) -> list[Row]:
    limits = {"guaranteed": queue.spec.guaranteed, "max": queue.maximum if queue.parent else capacity.named()}
    uses = {
        "allocated": queue.in_use,
        "pending": sums.pending.named(),
        "preempting": sums.preempting.named(),
    }
    rows: list[Row] = []
    for shown, resource in shown_resources(chain(*limits.values(), *uses.values()), capacity).items():
        # A limit of zero forbids, so one that is not set has no series.
        values = {state: amounts[resource] for state, amounts in limits.items() if resource in amounts}
        values |= {state: amounts.get(resource, 0) for state, amounts in uses.items()}
        rows.append((queue.path, values, label("resource", shown)))
    if queue.max_applications:
        rows.append((queue.path, {"maxRunningApps": queue.max_applications}, label("resource", "apps")))
    return rows


def _by_state(counts: Counter[State], states: Iterable[State]) -> dict[str, int]:
    return {state.lower(): counts[state] for state in states}
