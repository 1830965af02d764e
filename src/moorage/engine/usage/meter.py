"""Charging each pod for the time from its binding to its end.

Times are whole seconds, like a pod's timestamps. So the sums are exact, and a successor can go on from any checkpoint.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache

from moorage.config.queues.schema import ROOT
from moorage.engine.core.account import Account, OpenAccount
from moorage.engine.core.clock import Clock
from moorage.engine.core.pod_info import BOUND, PodInfo
from moorage.engine.usage.days import Rows, Used, by_day, plus, used_between
from moorage.engine.usage.reading import Reading
from moorage.engine.usage.record import OTHERS
from moorage.model.node import Node
from moorage.model.resources import Resources, is_gpu
from moorage.queues.application import Application

GPU_MODEL_LABELS = (
    "nvidia.com/gpu.product",
    "amd.com/gpu.product-name",
    "cloud.google.com/gke-accelerator",
    "karpenter.k8s.aws/instance-gpu-name",
    "k8s.amazonaws.com/accelerator",
)
USER_LENGTH_MAX = 253
ACCOUNTS_MAX = 50_000  # In one day. Several times as many as the record has room for.

Listener = Callable[[Account, Used, int, int], None]  # Hears of usage that was even between two times of a day.


class Meter:
    def __init__(self, clock: Clock, find_node: Callable[[str], Node | None]) -> None:
        self.running: dict[Account, OpenAccount] = {}
        self.open_days = defaultdict[int, Rows](dict)
        self.archived_days: dict[int, bytes] = {}
        self.damaged_days: set[int] = set()  # Archived days that have turned out to be unreadable.
        self.by_queue: dict[str, Used] = {}  # All that this process has charged.
        self.listeners: list[Listener] = []
        self.floor_s = 0  # All that ran before then is on record already, or came before the record began.
        self.first_open_day = 0
        self.starts = self.ends = 0
        self._clock, self._find_node = clock, find_node

    def follow(self, info: PodInfo) -> None:
        """The pod has changed its phase, its request or its application."""
        running, now_s = info.charged_to, int(self._clock.now_s)
        if info.phase is not BOUND or info.application is None:
            if running is not None:
                self._stop(info, running, now_s)
        elif running is None:
            pod = info.pod
            bound_s = min(pod.scheduled_s or (now_s if info.asked_s else pod.created_s), now_s)
            self._start(info, info.application, bound_s if bound_s > self.floor_s else self.floor_s)  # noqa: FURB136
        elif info.request != info.charged_for:
            self._change(running, info.request, 1, now_s)
            self._change(running, info.charged_for, -1, now_s)
            self.starts, info.charged_for = self.starts + 1, info.request

    def transfer(self, info: PodInfo) -> None:
        """The pod's application has gone to another queue."""
        if info.charged_to is not None:
            self._stop(info, info.charged_to, now_s := int(self._clock.now_s))
            self._start(info, info.payer, now_s)

    def _start(self, info: PodInfo, application: Application, since_s: int) -> None:
        account = self.account_of(application.queue.spec.path, application.user, info)
        if (running := self.running.get(account)) is None:
            running = self.running[account] = OpenAccount(account, since_s)
        self._change(running, info.request, 1, since_s)
        self.starts, info.charged_to, info.charged_for = self.starts + 1, running, info.request

    def _stop(self, info: PodInfo, running: OpenAccount, now_s: int) -> None:
        self._change(running, info.charged_for, -1, now_s)
        self.ends, info.charged_to = self.ends + 1, None
        if not running.amounts:
            del self.running[running.account]

    def account_of(self, queue: str, user: str, info: PodInfo) -> Account:
        model = ""
        if info.request.others and any(is_gpu(name) for name, _ in info.request.others):
            labels = node.labels if (node := self._find_node(info.node)) else {}
            model = next(filter(None, map(labels.get, GPU_MODEL_LABELS)), "")
        return _account(queue, user, info.pod.namespace, model)

    def settle(self, running: OpenAccount, until_s: int) -> None:
        if until_s > running.since_s:
            if running.amounts:
                self.charge(running.account, running.amounts.named(), running.since_s, until_s)
            running.since_s = until_s

    def settle_all(self) -> Iterator[OpenAccount]:
        """Yields each account when it is up to date."""
        for running in list(self.running.values()):
            self.settle(running, int(self._clock.now_s))
            yield running

    def charge(self, account: Account, amounts: Mapping[str, int], from_s: int, to_s: int) -> None:
        for day, begin_s, end_s in by_day(from_s, to_s):
            rows, used = self.open_days[max(day, self.first_open_day)], used_between(amounts, begin_s, end_s)
            row = _row_for(account, rows)
            rows[row] = plus(rows.get(row, {}), used)
            self.by_queue[account.queue] = plus(self.by_queue.get(account.queue, {}), used)
            for listener in self.listeners:
                listener(account, used, begin_s, end_s)

    def include(self, day: int, stored: Rows) -> None:
        """Take in usage that an earlier process has charged."""
        rows = self.open_days[day]
        rows |= {account: plus(rows[account], used) if account in rows else used for account, used in stored.items()}

    def set_archived(self, days: dict[int, bytes]) -> None:
        # In place, since a reading that is under way reports to this set. A day that has changed may have been mended.
        self.damaged_days -= {day for day in self.damaged_days if days.get(day) != self.archived_days.get(day)}
        self.archived_days = days
        self.first_open_day = max((self.first_open_day, *(day + 1 for day in days)))
        for day in days.keys() & self.open_days.keys():
            del self.open_days[day]

    def reading(self, now_s: float) -> Reading:
        running = [(each.account, each.amounts.total(), each.since_s) for each in self.running.values()]
        open_days = {day: rows.copy() for day, rows in self.open_days.items()}
        return Reading(int(now_s), self.archived_days, open_days, running, self.by_queue.copy(), self.damaged_days.add)

    def _change(self, running: OpenAccount, amounts: Resources, sign: int, at_s: int) -> None:
        if at_s > running.since_s:
            self.settle(running, at_s)
        elif at_s < running.since_s and sign > 0 and at_s >= self.floor_s:  # We have heard of its binding late.
            self.charge(running.account, amounts.named(), at_s, running.since_s)
        running.amounts.add(amounts, sign)


def _row_for(account: Account, rows: Rows) -> Account:
    """In a crowded day, a new account gives up its user and namespace. If that is not enough, its queue goes too."""
    if len(rows) < ACCOUNTS_MAX or account in rows:
        return account
    merged = account._replace(user=OTHERS, namespace=OTHERS)
    return merged if len(rows) < 2 * ACCOUNTS_MAX or merged in rows else merged._replace(queue=ROOT)


@lru_cache(maxsize=1024)
def _account(queue: str, user: str, namespace: str, gpu_model: str) -> Account:
    return Account(queue, user[:USER_LENGTH_MAX], namespace, gpu_model)
