"""`moorage demo`"""

import contextlib
from pathlib import Path
from typing import Annotated

import typer

from moorage.cli.output import safe_output
from moorage.model.errors import UserError


@safe_output()
def demo(
    minutes: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=1440,
            help="How much simulated time to show.",
            show_default="until Ctrl-C; in a pipe without --listen, 5",
        ),
    ] = None,
    speed: Annotated[int, typer.Option(min=1, help="Simulated seconds in each real one.")] = 5,
    seed: Annotated[int, typer.Option(help="Picks the workload. Equal seeds give equal runs.")] = 1,
    listen: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="For the dashboard.", show_default="127.0.0.1:9080, or a free port"),
    ] = None,
    history: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Keep the job history in this new file, to replay it later.")
    ] = None,
) -> None:
    """Watch a simulated cluster, in the dashboard and in the terminal. Needs no Kubernetes."""
    import asyncio
    from tempfile import TemporaryDirectory

    from moorage.cli.demo_run import run
    from moorage.service.listener import Address

    address = Address.parse(listen) if listen else None
    if history and history.exists():
        raise UserError(f"{history} exists, and the demo's made-up jobs must not get into it; name a new file")
    with contextlib.suppress(KeyboardInterrupt), TemporaryDirectory(prefix="moorage-") as folder:
        asyncio.run(run(seed, minutes and 60 * minutes, speed, address, history or Path(folder, "history.db")))
