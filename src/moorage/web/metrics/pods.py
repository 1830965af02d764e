"""What has become of the pods, and what the others are waiting for."""

from moorage.engine.view import (
    APPLYING,
    ASSUMED,
    BACKOFF,
    FORMING,
    NOMINATED,
    WAITING,
    WAITING_FOR_GANG,
    View,
    WaitKind,
    wait_kind,
)
from moorage.web.metrics.exposition import Family, Text
from moorage.web.metrics.totals import Totals
from moorage.web.pacing.steps import parts

_ATTEMPTS = Family(
    "yunikorn_scheduler_container_allocation_attempt_total",
    "counter",
    "Pods that were bound, ended on a node, were failed with their gang, or were rolled back.",
)
_WAITING = Family("moorage_waiting_pods", "gauge", "Pods that are not bound, by what they wait for.")
_GANGS = Family("moorage_waiting_gangs", "gauge", "Gangs that lack members or room, by which it is.")

_BY_PHASE = {
    APPLYING: "admission",
    FORMING: "gang",
    WAITING_FOR_GANG: "gang",
    NOMINATED: "departures",
    ASSUMED: "binding",
    BACKOFF: "retry",
}
_REASONS = (*WaitKind, *_BY_PHASE.values())


def text(view: View, totals: Totals) -> Text:
    attempts = {
        "allocated": totals.pods_allocated,
        "released": totals.pods_released,
        "rejected": totals.pods_rejected,
        "error": totals.rollbacks.total(),
    }
    yield _ATTEMPTS.by("state", attempts)

    pods = dict.fromkeys(_REASONS, 0)
    for infos in parts(view.pods.values()):
        for info in infos:
            if reason := wait_kind(info) if info.phase is WAITING else _BY_PHASE.get(info.phase):
                pods[reason] += 1
        yield None
    yield _WAITING.by("reason", pods)

    gangs = {"members": 0, "room": 0}
    for some in parts(view.gangs):
        for gang in some:
            if gang.is_contending:
                gangs["room"] += 1
            elif gang.at[FORMING] and not gang.is_open:
                gangs["members"] += 1
        yield None
    yield _GANGS.by("reason", gangs)
