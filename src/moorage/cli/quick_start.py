"""Sparing `moorage run` what libraries do at their start and a scheduler never needs. No pod is placed meanwhile."""

import os
import sys
from argparse import ArgumentError, ArgumentParser
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from inspect import signature
from pathlib import Path
from typing import Any, get_args

_FLAG_BY_TYPE: dict[object, dict[str, Any]] = {
    bool: {"action": "store_true"},
    str: {},
    str | None: {},
    Path | None: {"type": Path},
    list[str] | None: {"action": "append"},
}


def plain_flags(command: Callable[..., object], words: Sequence[str]) -> dict[str, Any] | None:
    """The arguments for a Typer command, or None if the words ask for help or have a mistake, which is left to Typer.

    To convert even a string, Typer loads Pydantic.
    """
    parser = ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    for name, parameter in signature(command).parameters.items():
        how = _FLAG_BY_TYPE[get_args(parameter.annotation)[0]]
        parser.add_argument(f"--{name.replace('_', '-')}", default=parameter.default, **how)
    try:
        known, unknown = parser.parse_known_args(words)
    except ArgumentError:
        return None
    return None if unknown else vars(known)


def import_libraries() -> None:
    """Only the first import of each counts, so this must come before any of the service's."""
    with _variable("OPENBLAS_NUM_THREADS", "1"):  # Or a thread for each core spins, waiting for matrices.
        import_module("numpy")
    with _variable("SSL_CERT_FILE", os.devnull):  # Or it parses every public authority. We bring our own contexts.
        import_module("aiohttp")
    with _hidden("rich"):  # Or it prepares coloured tracebacks.
        import_module("structlog")


@contextmanager
def _variable(name: str, value: str) -> Iterator[None]:
    before = os.environ.get(name)
    os.environ[name] = value
    try:
        yield
    finally:
        if before is None:
            del os.environ[name]
        else:
            os.environ[name] = before


@contextmanager
def _hidden(module: str) -> Iterator[None]:
    sys.modules.setdefault(module, None)  # type: ignore[arg-type]  # An import of it then fails.
    try:
        yield
    finally:
        if sys.modules[module] is None:
            del sys.modules[module]
