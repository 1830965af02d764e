"""The ways a request can go wrong, as one exception that says what is known of its fate."""

import os
import ssl
from http import HTTPStatus
from typing import Self

import aiohttp
import msgspec
from msgspec import Struct

from moorage.engine.events import Outcome

RETRY_AFTER_MAX_S = 60
_DETAIL_MAX_CHARS = 500
_NEVER_CONNECTED = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.ClientHttpProxyError)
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


def unanswered(error: Exception) -> ApiError:
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        cause = getattr(error.certificate_error, "verify_message", "certificate verify failed")
        return UntrustedServerError(cause, Outcome.DEFERRED)
    return ApiError(_describe(error), Outcome.DEFERRED if isinstance(error, _NEVER_CONNECTED) else Outcome.UNKNOWN)


def _describe(error: Exception) -> str:
    """In our own words, because aiohttp's may quote a proxy's URL with its password."""
    match error:
        case aiohttp.ClientHttpProxyError():
            return f"the proxy answered {error.status}"
        case aiohttp.ClientProxyConnectionError():
            return "no connection to the proxy"
        case aiohttp.ClientConnectorDNSError():
            return f"no address found for {error.host}"
        case aiohttp.ClientConnectorError(os_error=ssl.SSLError()):
            return "the TLS handshake failed"
        case aiohttp.ClientConnectorError(errno=int(number)):
            return os.strerror(number).lower()
        case aiohttp.ClientConnectorError() | aiohttp.ConnectionTimeoutError():
            return "no connection could be made"
        case TimeoutError():
            return "no answer in time"
        case _:
            return "the connection broke"
