"""`moorage demo`"""

import contextlib
from typing import Annotated

import typer


def demo(
    minutes: Annotated[int, typer.Option(min=1, max=1440, help="How much simulated time to show.")] = 5,
    speed: Annotated[int, typer.Option(min=1, help="Simulated seconds in each real one.")] = 10,
    seed: Annotated[int, typer.Option(help="Picks the workload. Equal seeds give equal runs.")] = 1,
) -> None:
    """Watch queues fill and drain on a simulated cluster. Needs no Kubernetes."""
    from moorage.cli.demo_view import show
    from moorage.simulator.demo import Demo

    with contextlib.suppress(KeyboardInterrupt):
        show(Demo(seed), 60 * minutes, speed)
