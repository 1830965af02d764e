"""Applications: active, finished and rejected."""

from collections.abc import Iterable, Iterator
from functools import partial

from moorage.config.queues.schema import DEFAULT_PARTITION
from moorage.engine.facts import Rejection
from moorage.engine.view import View, Viewer
from moorage.model.resources import Tally
from moorage.queues.application import Application, PlaceholderCount, State, Use
from moorage.queues.priorities import NO_PRIORITY
from moorage.web.chargeback import spent_by
from moorage.web.pacing.steps import Steps, in_turn, lazily, parts
from moorage.web.public_ids import PublicIds
from moorage.web.rest import pods
from moorage.web.rest.fields import Document, unless_empty
from moorage.web.units import nanoseconds, wire_amounts

_USES = {"resourceUsage": Use.WORK, "preemptedResource": Use.PREEMPTED, "placeholderResource": Use.PLACEHOLDER}


def applications(view: View, ids: PublicIds, shown: Iterable[Application]) -> Iterator[object]:
    return in_turn(shown, partial(application, view, ids))


def completed(view: View, viewer: Viewer) -> Iterator[object]:
    return applications(view, PublicIds(viewer), list(viewer.only(view.completed_applications)))


def rejected(view: View, viewer: Viewer) -> Iterator[object]:
    return map(_rejection, list(viewer.only(view.rejections)))


def application(view: View, ids: PublicIds, shown: Application) -> Steps[Document]:
    asking, allocated, reservations, used = [], [], [], Tally()
    for part in parts(shown.pods):
        for info in ids.viewer.pods_of(filter(None, map(view.pods.get, part))):
            if pods.is_allocated(info):
                allocated.append(info)
                if not info.membership.is_placeholder:
                    used.add(info.request)
            elif info.is_asking:
                asking.append(info)
                if view.has_reservation(info):
                    reservations.append(info.pod.uid)
        yield
    return _always(ids.of(shown), shown.queue.path, shown.started_s) | unless_empty(
        applicationState=shown.state,
        user=shown.user,
        groups=shown.groups,
        usedResource=wire_amounts(used.named()),
        maxUsedResource=wire_amounts(shown.peak),
        pendingResource=wire_amounts(shown.pending.named()),
        submissionTime=nanoseconds(shown.submitted_s),
        finishedTime=shown.state in (State.COMPLETED, State.FAILED) and nanoseconds(shown.state_log[-1][0]),
        requests=lazily(asking, partial(pods.request, view, ids)),
        allocations=lazily(allocated, partial(pods.allocation, view, ids)),
        placeholderData=[_placeholders(each) for each in shown.placeholders],
        stateLog=[_transition(*each) for each in shown.state_log],
        hasReserved=bool(reservations),
        reservations=reservations,
        maxRequestPriority=shown.priorities.highest,
        resourceHistory=shown.spent
        and unless_empty(**{name: spent_by(shown.spent, use) for name, use in _USES.items()}),
    )


def _rejection(shown: Rejection) -> Document:
    return _always(shown.id, "", None) | unless_empty(
        applicationState=State.REJECTED,
        user=shown.user,
        groups=shown.groups or (shown.user,),
        submissionTime=nanoseconds(shown.submitted_s),
        finishedTime=nanoseconds(shown.rejected_s),
        rejectedMessage=shown.why,
        stateLog=[_transition(shown.rejected_s, State.REJECTED)],
        maxRequestPriority=NO_PRIORITY,
    )


def _always(public_id: str, path: str, started_s: float | None) -> Document:
    return {
        "applicationID": public_id,
        "partition": DEFAULT_PARTITION,
        "queueName": path,
        "startTime": int((started_s or 0) * 1000),
        "resourceHistory": {},
    }


def _transition(at_s: float, state: State) -> Document:
    return {"time": nanoseconds(at_s), "applicationState": state}


def _placeholders(shown: PlaceholderCount) -> Document:
    return unless_empty(
        taskGroupName=shown.task_group,
        count=shown.seen,
        minResource=wire_amounts(shown.request.named()),
        replaced=shown.replaced,
        timedout=shown.timed_out,
    )
