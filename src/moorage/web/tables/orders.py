"""The orders that are in force."""

from collections.abc import Iterator

from moorage.config.orders import AnyOrder, ApplicationOrder
from moorage.engine.view import View, Viewer
from moorage.model.words import counted
from moorage.queues.application import Application
from moorage.web.pacing.steps import Steps, parts
from moorage.web.tables.rows import OrderRow


def order_rows(view: View, viewer: Viewer) -> Steps[list[OrderRow]]:
    rows = [_row(each, each.queue, each.effect) for each in view.pauses]
    for each in list(view.advance_reservations):
        count = view.nodes_in(each)
        rows.append(_row(each, each.name, f"{counted(count, 'node')} with {each.nodes} {each.effect}"))
    for applications in parts(view.active_applications):
        rows += (row for each in viewer.only(applications) for row in _of_application(view, each))
        yield
    return rows


def orders_in_words(view: View, application: Application) -> list[str]:
    return list(filter(None, (*(each.in_words for each in application.orders), view.owners_hold(application))))


def _of_application(view: View, application: Application) -> Iterator[OrderRow]:
    yield from (_row(each, application.id, each.effect, application.namespace) for each in application.orders)
    if words := view.owners_hold(application):
        yield OrderRow(application.id, "hold", application.namespace, words, "", "", None)


def _row(order: AnyOrder | ApplicationOrder, subject: str, effect: str, namespace: str = "") -> OrderRow:
    given_s = order.given.timestamp() if order.given else None
    return OrderRow(subject, order.verb, namespace, effect, order.by, order.reason, given_s)
