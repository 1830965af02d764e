"""Reading a list, page by page."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Coroutine
from contextlib import aclosing
from functools import partial

from msgspec import Raw

from moorage.kube.client import ApiClient
from moorage.kube.decoding import Page, identify, unwrap
from moorage.kube.errors import ApiError
from moorage.kube.http import Call
from moorage.kube.scope import Scope
from moorage.kube.waiting import backoff_s

PAGE_DEADLINE_S = 60
TRIES_MAX = 3


async def read_page(client: ApiClient, path: str, deadline_s: float = PAGE_DEADLINE_S) -> Page:
    return unwrap(await client.send(Call("GET", path), deadline_s), Page)


async def pages_of(scope: Scope, read: Callable[[str], Coroutine[object, object, Page]]) -> AsyncGenerator[Page, None]:
    """The server makes each page while the caller works on the one before."""
    coming = asyncio.create_task(read(scope.list_path("")))
    try:
        while continue_token := (page := await coming).metadata.continue_token:
            coming = asyncio.create_task(read(scope.list_path(continue_token)))
            yield page
        yield page
    finally:
        coming.cancel()


async def listed(client: ApiClient, scope: Scope) -> AsyncIterator[Raw]:
    """For a command that does not stay to watch. Raises `ApiError`."""
    async with aclosing(pages_of(scope, partial(_read_page_patiently, client))) as pages:
        async for page in pages:
            for item in page.items or ():
                if scope.includes(identify(item)):
                    yield item


async def _read_page_patiently(client: ApiClient, path: str) -> Page:
    failures = 0
    while True:
        try:
            return await read_page(client, path)
        except ApiError as error:
            failures += 1
            if failures == TRIES_MAX or not error.transient:
                raise
            await asyncio.sleep(max(error.retry_after_s, backoff_s(failures)))
