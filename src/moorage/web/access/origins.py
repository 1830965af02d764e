"""Which websites may read the answers from a visitor's browser."""

from aiohttp import hdrs, web

from moorage.web.responses import VIEW

_ALLOWED_HEADERS = "X-Requested-With,Content-Type,Accept,Origin,Authorization"


def is_allowed(request: web.Request) -> bool:
    return request.headers.get(hdrs.ORIGIN, "").lower() in request.app[VIEW].settings.http_allowed_origins


def is_foreign(request: web.Request) -> bool:
    """The request comes from a page that is neither the dashboard nor allowed."""
    origin = request.headers.get(hdrs.ORIGIN)
    return origin not in (None, f"{request.scheme}://{request.host}") and not is_allowed(request)


async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
    if is_allowed(request):
        response.headers[hdrs.ACCESS_CONTROL_ALLOW_ORIGIN] = request.headers[hdrs.ORIGIN]
        response.headers[hdrs.ACCESS_CONTROL_ALLOW_METHODS] = response.headers.get(hdrs.ALLOW, "GET, OPTIONS")
        response.headers[hdrs.ACCESS_CONTROL_ALLOW_HEADERS] = _ALLOWED_HEADERS
        response.headers.add(hdrs.VARY, hdrs.ORIGIN)
