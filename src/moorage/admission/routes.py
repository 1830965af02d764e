"""What the API server calls."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import cast

import structlog
from aiohttp import web

from moorage.admission.callers import Token
from moorage.admission.config_check import check_in_child
from moorage.admission.pods import admit_binding, admit_pod
from moorage.admission.policy import Policy
from moorage.admission.review import ALLOWED, DeniedError, Request, Verdict, read_request, render, uid_in
from moorage.admission.workloads import WORKLOADS, admit_workload
from moorage.config.settings import CONFIG_MAP_NAMES
from moorage.model.config_map import ConfigMap
from moorage.model.kinds import CONFIG_MAP
from moorage.web.pacing.aside import AsideError, run_aside

MUTATE, VALIDATE = "/mutate", "/validate-conf"

REVIEW_MAX_BYTES = 16 * 2**20  # Two copies of the largest object that etcd takes, with room for escapes.
UPLOAD_TIME_MAX_S = 5
NAMESPACE_WAIT_S = 0.5
CHECK_TIME_MAX_S = 25  # The API server waits 30 s at most.
CHECKS_MAX = 8  # One runs, and the others wait.

log = structlog.get_logger("admission.webhook")


def create_app(policy: Policy, token: Token) -> web.Application:
    app = web.Application()
    app.router.add_get("/health", _health)
    app.router.add_post(f"{MUTATE}/{{token}}", partial(_answer, token, partial(_mutate, policy)))
    app.router.add_post(f"{VALIDATE}/{{token}}", partial(_answer, token, _Validation(policy).judge))
    return app


async def _health(_: web.Request) -> web.Response:
    return web.Response(text="OK\r\n")


async def _answer(token: Token, judge: Callable[[Request], Awaitable[Verdict]], http: web.Request) -> web.Response:
    if not token.admits(http.match_info["token"]):
        raise web.HTTPForbidden(text="Only the API server may call this. Try `kubectl create --dry-run=server`.\n")
    if not http.body_exists:
        raise web.HTTPBadRequest(text="The body is empty. Send an AdmissionReview.\n")
    if http.content_type != "application/json":
        raise web.HTTPUnsupportedMediaType(text="Send an AdmissionReview as application/json.\n")
    body, request = bytearray(), None
    try:
        await _receive(http, body)
        request = read_request(body)
        verdict = await judge(request)
    except DeniedError as error:
        verdict = Verdict(denial=str(error))
    except (ValueError, RecursionError) as error:
        verdict = Verdict(denial=f"The AdmissionReview cannot be read: {error}")
    if request and verdict.denial:
        subject = f"{request.kind.kind} {request.namespace}/{request.name}"
        log.info("denied", subject=subject, user=request.user_info.username, cause=verdict.denial)
    return web.Response(body=render(request.uid if request else uid_in(body), verdict), content_type="application/json")


async def _receive(http: web.Request, body: bytearray) -> None:
    """Of a review that is too large, only the start is read, for its UID."""
    try:
        async with asyncio.timeout(UPLOAD_TIME_MAX_S):
            async for chunk in http.content.iter_any():
                body += chunk
                if max(len(body), http.content_length or 0) > REVIEW_MAX_BYTES:
                    raise DeniedError(
                        f"The AdmissionReview is over {REVIEW_MAX_BYTES >> 20} MiB. Send a smaller object."
                    )
    except (TimeoutError, ConnectionError, web.RequestPayloadError):
        raise DeniedError("The AdmissionReview was late, cut short or wrongly encoded. Send it again.") from None


async def _mutate(policy: Policy, request: Request) -> Verdict:
    kind = request.kind.kind
    if request.operation not in ("CREATE", "UPDATE") or kind not in ("Pod", "Binding", *WORKLOADS):
        return ALLOWED
    if kind == "Binding":
        return admit_binding(request)
    if request.namespace not in policy.namespaces:
        await _wait_for_namespace(policy, request.namespace)
    return admit_pod(policy, request) if kind == "Pod" else admit_workload(policy, request)


async def _wait_for_namespace(policy: Policy, name: str) -> None:
    """One `kubectl apply` can bring a namespace's first pod before our watch has brought its annotations."""
    with suppress(TimeoutError):
        async with asyncio.timeout(NAMESPACE_WAIT_S):
            while name not in policy.namespaces:  # noqa: ASYNC110 - Too rare and brief to keep a list of waiters for.
                await asyncio.sleep(0.005)


class _Validation:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._places, self._turn = asyncio.Semaphore(CHECKS_MAX), asyncio.Lock()

    async def judge(self, request: Request) -> Verdict:
        is_config_map = request.kind.kind == CONFIG_MAP.name and request.operation in ("CREATE", "UPDATE")
        if not (is_config_map and request.namespace == self._policy.namespace and request.name in CONFIG_MAP_NAMES):
            return ALLOWED
        before = {name: other for name, other in self._policy.config_maps.items() if name != request.name}
        after = before | {request.name: cast("ConfigMap", CONFIG_MAP.decode(request.object))}
        if request.operation == "UPDATE":
            before[request.name] = cast("ConfigMap", CONFIG_MAP.decode(request.old_object))
        if self._places.locked():
            raise DeniedError(f"{CHECKS_MAX} other changes to the configuration are being checked. Try again.")
        try:
            async with self._places, asyncio.timeout(CHECK_TIME_MAX_S), self._turn:
                return await run_aside(check_in_child, before, after, is_quick=False)
        except (TimeoutError, AsideError) as error:
            # The scheduler reads it too, with more time and memory, and keeps the last good values if it is bad.
            cause = str(error) or f"It took more than {CHECK_TIME_MAX_S:g} s."
            return Verdict(warnings=[f"{request.name} was not checked. {cause} See the scheduler's health check."])
