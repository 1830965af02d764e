"""The line that YuniKorn logs for each application that has run, and that billing pipelines read."""

from functools import partial

import structlog
from aiohttp import web

from moorage.engine.facts import ApplicationRemoved, Fact
from moorage.engine.view import View
from moorage.queues.application import Application, Use
from moorage.web.responses import VIEW
from moorage.web.units import wire_amounts

UNKNOWN_INSTANCE = "UNKNOWN"

_DELIMITERS = str.maketrans(dict.fromkeys(',{}\\"', "_"))

log = structlog.get_logger("core.scheduler.application.usage")


def install(app: web.Application) -> None:
    app[VIEW].subscribe(partial(_hear, app[VIEW]))


def spent_by(application: Application, use: Use) -> dict[str, dict[str, int]]:
    """Amounts times seconds, by instance type."""
    by_type: dict[str, dict[str, int]] = {}
    for spending, amount in application.spent.items():
        if spending.use is use:
            by_type.setdefault(spending.instance_type or UNKNOWN_INSTANCE, {})[spending.resource] = amount
    return {instance_type: wire_amounts(amounts) for instance_type, amounts in by_type.items()}


def summary(application: Application, cluster_id: str, finished_s: float) -> str:
    fields = {
        "ApplicationID": _plain(application.id),
        "SubmissionTime": application.submitted_s * 1000,
        "StartTime": int((application.started_s or 0) * 1000),
        "FinishTime": int(finished_s * 1000),
        "User": _plain(application.user),
        "Queue": application.queue.path,
        "State": application.state,
        "RmID": _plain(cluster_id),
        "ResourceUsage": _tracked(application, Use.WORK),
        "PreemptedResource": _tracked(application, Use.PREEMPTED),
        "PlaceholderResource": _tracked(application, Use.PLACEHOLDER),
    }
    return f"YK_APP_SUMMARY: {{{', '.join(f'{name}: {value}' for name, value in fields.items())}}}"


def _hear(view: View, fact: Fact) -> None:
    if type(fact) is ApplicationRemoved and fact.application.started_s is not None:
        log.info(summary(fact.application, view.settings.cluster_id, view.now_s))


def _tracked(application: Application, use: Use) -> str:
    by_type = sorted(spent_by(application, use).items())
    entries = (f"{kind}:{name}={amount}" for kind, amounts in by_type for name, amount in sorted(amounts.items()))
    return f"TrackedResource{{{','.join(entries)}}}"


def _plain(text: str) -> str:
    """A tenant chooses its application's id, and must not be able to forge a field of somebody's bill with it."""
    return "".join(each if "!" <= each <= "~" else "_" for each in text).translate(_DELIMITERS)
