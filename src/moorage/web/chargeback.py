"""The line that YuniKorn logs for each application that has run, and that billing pipelines read."""

import asyncio
from collections.abc import Callable, Mapping

import structlog
from aiohttp import web

from moorage.engine.facts import ApplicationRemoved, Fact, PodEnded
from moorage.engine.view import View
from moorage.queues.application import Application, Spending, State, Use
from moorage.web.pacing.background import run_beside
from moorage.web.responses import VIEW
from moorage.web.units import wire_amounts

UNKNOWN_INSTANCE = "UNKNOWN"
DOUBTS_REVIEWED_S = 1

_DELIMITERS = str.maketrans(dict.fromkeys(',{}\\"', "_"))

log = structlog.get_logger("core.scheduler.application.usage")


class Chargeback:
    """A pod is billed, whole, by the process that sees it end.

    A leader whose Lease is overdue may see a pod end that its successor sees too. It bills that pod only if it turns
    out to lead still.
    """

    def __init__(self, view: View) -> None:
        self.leads: Callable[[], bool] | None = None  # None without replicas.
        self._view = view
        self._certain: dict[Application, dict[Spending, int]] = {}  # What each had spent when that was last so.
        self._in_doubt: dict[Application, float | None] = {}  # With when it was removed, if it has been.
        self._is_closed = False
        view.subscribe(self._hear)

    def close(self) -> None:
        """The next process starts from nothing, so all that has been spent is billed now."""
        if self._is_closed:
            return
        self.review_doubts()
        self._is_closed, now_s = True, self._view.now_s
        for application, removed_s in (dict.fromkeys(self._view.active_applications) | self._in_doubt).items():
            is_doubted = application in self._in_doubt
            spent = self._certain.get(application, {}) if is_doubted else application.spent
            is_over = application.state is State.COMPLETING and not is_doubted
            if spent or is_over:
                self._log(application, State.COMPLETED if is_over else application.state, spent, removed_s or now_s)

    def review_doubts(self) -> None:
        if self._in_doubt and self.leads is not None and self.leads():
            doubted, self._in_doubt = self._in_doubt, {}
            for application, removed_s in doubted.items():
                self._settle(application, removed_s)

    async def keep_reviewing(self) -> None:
        while True:
            await asyncio.sleep(DOUBTS_REVIEWED_S)
            self.review_doubts()

    def _hear(self, fact: Fact) -> None:
        if type(fact) is ApplicationRemoved:
            self._note(fact.application, self._view.now_s)
        elif type(fact) is PodEnded and fact.application is not None and self.leads is not None:
            self._note(fact.application, None)

    def _note(self, application: Application, removed_s: float | None) -> None:
        if self._is_closed:
            return
        is_doubted = removed_s is None or application in self._in_doubt
        if is_doubted and self.leads is not None and not self.leads():
            self._in_doubt[application] = removed_s
        else:
            self._in_doubt.pop(application, None)
            self._settle(application, removed_s)

    def _settle(self, application: Application, removed_s: float | None) -> None:
        if removed_s is None:
            self._certain[application] = dict(application.spent)
            return
        self._certain.pop(application, None)
        if application.started_s is not None:
            self._log(application, application.state, application.spent, removed_s)

    def _log(self, application: Application, state: State, spent: Mapping[Spending, int], finished_s: float) -> None:
        if self._view.shadow is None:  # The scheduler that it shadows bills the same pods.
            log.info(summary(application, state, spent, self._view.settings.cluster_id, finished_s))


CHARGEBACK = web.AppKey("chargeback", Chargeback)


def install(app: web.Application) -> None:
    chargeback = app[CHARGEBACK] = Chargeback(app[VIEW])
    run_beside(app, chargeback.keep_reviewing)


def spent_by(spent: Mapping[Spending, int], use: Use) -> dict[str, dict[str, int]]:
    """Amounts times seconds, by instance type."""
    by_type: dict[str, dict[str, int]] = {}
    for spending, amount in spent.items():
        if spending.use is use:
            by_type.setdefault(spending.instance_type or UNKNOWN_INSTANCE, {})[spending.resource] = amount
    return {instance_type: wire_amounts(amounts) for instance_type, amounts in by_type.items()}


def summary(
    application: Application, state: State, spent: Mapping[Spending, int], cluster_id: str, finished_s: float
) -> str:
    fields = {
        "ApplicationID": _plain(application.id),
        "SubmissionTime": application.submitted_s * 1000,
        "StartTime": int((application.started_s or 0) * 1000),
        "FinishTime": int(finished_s * 1000),
        "User": _plain(application.user),
        "Queue": application.queue.path,
        "State": state,
        "RmID": _plain(cluster_id),
        "ResourceUsage": _tracked(spent, Use.WORK),
        "PreemptedResource": _tracked(spent, Use.PREEMPTED),
        "PlaceholderResource": _tracked(spent, Use.PLACEHOLDER),
    }
    return f"YK_APP_SUMMARY: {{{', '.join(f'{name}: {value}' for name, value in fields.items())}}}"


def _tracked(spent: Mapping[Spending, int], use: Use) -> str:
    by_type = sorted(spent_by(spent, use).items())
    entries = (f"{kind}:{name}={amount}" for kind, amounts in by_type for name, amount in sorted(amounts.items()))
    return f"TrackedResource{{{','.join(entries)}}}"


def _plain(text: str) -> str:
    """A tenant chooses its application's id, and must not be able to forge a field of somebody's bill with it."""
    return "".join(each if "!" <= each <= "~" else "_" for each in text).translate(_DELIMITERS)
