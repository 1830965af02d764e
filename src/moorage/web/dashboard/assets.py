"""The page and its files."""

import hashlib
from fnmatch import fnmatch
from functools import cache
from pathlib import Path
from typing import NamedTuple

from aiohttp import web

from moorage.web.access.audience import for_anyone

_FOLDER = Path(__file__).parent / "static"
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",  # With no Trusted Types policy, the browser refuses `innerHTML` and the like.
    "trusted-types 'none'",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",  # After an upgrade, old modules must not meet new routes.
}

routes = web.RouteTableDef()


class _File(NamedTuple):
    body: bytes
    content_type: str
    etag: str


@routes.get("/")
@routes.get("/static/{name:.+}")
@for_anyone
async def _file(request: web.Request) -> web.Response:
    file = _files().get(request.match_info.get("name", "index.html"))
    if file is None:
        raise web.HTTPNotFound
    headers = _HEADERS | {"ETag": file.etag}
    if request.headers.get("If-None-Match") == file.etag:
        return web.Response(status=304, headers=headers)
    return web.Response(body=file.body, content_type=file.content_type, charset="utf-8", headers=headers)


@cache
def _files() -> dict[str, _File]:
    """A request picks from this table, and so never names a path on disk."""
    paths = {path.relative_to(_FOLDER).as_posix(): path for path in _FOLDER.rglob("*") if path.suffix in _TYPES}
    bodies = {name: path.read_bytes() for name, path in paths.items()}
    # Left to itself, a browser finds the modules one level of imports at a time, with a round trip for each.
    hints = "".join(f'<link rel="modulepreload" href="static/{name}">' for name in paths if fnmatch(name, "*/*.js"))
    bodies["index.html"] = bodies["index.html"].replace(b"</head>", f"{hints}</head>".encode())
    return {
        name: _File(body, _TYPES[paths[name].suffix], f'"{hashlib.sha256(body).hexdigest()}"')
        for name, body in bodies.items()
    }
