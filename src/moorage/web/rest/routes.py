"""The routes under `/ws/v1` that show the cluster's state."""

from urllib.parse import unquote

from aiohttp import web

from moorage.config.queues.schema import DEFAULT_PARTITION, QUEUE_NAME
from moorage.engine.view import View
from moorage.queues.queue import Queue
from moorage.web.access.audience import VIEWER, for_tenants
from moorage.web.pacing.steps import Steps, chosen
from moorage.web.pacing.streaming import in_steps
from moorage.web.public_ids import names_only, public_ids
from moorage.web.responses import STARTED_S, VIEW, RequestError, answer
from moorage.web.rest import applications, nodes, partition, queues, usage

_ACTIVE_STATUSES = ("new", "accepted", "running", "completing", "failing", "resuming")
_KINDS = {kind.word: kind for kind in (usage.USERS, usage.GROUPS)}

# The router's own pattern for a name leaves braces out.
_PARTITION = "/ws/v1/partition/{partition:[^/]+}"
_QUEUE = _PARTITION + "/queue/{queue:[^/]+}"
_APPLICATION = "/application/{id:[^/]+}"
_IN_STATE = "/applications/{state:[^/]+}"

routes = web.RouteTableDef()


@routes.get("/ws/v1/clusters")
@for_tenants
async def _clusters(request: web.Request) -> web.Response:
    return answer([partition.cluster(request.app[VIEW], request.app[STARTED_S])])


@routes.get("/ws/v1/partitions")
@for_tenants
@in_steps
def _partitions(request: web.Request) -> Steps[object]:
    return [(yield from partition.partition(request.app[VIEW], request.app[STARTED_S]))]


@routes.get(_PARTITION + "/placementrules")
async def _placement_rules(request: web.Request) -> web.Response:
    return answer(partition.placement_rules(_view(request)))


@routes.get(_PARTITION + "/queues")
@for_tenants
@in_steps
def _queue_tree(request: web.Request) -> Steps[object]:
    return queues.queue_tree(_view(request), request[VIEWER])


@routes.get(_QUEUE)
@for_tenants
@in_steps
def _one_queue(request: web.Request) -> Steps[object]:
    return queues.queue(_view(request), request[VIEWER], _queue(request), subtree="subtree" in request.query)


@routes.get(_QUEUE + "/applications")
@routes.get(_QUEUE + _IN_STATE)
@for_tenants
@in_steps
def _applications_of_queue(request: web.Request) -> Steps[object]:
    queue = _queue(request)
    if request.match_info.get("state", "active").lower() != "active":
        raise RequestError(400, "Only following application states are allowed: active")
    return _active(request, queue)


@routes.get(_PARTITION + _IN_STATE)
@for_tenants
@in_steps
def _applications(request: web.Request) -> Steps[object]:
    view = _view(request)
    match request.match_info["state"].lower():
        case "active":
            return (yield from _active(request, None))
        case "completed":
            return applications.completed(view, request[VIEWER])
        case "rejected":
            return applications.rejected(view, request[VIEWER])
        case _:
            raise RequestError(400, "Only following application states are allowed: active, rejected, completed")


@routes.get(_PARTITION + _APPLICATION)
@routes.get(_QUEUE + _APPLICATION)
@for_tenants
@in_steps
def _application(request: web.Request) -> Steps[object]:
    view, queue = _view(request), _queue(request) if "queue" in request.match_info else None
    ids = yield from public_ids(view, request[VIEWER])
    found = ids.owners.get(request.match_info["id"])
    if found is None or queue not in (None, found.queue):
        raise RequestError(404, "Application not found")
    return (yield from applications.application(view, ids, found))


@routes.get(_PARTITION + "/nodes")
@for_tenants
@in_steps
def _nodes(request: web.Request) -> Steps[object]:
    view = _view(request)
    return (yield from nodes.nodes(view, (yield from names_only(view, request[VIEWER]))))


@routes.get(_PARTITION + "/node/{node:[^/]+}")
@for_tenants
@in_steps
def _node(request: web.Request) -> Steps[object]:
    view = _view(request)
    if (found := view.find_node(request.match_info["node"])) is None:
        raise RequestError(404, "Node not found")
    return (yield from nodes.node(view, (yield from names_only(view, request[VIEWER])), found))


@routes.get("/ws/v1/scheduler/node-utilizations")
@for_tenants
@in_steps
def _utilizations(request: web.Request) -> Steps[object]:
    return [(yield from nodes.utilizations(request.app[VIEW]))]


@routes.get(_PARTITION + "/usage/{kind:user|group}s")
@for_tenants
@in_steps
def _payers(request: web.Request) -> Steps[object]:
    """Like YuniKorn's, the usage routes take any partition."""
    kind = _KINDS[request.match_info["kind"]]
    return (yield from usage.payers(request.app[VIEW], request[VIEWER], kind)).documents()


@routes.get(_PARTITION + "/usage/{kind:user|group}/{name:[^/]+}")
@for_tenants
@in_steps
def _payer(request: web.Request) -> Steps[object]:
    kind, name = _KINDS[request.match_info["kind"]], _name(request, "name")
    payers = yield from usage.payers(request.app[VIEW], request[VIEWER], kind)
    if name in payers.applications:  # Whatever is listed can be fetched, however it is spelled.
        return (yield from payers.document(name))
    if kind.valid_name.fullmatch(name):
        raise RequestError(404, f"{kind.word.capitalize()} not found")
    raise RequestError(400, f"Invalid {kind.word} name")


def _active(request: web.Request, queue: Queue | None) -> Steps[object]:
    view, status = _view(request), request.query.get("status", "").lower()
    if status and status not in _ACTIVE_STATUSES:
        raise RequestError(400, f"Only following active statuses are allowed: {','.join(_ACTIVE_STATUSES)}")
    ids = yield from public_ids(view, request[VIEWER])
    shown = yield from chosen(
        ids.owners.values(), lambda each: queue in (None, each.queue) and status in ("", each.state.lower())
    )
    return applications.applications(view, ids, shown)


def _view(request: web.Request) -> View:
    if request.match_info["partition"] != DEFAULT_PARTITION:
        raise RequestError(404, "Partition not found")
    return request.app[VIEW]


def _queue(request: web.Request) -> Queue:
    view, path = _view(request), _name(request, "queue")
    if not all(QUEUE_NAME.fullmatch(name) for name in path.split(".")):
        raise RequestError(400, "invalid queue name: each part must be 1 to 64 of a-z A-Z 0-9 _ : # / @ -")
    if (queue := view.find_queue(path)) is None:
        raise RequestError(404, "Queue not found")
    return queue


def _name(request: web.Request, key: str) -> str:
    """YuniKorn decodes these a second time, so its clients send a slash as %252F."""
    return unquote(request.match_info[key])
