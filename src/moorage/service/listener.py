"""The HTTP port."""

import errno
import os
import re
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from ssl import SSLContext
from typing import Self

from aiohttp import web

from moorage.model.errors import UserError

_ADDRESS = re.compile(r"(?P<host>\[.+\]|[\w.-]*):(?P<port>\d{1,5})")
_SHUTDOWN_S = 0.5  # For responses in progress.
_HEADER_MAX = 64 * 2**10  # A token lists its user's groups, and some users have hundreds.


@dataclass(frozen=True, slots=True)
class Address:
    host: str  # Empty for every interface.
    port: int

    @classmethod
    def parse(cls, text: str) -> Self:
        parts = _ADDRESS.fullmatch(text)
        if not parts or int(parts["port"]) > 65535:
            raise UserError(f"--listen {text!r} is not HOST:PORT; give something like 127.0.0.1:9080")
        return cls(parts["host"].strip("[]"), int(parts["port"]))

    def for_peers(self) -> "Address":
        """Where other replicas reach this one. A wildcard names no place, so the pod's own address stands in."""
        if self.host not in ("", "0.0.0.0", "::"):  # noqa: S104
            return self
        return Address(os.environ.get("POD_IP") or socket.gethostname(), self.port)

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@asynccontextmanager
async def listening(app: web.Application, address: Address, tls: SSLContext | None = None) -> AsyncIterator[Address]:
    """Serve `app`, and give the address with the port that was really taken."""
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=_SHUTDOWN_S, max_field_size=_HEADER_MAX)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, address.host or None, address.port, ssl_context=tls).start()
        except (OSError, UnicodeError) as error:
            raise UserError(f"cannot listen on {address}: {_explain(error)}") from None
        yield Address(address.host, runner.addresses[0][1])
    finally:
        await runner.cleanup()


def _explain(error: OSError | UnicodeError) -> str:
    match error:
        case OSError(errno=errno.EADDRINUSE):
            return "the port is in use; stop what is using it, or choose another with --listen"
        case OSError(errno=int(number)) if not isinstance(error, socket.gaierror):
            return f"{os.strerror(number).lower()}; choose another address with --listen"
        case _:
            return "this machine has no such name or address; give --listen one that it has, such as 127.0.0.1"
