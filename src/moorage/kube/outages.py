"""What the user hears when lists and watches fail: one line for each cause, however many kinds and tries meet it."""

from collections.abc import Callable
from http import HTTPStatus

import structlog

from moorage.engine.events import Outcome
from moorage.kube.errors import ApiError, UntrustedServerError
from moorage.kube.scope import Scope
from moorage.model.errors import UserError
from moorage.model.kinds import Kind

# A refusal at start-up has to last before it is believed. Credentials may be about to be reloaded, and an API server
# that has only just come up refuses everybody until it has read the roles.
PATIENCE_S = 1
PATIENCE_AFTER_OUTAGE_S = 20

log = structlog.get_logger("shim.client")


class Outages:
    def __init__(self, server: str, clock: Callable[[], float]) -> None:
        self._server = server
        self._clock = clock
        self._started: set[Kind] = set()
        self._failing: set[Kind] = set()
        self._told: set[str] = set()  # The remedies logged since all was last well.
        self._refused_since_s: dict[Kind, float] = {}
        self._patience_s = PATIENCE_S

    def working(self, kind: Kind) -> None:
        self._started.add(kind)
        self._failing.discard(kind)
        if self._told and not self._failing:
            self._told.clear()
            log.info("the API server answers again", server=self._server)

    def failed(self, scope: Scope, error: ApiError) -> None:
        """Raises `UserError` if the scheduler is starting, and waiting would not help."""
        self._failing.add(scope.kind)
        if not _is_refusal(error):
            self._patience_s = PATIENCE_AFTER_OUTAGE_S
            self._refused_since_s.clear()
            self._tell("waiting for the API server", error, "check that it runs, and can be reached at this address")
        elif scope.kind in self._started:
            cause, remedy = _diagnose(scope, error)
            self._tell(f"the API server {cause}", error, remedy)
        elif self._clock() - self._refused_since_s.setdefault(scope.kind, self._clock()) >= self._patience_s:
            cause, remedy = _diagnose(scope, error)
            raise UserError(f"the API server at {self._server} {cause} ({error}); {remedy}")

    def _tell(self, message: str, error: ApiError, remedy: str) -> None:
        if remedy not in self._told:
            self._told.add(remedy)
            log.warning(message, server=self._server, cause=str(error), remedy=remedy)


def _is_refusal(error: ApiError) -> bool:
    return (
        isinstance(error, UntrustedServerError)
        or error.status == HTTPStatus.UNAUTHORIZED
        or error.outcome in (Outcome.REFUSED, Outcome.MISSING)
    )


def _diagnose(scope: Scope, error: ApiError) -> tuple[str, str]:
    """A refusal's cause and remedy."""
    if isinstance(error, UntrustedServerError):
        return "has a certificate that cannot be verified", "correct certificate-authority(-data) or tls-server-name"
    if error.status == HTTPStatus.UNAUTHORIZED:
        return "does not accept our credentials", "renew the token or client certificate, or log in again"
    if error.status == HTTPStatus.FORBIDDEN:
        what = f"{scope.kind.plural} in namespace {scope.namespace}" if scope.namespace else scope.kind.plural
        return f"does not let us read {what}", f"grant the scheduler's account list and watch on {what}"
    return "does not serve the Kubernetes API", "correct the scheme, port and path of the cluster's server"
