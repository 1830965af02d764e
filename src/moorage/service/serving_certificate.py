"""The certificate of the scheduler's HTTP port, which may be renewed on disk while it runs."""

import asyncio
import hashlib
import re
import ssl
from pathlib import Path
from typing import NoReturn

import structlog

from moorage.model.errors import UserError

RELOAD_EVERY_S = 10

_FIRST_CERTIFICATE = re.compile(f"{ssl.PEM_HEADER}.+?{ssl.PEM_FOOTER}", re.DOTALL)

log = structlog.get_logger("shim.scheduler")


class ServingCertificate:
    def __init__(self, chain: Path, key: Path) -> None:
        """Raises `UserError`."""
        self.context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self.fingerprint = b""  # Replicas share the certificate, so a standby recognises its leader by this.
        self._chain, self._key = chain, key
        self.reload()

    def reload(self) -> None:
        try:
            first = _FIRST_CERTIFICATE.search(self._chain.read_text(errors="replace"))
            fingerprint = hashlib.sha256(ssl.PEM_cert_to_DER_cert(first[0] if first else "")).digest()
            if fingerprint != self.fingerprint:
                # A load that fails halfway spoils the context, so it is tried on a spare one first.
                for context in (ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), self.context):
                    context.load_cert_chain(self._chain, self._key, password="")
                self.fingerprint = fingerprint
        except (ssl.SSLError, ValueError):
            raise UserError(
                f"{self._chain} and {self._key} are not a PEM certificate and its unencrypted key; "
                "correct --tls-cert-file and --tls-private-key-file"
            ) from None
        except OSError as error:
            raise UserError(f"cannot read {error.filename or self._key}: {error.strerror}") from None

    async def keep_fresh(self) -> NoReturn:
        problem = ""
        while True:
            await asyncio.sleep(RELOAD_EVERY_S)
            try:
                self.reload()
                problem = ""
            except UserError as error:
                if problem != (problem := str(error)):
                    log.warning("cannot reload the certificate, so the old one stays in use", cause=problem)
