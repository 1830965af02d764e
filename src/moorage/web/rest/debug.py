"""The routes for a bug report: all of the state, and what the process is doing."""

import asyncio
import logging
import sys
import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from traceback import walk_stack
from types import FrameType

from aiohttp import web

from moorage.config.queues import rendering
from moorage.config.queues.schema import DEFAULT_PARTITION
from moorage.engine.view import ADMINISTRATOR
from moorage.model.words import counted
from moorage.web import events, samples
from moorage.web.config import other_keys
from moorage.web.pacing.steps import Steps
from moorage.web.pacing.streaming import in_steps
from moorage.web.public_ids import public_ids
from moorage.web.responses import CLOCK, STARTED_S, VIEW, RequestError
from moorage.web.rest import applications, nodes, partition, queues
from moorage.web.rest.fields import unless_empty
from moorage.web.units import nanoseconds

_LEVEL_NAMES = {logging.DEBUG: "debug", logging.INFO: "info", logging.WARNING: "warn", logging.ERROR: "error"}

routes = web.RouteTableDef()


@routes.get("/debug/fullstatedump")
@in_steps
def _state(request: web.Request) -> Steps[object]:
    app, view = request.app, request.app[VIEW]
    config, levels = view.queue_config, {"": logging.INFO} | view.settings.log_levels
    ids = yield from public_ids(view, ADMINISTRATOR)
    active = applications.applications(view, ids, ids.owners.values())
    ended = applications.completed(view, ADMINISTRATOR), applications.rejected(view, ADMINISTRATOR)
    return unless_empty(
        timestamp=nanoseconds(app[CLOCK]()),
        logLevel=_LEVEL_NAMES.get(min(levels.values()), "fatal"),
        clusterInfo=[partition.cluster(view, app[STARTED_S])],
        partitions=[(yield from partition.partition(view, app[STARTED_S]))],
        config=config and rendering.as_json(config, other_keys(view)),
        placementRules=[{"partition": DEFAULT_PARTITION, "rules": partition.placement_rules(view)}],
        queues=[(yield from queues.queue_tree(view, ADMINISTRATOR))],
        applications=chain(active, *ended),
        nodes=[{"partitionName": DEFAULT_PARTITION, "nodesInfo": (yield from nodes.nodes(view, ids))}],
        appHistory=samples.application_history(app),
        containerHistory=samples.container_history(app),
        eventStreams=events.open_streams(app),
        rmDiagnostics={"ready": view.ready, "unseen": view.unseen_kinds, "pods": len(view.pods)},
    )


@routes.get("/debug/stack")
async def _stacks(_request: web.Request) -> web.Response:
    """Only places in the code. Variables, and the reprs of tasks, could hold credentials."""
    names = {thread.ident: thread.name for thread in threading.enumerate()}
    threads = [
        f"thread {names.get(ident, ident)}:\n{_places(reversed([each for each, _ in walk_stack(frame)]))}"
        for ident, frame in sys._current_frames().items()  # noqa: SLF001 - It is documented, and has no other name.
    ]
    alike = Counter(_places(_awaiting(task)) for task in asyncio.all_tasks())
    tasks = [f"{counted(count, 'task')}:\n{places}" for places, count in sorted(alike.items())]
    return web.Response(text="\n".join([*threads, *tasks]))


@routes.get("/debug/pprof{below:(/.*)?}")
async def _no_profiles(_request: web.Request) -> web.Response:
    raise RequestError(501, "Moorage is written in Python and has no Go profiles. See /debug/stack, or use py-spy.")


@routes.get("/ws/v1/{name:fullstatedump|stack}")
async def _moved(request: web.Request) -> web.Response:
    raise web.HTTPMovedPermanently(f"/debug/{request.match_info['name']}")


def _awaiting(task: asyncio.Task[object]) -> Iterator[FrameType]:
    """`Task.get_stack` gives only the outermost frame of a task that is suspended."""
    awaited: object = task.get_coro()
    while frame := getattr(awaited, "cr_frame", None):
        yield frame
        awaited = getattr(awaited, "cr_await", None)


def _places(frames: Iterable[FrameType]) -> str:
    return "".join(f"  {each.f_code.co_filename}:{each.f_lineno} in {each.f_code.co_qualname}\n" for each in frames)
