"""Reading a kind once, for a command that does not stay to watch."""

import asyncio
from collections.abc import AsyncIterator

from msgspec import Raw

from moorage.kube.client import ApiClient, Call
from moorage.kube.decoding import Page, identify, unwrap
from moorage.kube.errors import ApiError
from moorage.kube.scope import Scope
from moorage.kube.waiting import backoff_s

PAGE_DEADLINE_S = 60
TRIES_MAX = 3


async def listed(client: ApiClient, scope: Scope) -> AsyncIterator[Raw]:
    """Raises `ApiError`."""
    continue_token = ""
    while True:
        page = await _page(client, scope.list_path(continue_token))
        for item in page.items or ():
            if scope.includes(identify(item)):
                yield item
        if not (continue_token := page.metadata.continue_token):
            return


async def _page(client: ApiClient, path: str) -> Page:
    failures = 0
    while True:
        try:
            return unwrap(await client.send(Call("GET", path), PAGE_DEADLINE_S), Page)
        except ApiError as error:
            failures += 1
            if failures == TRIES_MAX or not error.transient:
                raise
            await asyncio.sleep(max(error.retry_after_s, backoff_s(failures)))
