"""The ways a request can go wrong, as one exception that says what is known of its fate."""

import os
import socket
import ssl
from http import HTTPStatus
from typing import Self

import aiohttp
import msgspec
from msgspec import Struct

from moorage.engine.events import Outcome

RETRY_AFTER_MAX_S = 60
_DETAIL_MAX_CHARS = 500
_OUTCOMES: dict[int, Outcome] = {
    HTTPStatus.UNAUTHORIZED: Outcome.DEFERRED,
    HTTPStatus.NOT_FOUND: Outcome.MISSING,
    HTTPStatus.CONFLICT: Outcome.CONFLICT,
    HTTPStatus.TOO_MANY_REQUESTS: Outcome.DEFERRED,
}


class _Details(Struct, rename="camel"):
    retry_after_seconds: int = 0


class _Status(Struct):
    code: int = HTTPStatus.INTERNAL_SERVER_ERROR
    message: str = ""
    details: _Details | None = None


class ApiError(Exception):
    def __init__(
        self, detail: str, outcome: Outcome = Outcome.UNKNOWN, status: int = 0, retry_after_s: float = 0
    ) -> None:
        super().__init__(detail)
        self.outcome = outcome
        self.status = status  # Zero if there was no answer.
        self.retry_after_s = min(retry_after_s, RETRY_AFTER_MAX_S)

    @property
    def transient(self) -> bool:
        """Whether the trouble is with the server or the way there, and not with this request."""
        return self.outcome in (Outcome.DEFERRED, Outcome.UNKNOWN)

    @classmethod
    def answered(cls, body: bytes, status: int | None = None, retry_after: str = "") -> Self:
        """From a response, or without `status` from the error that ends a watch."""
        try:
            said = msgspec.json.decode(body, type=_Status)
        except ValueError:  # Proxies and load balancers answer in text or HTML.
            said = _Status(message=body[:_DETAIL_MAX_CHARS].decode(errors="replace"))
        status = status or said.code
        outcome = _OUTCOMES.get(status, Outcome.REFUSED if status < 500 else Outcome.UNKNOWN)
        in_body_s = said.details.retry_after_seconds if said.details else 0
        detail = " ".join(f"{status} {said.message[:_DETAIL_MAX_CHARS]}".split())
        return cls(detail, outcome, status, float(retry_after) if retry_after.isdecimal() else in_body_s)


class UntrustedServerError(ApiError):
    """The server's certificate could not be verified."""


class TimedOutError(ApiError):
    pass


def unanswered(error: Exception) -> ApiError:
    """In our own words, because aiohttp's may quote a proxy's URL with its password."""
    match error:
        case aiohttp.ClientHttpProxyError():
            return ApiError(f"the proxy answered {error.status}", Outcome.DEFERRED)
        case aiohttp.ClientProxyConnectionError():
            return ApiError("no connection to the proxy", Outcome.DEFERRED)
        case aiohttp.ClientConnectorCertificateError():
            return unconnected(error.certificate_error, error.host)
        case aiohttp.ClientConnectorError():
            return unconnected(error.os_error, error.host)
        case aiohttp.ConnectionTimeoutError():
            return unconnected(error, "")
        case TimeoutError():
            return TimedOutError("no answer in time")
        case _:
            return ApiError("the connection broke")


def unconnected(cause: Exception, host: str) -> ApiError:
    match cause:
        case ssl.SSLCertVerificationError():
            return UntrustedServerError(getattr(cause, "verify_message", "certificate verify failed"), Outcome.DEFERRED)
        case ssl.SSLError():
            detail = "the TLS handshake failed"
        case socket.gaierror():
            detail = f"no address found for {host}"
        case OSError(errno=int(number)):
            detail = os.strerror(number).lower()
        case _:
            detail = "no connection could be made"
    return ApiError(detail, Outcome.DEFERRED)
