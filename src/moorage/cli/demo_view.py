"""The demo, drawn in the terminal."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from moorage.engine.view import View
from moorage.model.resources import CPU, PODS, format_amount
from moorage.queues.queue import Queue
from moorage.simulator.demo_cluster import GPU

_BAR_WIDTH = 12
_PLAIN_FRAME_S = 30  # In a pipe or a log, frames follow one another instead of moving.


@contextmanager
def terminal_view(console: Console, view: View) -> Iterator[Callable[[int], None]]:
    """Gives a function to call after each simulated second."""

    def print_frame(elapsed_s: int) -> None:
        if elapsed_s % _PLAIN_FRAME_S == 0:
            console.print(_frame(view, elapsed_s), "")

    if not console.is_terminal:
        yield print_frame
        return
    with Live(console=console, refresh_per_second=10) as live:
        yield lambda elapsed_s: live.update(_frame(view, elapsed_s))


def _frame(view: View, elapsed_s: int) -> Group:
    heading = Text.assemble(
        ("Moorage demo", "bold"),
        f"  {elapsed_s // 60}:{elapsed_s % 60:02} on {view.node_count} simulated nodes,",
        f" {len(view.active_applications)} applications active, {len(view.completed_applications)} completed",
    )
    table = Table("queue", "cpu", "gpu", "running", "waiting", box=None, header_style="dim", pad_edge=False)
    queues = sorted(view.root_queue.walk(), key=lambda queue: queue.path)
    for queue in queues:
        bars = (_bar(view, queue, resource) for resource in (CPU, GPU))
        waiting = Text(str(queue.pending.pods), "yellow" if queue.pending else "dim")
        table.add_row(queue.path, *bars, str(queue.in_use.get(PODS, 0)), waiting)
    reasons = [reason for queue in queues if (reason := _why_waiting(view, queue))]
    return Group(heading, table, *reasons)


def _bar(view: View, queue: Queue, resource: str) -> Text:
    used = queue.in_use.get(resource, 0)
    filled = round(_BAR_WIDTH * used / view.capacity[resource])
    colour = "cyan" if resource == CPU else "magenta"
    amount = format_amount(resource, used)
    return Text.assemble(("█" * filled, colour), ("·" * (_BAR_WIDTH - filled), "dim"), f" {amount:>3}")


def _why_waiting(view: View, queue: Queue) -> Text | None:
    for application in queue.applications:
        for uid in application.pods:
            if refusal := view.pods[uid].refusal:
                return Text.assemble((f"{application.id} waits: ", "yellow"), (refusal.message, "dim"))
    return None
