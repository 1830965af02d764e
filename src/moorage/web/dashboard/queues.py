"""The queue tree, as rows in tree order."""

from collections import defaultdict

from aiohttp import web

from moorage.model.resources import Tally
from moorage.queues.queue import Queue
from moorage.web.dashboard.listing import PREFIX, Document, Listing, by_use, in_chunks
from moorage.web.responses import ENGINE, answer

routes = web.RouteTableDef()


@routes.get(f"{PREFIX}/queues")
async def _queues(request: web.Request) -> web.Response:
    engine = request.app[ENGINE]
    pending, active = defaultdict[Queue, Tally](Tally), defaultdict[Queue, int](int)
    async for chunk in in_chunks(list(engine.applications.active.values())):
        for application in chunk:
            for queue in application.queue.lineage:
                active[queue] += 1
                if application.pending:
                    pending[queue].add(application.pending.total())

    def row(queue: Queue) -> Document:
        return _row(queue) | {"pending": pending[queue].named(), "applications": active[queue]}

    listing = Listing[Queue](
        lambda queue: queue.path,
        by_use(request)
        | {
            "name": lambda queue: queue.path.split("."),
            "applications": active.__getitem__,
            "waiting": lambda queue: pending[queue].pods,
        },
        "name",
        row,
    )
    return answer(await listing.page(request, engine.tree.root.walk()))


def _row(queue: Queue) -> Document:
    ceiling: dict[str, int] = {}
    for each in queue.lineage:
        ceiling |= {name: min(amount, ceiling.get(name, amount)) for name, amount in each.maximum.items()}
    return {
        "path": queue.path,
        "leaf": queue.is_leaf,
        "dynamic": queue.is_dynamic,
        "draining": queue.is_draining,
        "used": queue.in_use,
        "guaranteed": queue.spec.guaranteed,
        "maximum": ceiling,  # The tightest of its own and its ancestors'.
        "running": queue.running,
        "maxApplications": queue.max_applications,
    }
