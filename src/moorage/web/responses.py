"""JSON answers in YuniKorn's manner."""

from collections.abc import Callable
from http import HTTPStatus

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler

from moorage.engine.view import View
from moorage.web.units import encode

VIEW = web.AppKey("view", View)
Clock = Callable[[], float]
CLOCK = web.AppKey[Clock]("clock")
STARTED_S = web.AppKey("start", float)

# An answer depends on who asked, so no cache on the way may keep it.
HEADERS = {"Content-Type": "application/json; charset=UTF-8", "Cache-Control": "no-store"}


class RequestError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status, self.message = status, message

    @property
    def body(self) -> dict[str, object]:
        return {"status_code": self.status, "message": self.message, "description": self.message}


def answer(body: object, status: int = 200) -> web.Response:
    return web.Response(body=encode(body) + b"\n", status=status, headers=HEADERS)


def readiness(unseen: list[str]) -> web.Response:
    if unseen:
        return web.Response(status=503, text=f"waiting for the API server to list or watch: {', '.join(unseen)}\n")
    return web.Response(text="ok\n")


@web.middleware
async def errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except RequestError as error:
        response = answer(error.body, error.status)
        if error.status == HTTPStatus.UNAUTHORIZED:
            response.headers[hdrs.WWW_AUTHENTICATE] = "Bearer"
        return response
