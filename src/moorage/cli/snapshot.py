"""`moorage snapshot`."""

from pathlib import Path
from typing import Annotated

import typer

from moorage.cli.output import printable
from moorage.model.errors import UserError


def snapshot(
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE",
            readable=False,
            allow_dash=True,
            help="Where to write it: compressed if the name ends in .gz, or - for standard output.",
        ),
    ],
    kubeconfig: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            readable=False,
            help="The cluster to read. By default $KUBECONFIG, then ~/.kube/config, then the pod's own account.",
        ),
    ] = None,
    namespace: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Where the scheduler's ConfigMaps are. By default $NAMESPACE, then the pod's own, then yunikorn.",
        ),
    ] = None,
    scheduler_name: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="The schedulerName that Moorage takes. Repeatable; by default yunikorn."),
    ] = None,
) -> None:
    """Save what the scheduler sees of a cluster, without its secrets, for `moorage simulate`."""
    import asyncio
    import sys
    import time

    from moorage.cli.snapshot_source import read_cluster
    from moorage.kube.discovery import find_credentials, find_namespace
    from moorage.manifests.snapshot import encode_snapshot, write_snapshot

    names = set(scheduler_name or ["yunikorn"])
    if "" in names:
        raise UserError("--scheduler-name is empty; give the schedulerName that your pods use")
    taken_s = time.time()
    reading = asyncio.run(read_cluster(find_credentials(kubeconfig), find_namespace(namespace)))
    content = encode_snapshot(reading.items, taken_s, names, reading.unreadable)
    for warning in reading.warnings:
        typer.echo(printable(f"moorage: {warning}"), err=True)
    if file == Path("-"):
        sys.stdout.buffer.write(content)
        return
    write_snapshot(file, content)
    typer.echo(printable(f"Wrote {reading.contents} to {file}."), err=True)
