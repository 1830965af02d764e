"""The scheduler's parts inside the test's own process, where their time limits can be short."""

import asyncio
import threading
from contextlib import AsyncExitStack

from moorage.kube.client import ApiClient
from moorage.kube.follower import Follower, Timing
from moorage.kube.kubeconfig import Kubeconfig
from moorage.kube.outages import Outages
from moorage.kube.scope import Scope
from moorage.kube.writer import Limits, Writer
from moorage.service.clock import start_clock
from tests.cluster.waiting import eventually


class Background:
    """An event loop on a thread of its own. A task that has failed by the end fails the test."""

    def __enter__(self):
        self.loop = asyncio.new_event_loop()
        self.resources = AsyncExitStack()
        self._tasks = []
        self._thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        failures = self.run(self._stop())
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
        self.loop.close()
        assert not failures

    def run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop).result()

    def start(self, coroutine):
        self.loop.call_soon_threadsafe(lambda: self._tasks.append(self.loop.create_task(coroutine)))

    async def _stop(self):
        for task in self._tasks:
            task.cancel()
        results = await asyncio.gather(*self._tasks, return_exceptions=True)
        await self.resources.aclose()
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})
        return [result for result in results if isinstance(result, Exception)]


class Connection:
    """A client, a writer and any followers, with a list in the engine's place."""

    def __init__(self, background, kubeconfig, *, reload_s=60, **limits):
        self.events = []
        self._background = background
        connecting = ApiClient.connect(Kubeconfig([kubeconfig]))
        self._client = background.run(background.resources.enter_async_context(connecting))
        self._writer = Writer(self._client, Limits(**limits), deliver=self.events.append, on_room=lambda: None)
        background.start(self._client.keep_credentials_fresh(reload_s))
        background.start(self._writer.run())

    def follow(self, what, **timing):
        scope, clock = what if isinstance(what, Scope) else Scope(what), start_clock()
        outages = Outages(self._client.server, clock)
        follower = Follower(
            self._client, scope, deliver=self.events.append, clock=clock, outages=outages, timing=Timing(**timing)
        )
        self._background.start(follower.run())

    def submit(self, command):
        self._background.loop.call_soon_threadsafe(self._writer.submit, command)

    def ask(self, request):
        self.submit(request)
        return eventually(lambda: [each for each in self.events if getattr(each, "request", None) is request])[0]

    def story(self):
        """The events so far, each as a few words, such as "Listed a b" or "WatchLost"."""
        return [" ".join([type(each).__name__, *_names_in(each)]) for each in self.events]

    def hears(self, *story):
        eventually(lambda: len(self.events) >= len(story))
        assert self.story() == list(story)


def _names_in(event):
    subjects = getattr(event, "objects", [getattr(event, "subject", None)])
    return [subject.name for subject in subjects if subject]
