"""A batch scheduler for Kubernetes."""

from functools import cache


@cache
def version() -> str:
    from importlib import metadata  # noqa: PLC0415 - It would slow each start by 20 ms.

    return metadata.version("moorage")
