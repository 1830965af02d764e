"""The demo as a process: simulated time moves on between the dashboard's requests."""

import asyncio
import logging
import socket
from contextlib import AsyncExitStack
from itertools import count
from pathlib import Path

from msgspec.structs import replace
from rich.console import Console

from moorage.cli.demo_view import terminal_view
from moorage.history.keeper import Keeper
from moorage.model.ended_pod import EndedPod
from moorage.model.meta import Object
from moorage.model.pod import Pod
from moorage.service.listener import Address, listening
from moorage.service.logs import Logs
from moorage.simulator.demo import Demo
from moorage.web import history
from moorage.web.access.gate import GATE
from moorage.web.app import create_app
from moorage.web.samples import SAMPLES

USUAL_ADDRESS = Address("127.0.0.1", 9080)
UNATTENDED_S = 300  # In a pipe or a script there may be nobody to press Ctrl-C.
HEAD_START_S = 600  # So that the charts and lists have a past from the first look.


async def run(seed: int, seconds: int | None, speed: int, address: Address | None, history_file: Path) -> None:
    demo, console, logs = Demo(seed), Console(highlight=False), Logs()
    logs.install()
    logs.set_levels({"": logging.WARNING})
    if seconds is None and address is None and not console.is_terminal:
        seconds = UNATTENDED_S
    app = create_app(demo.view, lambda: demo.world.timeline.now_s)
    app[GATE].is_open = True
    keeper = Keeper(demo.view, lambda: demo.world.timeline.now_s, str(history_file))
    keeper.look_up = _as_succeeded
    keeper.recorder.repeat_all()  # The engine has heard of the nodes already.
    history.attach(app, keeper)

    def tick() -> None:
        demo.world.run(1)
        app[SAMPLES].catch_up()

    async with AsyncExitStack() as stack:
        taken = await stack.enter_async_context(listening(app, address or _free_address()))
        shown = Address(taken.host or USUAL_ADDRESS.host, taken.port)
        console.print(f"The dashboard is at http://{shown}/\n", markup=False, soft_wrap=True)
        for _ in range(HEAD_START_S):
            tick()
        keeper.start()
        stack.push_async_callback(keeper.stop)
        show = stack.enter_context(terminal_view(console, demo.view))
        for elapsed_s in range(1, seconds + 1) if seconds else count(1):
            tick()
            show(elapsed_s)
            await asyncio.sleep(1 / speed)


async def _as_succeeded(pod: Object) -> EndedPod | None:
    """No pod of the demo fails, and each is removed as it ends."""
    return EndedPod(replace(pod, finished=True), 0) if isinstance(pod, Pod) else None


def _free_address() -> Address:
    try:
        socket.create_server((USUAL_ADDRESS.host, USUAL_ADDRESS.port)).close()
    except OSError:
        return Address(USUAL_ADDRESS.host, 0)
    return USUAL_ADDRESS
