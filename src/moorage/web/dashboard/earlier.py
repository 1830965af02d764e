"""Applications that finished under an earlier process, and preemptions from then, as the job history has them."""

from collections import defaultdict
from dataclasses import dataclass, field

from aiohttp import web

from moorage.history.jobs import Amounts, Job, Preemption, add
from moorage.history.jobs import State as JobState
from moorage.history.keeper import EARLIER_S
from moorage.history.query import preemption_row
from moorage.history.tally import PAUSE_MAX_S
from moorage.model.resources import in_devices
from moorage.queues.application import Application, State
from moorage.queues.tree import QueueTree
from moorage.web.access.audience import VIEWER
from moorage.web.dashboard.listing import Document
from moorage.web.history import KEEPER
from moorage.web.pacing.steps import Steps, parts
from moorage.web.responses import VIEW

_Name = tuple[str, str]  # A namespace and an id.


@dataclass(slots=True)
class _Earlier:
    jobs: list[Job] = field(default_factory=list)  # What the rest was made from.
    by_name: dict[_Name, list[Job]] = field(default_factory=dict)
    applications: list[Application] = field(default_factory=list)  # The last to end is the last.


_EARLIER = web.AppKey("earlier", _Earlier)


def install(app: web.Application) -> None:
    app[_EARLIER] = _Earlier()


def finished_applications(request: web.Request) -> Steps[list[Application]]:
    """Those of earlier processes, and then this one's. They are not yet narrowed to what the viewer sees."""
    view, earlier = request.app[VIEW], (yield from _made(request.app))
    since_s: dict[_Name, int] = {}  # From when the engine's own application of this name takes up the story.
    for part in parts([*view.active_applications, *view.completed_applications] if earlier.applications else ()):
        for each in part:
            if (name := (each.namespace, each.id)) in earlier.by_name:
                since_s[name] = min(each.submitted_s, since_s.get(name, each.submitted_s))
        yield

    def is_shown(each: Application) -> bool:
        ended_s = each.state_log[-1][0]
        return view.now_s - EARLIER_S < ended_s <= since_s.get((each.namespace, each.id), ended_s)

    return [*filter(is_shown, earlier.applications), *view.completed_applications]


def preemptions_of(request: web.Request, application: Application) -> Steps[list[Document]]:
    """The latest first."""
    earlier, namespace = (yield from _made(request.app)), application.namespace
    has_ended = application.state in (State.COMPLETED, State.FAILED)
    until_s = application.state_log[-1][0] if has_ended else request.app[VIEW].now_s
    found: list[Preemption] = []
    for job in earlier.by_name.get((namespace, application.id), ()):
        if job.submitted_s <= until_s and (job.ended_s is None or job.ended_s > application.submitted_s):
            found += job.preemptions
    rows = (preemption_row(each, request[VIEWER].namespaces) for each in sorted(found, key=lambda each: -each.at_s))
    return [
        {
            "number": -number,
            "at": row.at,
            "what": "Preempted",
            "message": row.why,
            "pod": {"namespace": namespace, "name": row.pod},
        }
        for number, row in enumerate(rows, 1)
    ]


def _made(app: web.Application) -> Steps[_Earlier]:
    earlier, keeper = app[_EARLIER], app.get(KEEPER)
    if keeper is None or earlier.jobs is keeper.earlier:
        return earlier
    jobs, by_name, applications, tree = keeper.earlier, defaultdict[_Name, list[Job]](list), [], QueueTree()
    for job in sorted(jobs, key=lambda job: job.submitted_s):
        by_name[job.namespace, job.application].append(job)
    for part in parts(by_name.values()):
        applications += [made for namesakes in part for run in _runs(namesakes) if (made := _application(run, tree))]
        yield
    applications.sort(key=lambda each: each.state_log[-1][0])
    earlier.jobs, earlier.by_name, earlier.applications = jobs, dict(by_name), applications
    return earlier


def _runs(jobs: list[Job]) -> list[list[Job]]:
    """An application ends when it has been without pods for a while, and a later one can have its id."""
    runs, ended_s = list[list[Job]](), 0
    for job in jobs:
        if job.ended_s is not None:
            if not runs or job.submitted_s > ended_s + PAUSE_MAX_S:
                runs.append([])
            runs[-1].append(job)
            ended_s = max(ended_s, job.ended_s)
    return runs


def _application(jobs: list[Job], tree: QueueTree) -> Application | None:
    """None for one that never started, which the engine does not remember either."""
    first, last = jobs[0], max(jobs, key=lambda job: job.ended_s or 0)
    started_s = min((job.started_s for job in jobs if job.started_s is not None), default=None)
    if started_s is None and last.state is not JobState.TIMED_OUT:
        return None
    queue, groups = tree.grow(first.queue.split(".")[1:]), tuple(first.user_groups)
    made = Application(first.application, first.namespace, queue, first.user_name, groups, first.id, first.submitted_s)
    made.enter(State.ACCEPTED, first.submitted_s)
    if started_s is not None:
        made.enter(State.RUNNING, started_s)
    made.enter(State.FAILED if last.state is JobState.TIMED_OUT else State.COMPLETED, last.ended_s or 0)
    for job in jobs:  # How far its jobs overlapped is not recorded, so the peak is that of the largest.
        size: Amounts = {}
        for shape in job.shapes:
            add(size, shape.whole_request, shape.running_max)
        made.peak |= {
            name: in_devices(round(1000 * amount)) for name, amount in size.items() if amount > made.peak.get(name, 0)
        }
    return made
