"""Keeping the Secret, our certificate, the webhook configurations and the admission policy in step, among replicas.

Each write names the version that it replaces. Whoever loses a race starts again, and adopts what the winner wrote.
"""

import asyncio
import ssl
from base64 import b64decode, b64encode
from datetime import UTC, datetime
from http import HTTPStatus
from typing import Literal, NoReturn

import msgspec
import structlog
from yarl import URL

from moorage.admission import callers, certificates, guard, tls
from moorage.admission.callers import Token
from moorage.admission.certificates import Authority
from moorage.admission.policy import TRUST, Policy
from moorage.admission.webhooks import API_VERSION, MUTATING, NAMES, Endpoint, Json, webhooks
from moorage.engine.events import Outcome
from moorage.kube.client import ApiClient
from moorage.kube.errors import ApiError
from moorage.kube.http import Call
from moorage.kube.waiting import Wakeup, backoff_s, jittered
from moorage.model.errors import UserError

SECRET = "admission-controller-secrets"  # noqa: S105 - Its name.
CHECK_EVERY_S = 30
REFUSALS_MAX = 5  # At start-up. They take about a second, in which a role that was just granted takes effect.
_DEADLINE_S = 10

log = structlog.get_logger("admission.client")


class Registration:
    def __init__(
        self, client: ApiClient, context: ssl.SSLContext, token: Token, policy: Policy, url: URL | None
    ) -> None:
        self._client, self._context, self._token, self._policy, self._url = client, context, token, policy, url
        self._unguarded = ""  # Why the admission policy is not registered, as last logged.
        self._served: tuple[bytes, tuple[str, ...]] | None = None  # The signer and the hosts of our certificate.
        self._due = Wakeup()

    def check(self) -> None:
        self._due.set()

    def refresh(self) -> None:
        """Check everything now, and take a new certificate."""
        self._served = None
        self.check()

    async def run(self) -> NoReturn:
        """Raises `UserError` if it cannot succeed a first time, and waiting would not help."""
        has_worked, failures, refusals, told = False, 0, 0, ""
        while True:
            try:
                await self._reconcile()
            except ApiError as error:
                failures += 1
                is_race = error.outcome is Outcome.CONFLICT
                is_refusal = not (is_race or error.transient)
                refusals = refusals + 1 if is_refusal else 0
                problem = f"cannot register the webhook ({error}); {self._remedy(error)}"
                if not has_worked and refusals >= REFUSALS_MAX:
                    raise UserError(problem) from None
                if not is_race and problem != told and (has_worked or not is_refusal):
                    log.warning(told := problem)
                await asyncio.sleep(max(error.retry_after_s, backoff_s(failures)))
            else:
                if told or not has_worked:
                    log.info("the webhook is registered")
                has_worked, failures, told = True, 0, ""
                await self._due.wait(jittered(CHECK_EVERY_S))

    async def _reconcile(self) -> None:
        # Read before the Secret. If another replica renews it meanwhile, our write of the older bundle then conflicts.
        found = {kind: await self._find(kind, name) for kind, name in NAMES.items()}
        endpoint, now = self._endpoint(found[MUTATING]), datetime.now(UTC)
        authorities = await self._read_secret(endpoint.namespace, now)
        signer = certificates.choose_signer(authorities, _bundle_in(found[MUTATING]))
        if self._served != (signer.pem, endpoint.hosts):
            tls.present(self._context, certificates.issue(signer, endpoint.hosts, now))
            self._served = signer.pem, endpoint.hosts
            log.info("serving a new certificate", hosts=endpoint.hosts, until=signer.expiry)
        for kind, wanted in webhooks(endpoint, b"".join(each.pem for each in authorities), self._token.text).items():
            await self._register(kind, NAMES[kind], found[kind], {"webhooks": wanted})
        await self._register_guard()

    def _endpoint(self, registered: Json | None) -> Endpoint:
        service = self._policy.settings.webhook_service
        if registered and self._policy.revision.doubt_about("webhook_service"):
            for webhook in registered.get("webhooks", ()):
                service = webhook["clientConfig"].get("service", {}).get("name", service)
        return Endpoint(self._policy.namespace, service, self._url)

    async def _register_guard(self) -> None:
        """The webhook is of use without it, so a refusal is only reported."""
        try:
            found = await self._find(guard.POLICY, guard.NAME)
            # The registered one holds the last good values, which another replica may still be keeping up.
            if not (found and self._policy.revision.doubt_about("bypasses_auth", *TRUST)):
                await self._register(guard.POLICY, guard.NAME, found, {"spec": guard.policy_spec(self._policy)})
            found = await self._find(guard.BINDING, guard.NAME)
            await self._register(guard.BINDING, guard.NAME, found, {"spec": guard.BINDING_SPEC})
        except ApiError as error:
            if error.transient or error.outcome is Outcome.CONFLICT:
                raise
            if str(error) != self._unguarded:
                self._unguarded = str(error)
                problem = "cannot register the admission policy, so user.info can be forged while no replica answers"
                log.warning(problem, cause=self._unguarded, remedy=_guard_remedy(error))
        else:
            self._unguarded = ""

    async def _find(self, kind: str, name: str) -> Json | None:
        try:
            return await self._send("GET", f"{_collection(kind)}/{name}")
        except ApiError as error:
            if error.outcome is Outcome.MISSING:
                return None
            raise

    async def _read_secret(self, namespace: str, now: datetime) -> list[Authority]:
        path = f"/api/v1/namespaces/{namespace}/secrets/{SECRET}"
        secret = await self._send("GET", path)
        data = secret.get("data") or {}
        stored = {key: b64decode(text or "") for key, text in data.items()}
        authorities, changes = await asyncio.to_thread(certificates.renew, stored, now)
        if changes := changes | callers.renewal(stored):
            written = {key: b64encode(pem).decode() for key, pem in changes.items()}
            await self._send("PUT", path, secret | {"data": data | written})
            log.info("renewed the Secret", keys=sorted(changes))
        self._token.text = (stored | changes)[callers.KEY].decode()
        return authorities

    async def _register(self, kind: str, name: str, found: Json | None, content: Json) -> None:
        metadata: Json = found["metadata"] if found else {"name": name}
        metadata = metadata | {"labels": metadata.get("labels", {}) | {"app": "yunikorn"}}
        manifest = {"apiVersion": API_VERSION, "kind": kind, "metadata": metadata} | content
        if found is None:
            await self._send("POST", _collection(kind), manifest)
            log.info("created", kind=kind, name=name)
        elif found | manifest != found:
            stored = await self._send("PUT", f"{_collection(kind)}/{name}", manifest)
            # Some platforms add selectors of their own to every write, which then changes nothing.
            if stored["metadata"]["resourceVersion"] != metadata["resourceVersion"]:
                log.info("updated", kind=kind, name=name)

    async def _send(self, method: Literal["GET", "POST", "PUT"], path: str, body: Json | None = None) -> Json:
        call = Call(method, path, None if body is None else msgspec.json.encode(body))
        try:
            return msgspec.json.decode(await self._client.send(call, _DEADLINE_S), type=Json)
        except msgspec.DecodeError:
            raise ApiError("the answer is not an object in JSON") from None

    def _remedy(self, error: ApiError) -> str:
        if error.outcome is Outcome.MISSING and SECRET in str(error):
            return f"run `kubectl --namespace {self._policy.namespace} create secret generic {SECRET}`"
        if error.status == HTTPStatus.FORBIDDEN:
            return f"grant get and update on the Secret {SECRET}, and get, create and update on webhook configurations"
        return "it will be tried again" if error.transient else "correct what the API server objects to"


def _guard_remedy(error: ApiError) -> str:
    if error.outcome is Outcome.MISSING:
        return "upgrade to Kubernetes 1.30 or later"
    if error.status == HTTPStatus.FORBIDDEN:
        return "upgrade the chart, or grant get, create and update on validatingadmissionpolicies and their bindings"
    return "correct what the API server objects to"


def _collection(kind: str) -> str:
    plural = "validatingadmissionpolicies" if kind == guard.POLICY else f"{kind.lower()}s"
    return f"/apis/{API_VERSION}/{plural}"


def _bundle_in(configuration: Json | None) -> bytes:
    registered = (configuration or {}).get("webhooks") or ()
    return b"".join(b64decode(webhook["clientConfig"].get("caBundle", "")) for webhook in registered)
