"""The options that say where a running scheduler is."""

from pathlib import Path
from typing import Annotated

import typer

ServerOption = Annotated[
    str | None, typer.Option(metavar="URL", help="The scheduler. By default the local one, then the cluster's Service.")
]
KubeconfigOption = Annotated[
    Path | None, typer.Option(metavar="FILE", readable=False, help="The cluster whose Service is asked.")
]
SchedulerNamespaceOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="Where that Service is. By default $NAMESPACE, then yunikorn.")
]
