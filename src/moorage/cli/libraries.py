"""Importing the scheduler's libraries without the start-up work that it has no use for."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module


def import_libraries() -> None:
    """Call this before importing the service, since a module runs only at its first import."""
    with _variable("OPENBLAS_NUM_THREADS", "1"):  # We multiply no matrices, and its idle threads spin on every core.
        import_module("numpy")
    import_client_libraries()


def import_client_libraries() -> None:
    """Those that it takes to ask a server."""
    with _variable("SSL_CERT_FILE", os.devnull):  # Every TLS connection of ours brings its own authorities.
        import_module("aiohttp")
    with _hidden("rich"):  # Logs have no coloured tracebacks.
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
