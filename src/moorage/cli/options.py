"""The options that several commands have."""

from pathlib import Path
from typing import Annotated

import typer

from moorage.model.errors import UserError

# Where a running scheduler is.
ServerOption = Annotated[
    str | None, typer.Option(metavar="URL", help="The scheduler. By default the local one, then the cluster's Service.")
]
KubeconfigOption = Annotated[
    Path | None, typer.Option(metavar="FILE", readable=False, help="The cluster whose Service is asked.")
]
SchedulerNamespaceOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="Where that Service is. By default $NAMESPACE, then yunikorn.")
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


def scheduler_names(given: list[str] | None) -> list[str]:
    if given and "" in given:
        raise UserError("--scheduler-name is empty; give the schedulerName that your pods use")
    return given or ["yunikorn"]
