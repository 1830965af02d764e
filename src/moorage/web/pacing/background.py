"""Work that goes on for as long as the routes are served."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import suppress

from aiohttp import web


def run_beside(app: web.Application, work: Callable[[], Coroutine[object, object, None]]) -> None:
    async def lifetime(_app: web.Application) -> AsyncIterator[None]:
        task = asyncio.create_task(work())
        yield
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task

    app.cleanup_ctx.append(lifetime)
