"""The rule that every request passes."""

import re
import secrets
from http import HTTPStatus

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler

from moorage.engine.view import ADMINISTRATOR, View, Viewer
from moorage.kube import tickets
from moorage.kube.reviews import Ticket, Token
from moorage.web.access import origins
from moorage.web.access.audience import VIEWER, Audience, audience_of
from moorage.web.access.verdicts import Verdicts
from moorage.web.responses import RequestError

RELAYED = "X-Moorage-Relayed"  # Set by a standby: the leader's key for a local caller, and otherwise any other text.

_LOOPBACK = ("127.0.0.1", "::1")  # Not all of 127/8: a service mesh passes other pods' requests on from 127.0.0.6.
_LOCAL_HOST = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?", re.IGNORECASE)
_PASSED_ON = (RELAYED, hdrs.FORWARDED, hdrs.X_FORWARDED_FOR, hdrs.X_FORWARDED_HOST, "X-Real-IP")
_CREDENTIAL = re.compile(r"[!-~]+")

_HOW_TO_GET_IN = "Send a Kubernetes bearer token, or connect through kubectl port-forward."
_NOT_FOR_TENANTS = "This is only for those who may list pods in every namespace."


class Gate:
    def __init__(self, view: View) -> None:
        self.verdicts: Verdicts | None = None  # Set once there is an API server to ask.
        self.is_open = False  # For a simulated cluster, which has nothing to hide.
        self.relay_key = secrets.token_urlsafe()  # Standbys read the leader's from the Lease.
        self._view = view

    @web.middleware
    async def admit(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        audience = audience_of(request.match_info.handler)
        # A CORS preflight carries no credentials, and matches no route.
        is_preflight = request.method == hdrs.METH_OPTIONS and request.match_info.http_exception is not None
        if audience is not Audience.ANYONE and not is_preflight:
            viewer = request[VIEWER] = await self.viewer_of(request)
            is_routed = request.match_info.http_exception is None
            if audience is Audience.ADMINISTRATORS and is_routed and not viewer.is_administrator:
                raise RequestError(HTTPStatus.FORBIDDEN, _NOT_FOR_TENANTS)
        return await handler(request)

    async def viewer_of(self, request: web.Request) -> Viewer:
        """Raises `RequestError`. A stream asks again as it goes on, since rights can be taken away."""
        if self.is_open:
            return ADMINISTRATOR
        # A credential counts even on loopback, where an authenticating proxy may be a sidecar.
        if (credential := _credential_in(request)) is not None:
            if self.verdicts is None:
                raise RequestError(HTTPStatus.SERVICE_UNAVAILABLE, "The scheduler is starting. Try again shortly.")
            return await self.verdicts.viewer_of(credential, request.remote or "")
        if is_local(request) or self._is_vouched_for(request) or self._view.settings.http_anonymous:
            return ADMINISTRATOR
        raise RequestError(HTTPStatus.UNAUTHORIZED, f"The request has no credentials. {_HOW_TO_GET_IN}")

    async def knows(self, request: web.Request) -> bool:
        """Whether the caller is authenticated. For an open route that tells strangers less."""
        try:
            await self.viewer_of(request)
        except RequestError:
            return False
        return True

    def _is_vouched_for(self, request: web.Request) -> bool:
        offered = request.headers.get(RELAYED, "")
        return offered.isascii() and secrets.compare_digest(offered, self.relay_key)


GATE = web.AppKey("gate", Gate)


def is_local(request: web.Request) -> bool:
    """As `kubectl port-forward` sends it. Checking the Host stops a website whose name resolves to loopback."""
    return (
        request.remote in _LOOPBACK
        and _LOCAL_HOST.fullmatch(request.headers.get(hdrs.HOST, "")) is not None
        and not any(name in request.headers for name in _PASSED_ON)
        and not origins.is_foreign(request)
    )


def _credential_in(request: web.Request) -> Token | Ticket | None:
    scheme, _, token = request.headers.get(hdrs.AUTHORIZATION, "").partition(" ")
    credential: Token | Ticket
    if tickets.HEADER in request.headers:
        credential = Ticket(request.headers[tickets.HEADER])
    elif scheme.lower() == "bearer":
        credential = Token(token.strip())
    else:
        return None
    if not _CREDENTIAL.fullmatch(credential.text):
        raise RequestError(HTTPStatus.UNAUTHORIZED, f"The token is empty or malformed. {_HOW_TO_GET_IN}")
    return credential
