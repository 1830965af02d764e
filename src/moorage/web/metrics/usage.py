"""What the queues have used, and their budgets."""

from collections import Counter

from moorage.engine.view import ADMINISTRATOR, View
from moorage.model.resources import CPU
from moorage.web.metrics.bounds import shown_queues, shown_resources
from moorage.web.metrics.exposition import Family, Text, label
from moorage.web.pacing.steps import parts
from moorage.web.units import wire_name
from moorage.web.usage.budgets import budget_rows
from moorage.web.usage.rows import BudgetRow

_FAILING = Family("moorage_usage_record_failing", "gauge", "1 while usage cannot be stored, or part of it be read.")
_USED = Family("moorage_queue_resource_seconds_total", "counter", "What a leaf's pods have held, times seconds.")
_BUDGET = Family("moorage_queue_budget_resource_seconds", "gauge", "A queue's budget, and its use in this period.")
_RENEWAL = Family("moorage_queue_budget_renewal_timestamp_seconds", "gauge", "When a queue's budget renews.")
_SPENT = Family("moorage_queue_spent_user_budgets", "gauge", "Users who have spent their budget in a queue.")


def text(view: View, now_s: float, *, with_dynamic: bool) -> Text:
    """A queue that is not shown is not added to its parent, whose counter would fall when the queue went."""
    yield _FAILING.only(bool(view.usage_problems))
    queues = shown_queues(view.root_queue, with_dynamic=with_dynamic)
    used = yield from view.usage(now_s).since_start()
    yield _USED.header
    for queue in queues:
        if queue.is_leaf or queue.path in used:
            own = used.get(queue.path, {})
            values = {key: int(own.get(name, 0)) for key, name in shown_resources(own, view.capacity).items()}
            yield _USED.series("resource", values, label("queue", queue.path))

    paths, budgets, spenders = {queue.path for queue in queues}, list[BudgetRow](), set[tuple[str, str]]()
    for rows in parts((yield from budget_rows(view, ADMINISTRATOR, now_s))):
        budgets += (row for row in rows if row.queue in paths and not row.user)
        spenders |= {(row.queue, row.user) for row in rows if row.user and row.part_used >= 1}
        yield None
    yield _BUDGET.header
    for row in budgets:
        unit = 1000 if row.resource == CPU else 1  # As in the other metrics.
        values = {"used": round(unit * row.used_seconds), "limit": round(unit * row.limit_seconds)}
        yield _BUDGET.series("state", values, label("queue", row.queue), label("resource", wire_name(row.resource)))
    yield _RENEWAL.by("queue", {row.queue: row.renews for row in budgets})
    spent = Counter(path for path, _ in spenders)
    yield _SPENT.by("queue", {each.path: spent[each.path] for each in queues if each.spec.properties.user_budget})
