"""`moorage hold`, `release`, `boost`, `move`, `pause`, `resume` and `reserve`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from moorage.cli.options import ClusterOption, SchedulerNamespaceOption
from moorage.cli.tables import full_path
from moorage.model.errors import UserError

if TYPE_CHECKING:
    from moorage.cli.ordering import Ordering

_Application = Annotated[
    str, typer.Argument(metavar="APP", help="Its id, as `moorage apps` shows it, or NAMESPACE/ID.")
]
_Queue = Annotated[str, typer.Argument(metavar="QUEUE", help="Its path.")]
_Namespace = Annotated[
    str, typer.Option("--namespace", "-n", metavar="NAME", help="The application's namespace. By default, any.")
]
_Reason = Annotated[str, typer.Option(metavar="TEXT", help="Shown to everyone whom the order affects.")]
_Cancel = Annotated[bool, typer.Option("--cancel", help="Undo the order.")]
_DryRun = Annotated[bool, typer.Option("--dry-run", help="Check the order and your right to give it. Store nothing.")]


def hold(
    application: _Application,
    *,
    namespace: _Namespace = "",
    reason: _Reason = "",
    dry_run: _DryRun = False,
    kubeconfig: ClusterOption = None,
    scheduler_namespace: SchedulerNamespaceOption = None,
) -> None:
    """Keep an application's waiting pods from starting. It keeps its place in line."""
    ordering = _ordering(kubeconfig, scheduler_namespace, reason, is_dry_run=dry_run)
    ordering.run(ordering.hold(application, namespace))


def release(
    application: _Application,
    *,
    namespace: _Namespace = "",
    dry_run: _DryRun = False,
    kubeconfig: ClusterOption = None,
    scheduler_namespace: SchedulerNamespaceOption = None,
) -> None:
    """Undo a hold."""
    ordering = _ordering(kubeconfig, scheduler_namespace, is_dry_run=dry_run)
    ordering.run(ordering.release(application, namespace))


def boost(
    application: _Application,
    *,
    namespace: _Namespace = "",
    reason: _Reason = "",
    cancel: _Cancel = False,
    dry_run: _DryRun = False,
    kubeconfig: ClusterOption = None,
    scheduler_namespace: SchedulerNamespaceOption = None,
) -> None:
    """Let an application go next. Its limits still apply, and nothing is preempted for it."""
    ordering = _ordering(kubeconfig, scheduler_namespace, reason, is_dry_run=dry_run)
    ordering.run(ordering.cancel("boost", application, namespace) if cancel else ordering.boost(application, namespace))


def move(  # noqa: PLR0913 - Each is an option.
    application: _Application,
    queue: Annotated[str, typer.Argument(metavar="[QUEUE]", help="The path of a leaf queue.")] = "",
    *,
    namespace: _Namespace = "",
    reason: _Reason = "",
    cancel: _Cancel = False,
    dry_run: _DryRun = False,
    kubeconfig: ClusterOption = None,
    scheduler_namespace: SchedulerNamespaceOption = None,
) -> None:
    """Put a waiting application in another queue, under that queue's limits."""
    if bool(queue) == cancel:
        raise UserError("give either the new queue or --cancel")
    ordering = _ordering(kubeconfig, scheduler_namespace, reason, is_dry_run=dry_run)
    if cancel:
        ordering.run(ordering.cancel("move", application, namespace))
    else:
        ordering.run(ordering.move(application, namespace, full_path(queue)))


def pause(
    queue: _Queue,
    *,
    reason: _Reason = "",
    dry_run: _DryRun = False,
    kubeconfig: ClusterOption = None,
    scheduler_namespace: SchedulerNamespaceOption = None,
) -> None:
    """Start nothing more in a queue, or below it. Running pods go on."""
    ordering = _ordering(kubeconfig, scheduler_namespace, reason, is_dry_run=dry_run)
    ordering.run(ordering.pause(full_path(queue)))


def resume(
    queue: _Queue,
    *,
    dry_run: _DryRun = False,
    kubeconfig: ClusterOption = None,
    scheduler_namespace: SchedulerNamespaceOption = None,
) -> None:
    """Undo a pause."""
    ordering = _ordering(kubeconfig, scheduler_namespace, is_dry_run=dry_run)
    ordering.run(ordering.resume(full_path(queue)))


def reserve(  # noqa: PLR0913 - Each is an option.
    name: Annotated[str, typer.Argument(metavar="NAME", help="Waiting pods are told this name.")],
    *,
    nodes: Annotated[str, typer.Option(metavar="SELECTOR", help="A label selector, such as rack=r1.")] = "",
    begin: Annotated[
        str,
        typer.Option("--from", metavar="WHEN", help="now, 2h from now, or a date such as 2026-01-31T14:05, in UTC."),
    ] = "now",
    until: Annotated[str, typer.Option(metavar="WHEN", help="Likewise.")] = "",
    for_queue: Annotated[str, typer.Option(metavar="QUEUE", help="The queue that may use the nodes.")] = "",
    reason: _Reason = "",
    cancel: _Cancel = False,
    dry_run: _DryRun = False,
    kubeconfig: ClusterOption = None,
    scheduler_namespace: SchedulerNamespaceOption = None,
) -> None:
    """Reserve nodes for a stretch of time. Before it, they take only pods that are sure to have ended."""
    if cancel == bool(nodes or until) or bool(nodes) != bool(until):
        raise UserError("give either --nodes and --until, or --cancel")
    ordering = _ordering(kubeconfig, scheduler_namespace, reason, is_dry_run=dry_run)
    if cancel:
        ordering.run(ordering.cancel_reservation(name))
    else:
        ordering.run(ordering.reserve(name, nodes, begin, until, for_queue and full_path(for_queue)))


def _ordering(kubeconfig: Path | None, namespace: str | None, reason: str = "", *, is_dry_run: bool) -> "Ordering":
    from moorage.cli.ordering import Ordering

    return Ordering(kubeconfig, namespace, reason, is_dry_run=is_dry_run)
