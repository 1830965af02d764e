"""What YuniKorn's router does with a request that no route takes."""

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler

_MOVED, _MOVED_WITH_BODY = (
    web.normalize_path_middleware(append_slash=False, remove_slash=True, redirect_class=kind)
    for kind in (web.HTTPMovedPermanently, web.HTTPPermanentRedirect)
)


@web.middleware
async def unrouted(request: web.Request, handler: Handler) -> web.StreamResponse:
    match request.match_info.http_exception:
        case web.HTTPMethodNotAllowed(allowed_methods=methods) if request.method == hdrs.METH_OPTIONS:
            allowed = ", ".join(sorted({*methods, hdrs.METH_OPTIONS} - {hdrs.METH_HEAD}))
            return web.Response(headers={hdrs.ALLOW: allowed})
        case web.HTTPNotFound():
            without_stray_slashes = _MOVED if request.method == hdrs.METH_GET else _MOVED_WITH_BODY
            return await without_stray_slashes(request, _not_found)
        case _:
            return await handler(request)


async def _not_found(_request: web.Request) -> web.Response:
    return web.Response(status=404, text="404 page not found\n")
