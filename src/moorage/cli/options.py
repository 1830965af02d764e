"""The options that several commands have."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from moorage.model.errors import UserError

# Where a running scheduler is.
ServerOption = Annotated[
    str | None, typer.Option(metavar="URL", help="The scheduler. By default the local one, then the cluster's Service.")
]
KubeconfigOption = Annotated[
    Path | None, typer.Option(metavar="FILE", readable=False, help="The cluster whose Service is asked.")
]
SchedulerNamespaceOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="Where the scheduler is. By default $NAMESPACE, then yunikorn.")
]

# For a command that reads a cluster itself.
ClusterOption = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE",
        readable=False,
        help="The cluster. By default $KUBECONFIG, then ~/.kube/config, then the pod's own account.",
    ),
]
OwnNamespaceOption = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="Where the scheduler and its ConfigMaps are. By default $NAMESPACE, then the pod's own, then yunikorn.",
    ),
]
SchedulerNamesOption = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="A schedulerName that Moorage takes. Repeatable; by default yunikorn."),
]

# For the history.
SinceOption = Annotated[
    str, typer.Option(metavar="WHEN", help="Only jobs that had not ended by then: 7d, 2026-01 or 2026-01-31T14:05.")
]
UntilOption = Annotated[str, typer.Option(metavar="WHEN", help="Only jobs that were submitted before then.")]


class WithHistory(TyperCommand):
    """`--history` may be given without a value, which Typer cannot express."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:  # noqa: ANN401 - Typer keeps the type private.
        filled = []
        for word, following in zip(args, [*args[1:], "-"], strict=False):
            filled += [word, ""] if word == "--history" and following.startswith("-") else [word]
        return super().parse_args(ctx, filled)


def scheduler_names(given: list[str] | None) -> list[str]:
    if given and "" in given:
        raise UserError("--scheduler-name is empty; give the schedulerName that your pods use")
    return given or ["yunikorn"]
