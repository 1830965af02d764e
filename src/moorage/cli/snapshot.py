"""`moorage snapshot`."""

from pathlib import Path
from typing import Annotated

import typer

from moorage.cli.options import ClusterOption, OwnNamespaceOption, SchedulerNamesOption, scheduler_names
from moorage.cli.output import mention, warn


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
    kubeconfig: ClusterOption = None,
    namespace: OwnNamespaceOption = None,
    scheduler_name: SchedulerNamesOption = None,
) -> None:
    """Save what the scheduler sees of a cluster, without its secrets, for `moorage simulate`."""
    import asyncio
    import sys
    import time

    from moorage.cli.snapshot_source import read_cluster
    from moorage.kube.discovery import find_credentials, find_namespace
    from moorage.manifests.snapshot import encode_snapshot, write_snapshot

    names = set(scheduler_names(scheduler_name))
    taken_s = time.time()
    reading = asyncio.run(read_cluster(find_credentials(kubeconfig), find_namespace(namespace), names))
    content = encode_snapshot(reading.items, taken_s, names, reading.unreadable)
    for warning in reading.warnings:
        warn(warning)
    if file == Path("-"):
        sys.stdout.buffer.write(content)
        return
    write_snapshot(file, content)
    mention(f"Wrote {reading.contents} to {file}.")
