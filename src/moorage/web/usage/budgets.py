"""How much of each budget is used, current to the second."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from moorage.engine.view import DAY_S, OTHERS, Balance, Reading, View, Viewer
from moorage.web.pacing.steps import Steps, parts
from moorage.web.usage.rows import BudgetRow, resource_seconds

_Holder = tuple[str, str]  # A queue, and a user or nobody.


def budget_rows(view: View, viewer: Viewer, now_s: float, *, of_users: bool = True) -> Steps[list[BudgetRow]]:
    """By queue and user. A tenant sees a user's budget while the user has an application that the tenant sees."""
    if not (found := [each for each in view.balances() if of_users or not each.user]):
        return []
    settled, reading = {each: each.used for each in found}, view.usage(now_s)  # Both must be of one instant.
    yield
    balances = {(each.queue, each.user): each for each in found}
    unsettled = yield from _unsettled(reading, balances)
    seen = None if viewer.is_administrator or not of_users else (yield from _users_seen(view, viewer))
    rows: list[BudgetRow] = []
    for holders in parts(sorted(balances)):
        for queue, user in holders:
            if not user or (user != OTHERS and (seen is None or (queue, user) in seen)):
                balance = balances[queue, user]
                rows += _rows(balance, Counter(settled[balance]) + unsettled[queue, user])
        yield
    return rows


def _unsettled(reading: Reading, balances: dict[_Holder, Balance]) -> Steps[defaultdict[_Holder, Counter[str]]]:
    """The engine charges running pods only when a decision needs it."""
    owed = defaultdict[_Holder, Counter[str]](Counter)
    for account, amounts, since_s in reading.running:
        path = account.queue
        while path:
            for holder in ((path, ""), (path, account.user)):
                if (balance := balances.get(holder)) is not None:
                    seconds = max(reading.now_s - max(since_s, balance.days.start * DAY_S), 0)
                    owed[holder].update({name: amounts[name] * seconds for name in balance.limits})
            path = path.rpartition(".")[0]
        yield
    return owed


def _users_seen(view: View, viewer: Viewer) -> Steps[set[_Holder]]:
    seen: set[_Holder] = set()
    for applications in parts(view.active_applications):
        seen |= {(queue.path, each.user) for each in viewer.only(applications) for queue in each.queue.lineage}
        yield
    return seen


def _rows(balance: Balance, used: Counter[str]) -> Iterator[BudgetRow]:
    for name, limit in balance.limits.items():
        yield BudgetRow(
            queue=balance.queue,
            user=balance.user,
            resource=name,
            used_seconds=resource_seconds(name, used[name]),
            limit_seconds=resource_seconds(name, limit),
            period=balance.period,
            renews=balance.renews_s,
            when_spent=balance.when_spent,
        )
