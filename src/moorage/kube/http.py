"""What all requests to an API server have in common, whichever way they go."""

import socket
from typing import Literal

from msgspec import Struct

from moorage.kube.credentials import Credentials

CONNECT_DEADLINE_S = 5
_SERVERS_SHARE_MS = 970  # The server's share of each second of a deadline. The rest lets its answer arrive in time.
_KEEP_ALIVE = {"TCP_KEEPIDLE": 15, "TCP_KEEPINTVL": 5, "TCP_KEEPCNT": 3}  # A peer that vanished is missed in 30 s.


class Call(Struct, frozen=True, gc=False):
    # aiohttp sends a PUT or DELETE again if its connection breaks, and the second answer would hide the first's fate.
    # So a PUT must carry a resourceVersion, and its caller must take a conflict to mean "read it again".
    method: Literal["GET", "POST", "PUT", "PATCH", "DELETE"]
    path: str  # With its query, already escaped.
    body: bytes | None = None
    content_type: str = "application/json"
    headers: tuple[tuple[str, str], ...] = ()  # Further ones, which `send_small` does not carry.


def with_timeout(path: str, time_s: float) -> str:
    """Has the API server drop the request within this time of its arrival, even if we can no longer hang up on it."""
    return f"{path}?timeout={int(time_s * _SERVERS_SHARE_MS) or 1}ms"  # It takes zero for its default, a minute.


def headers_for(credentials: Credentials) -> dict[str, str]:
    headers = {"User-Agent": "moorage", "Accept": "application/json"}
    return headers | {"Authorization": credentials.authorization} if credentials.authorization else headers


def keep_alive(connection: socket.socket) -> socket.socket:
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for option, value in _KEEP_ALIVE.items():
        if hasattr(socket, option):
            connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), value)
    return connection
