"""Where an API server is, and how we prove who we are to it."""

import ssl
from dataclasses import dataclass, field
from tempfile import NamedTemporaryFile
from typing import Protocol

from moorage.model.errors import UserError


@dataclass(frozen=True, slots=True)
class Tls:
    """What a handshake depends on. A connection that was made with other values must not be used again."""

    authority_pem: bytes | None = field(default=None, repr=False)  # None trusts the system's authorities.
    client_pem: bytes = field(default=b"", repr=False)  # A certificate and its key.
    verify: bool = True
    server_name: str | None = None

    def context(self) -> ssl.SSLContext:
        # Not `create_default_context`: from Python 3.13 on it is strict, and refuses many clusters' authorities.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # Like kubectl, trust an intermediate if told to.
        if self.verify:
            self._load_authority(context)
        else:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        if self.client_pem:
            self._load_client(context)
        return context

    def _load_authority(self, context: ssl.SSLContext) -> None:
        if self.authority_pem is None:
            context.load_default_certs()
            return
        try:
            context.load_verify_locations(cadata=self.authority_pem.decode("ascii", "ignore"))
        except (ssl.SSLError, ValueError):
            raise UserError(
                "the cluster's certificate authority is not a PEM certificate; correct certificate-authority(-data)"
            ) from None

    def _load_client(self, context: ssl.SSLContext) -> None:
        with NamedTemporaryFile() as private_file:  # `ssl` takes a key from nowhere but a file.
            private_file.write(self.client_pem)
            private_file.flush()
            try:
                context.load_cert_chain(private_file.name, password="")  # Without one, OpenSSL would prompt.
            except ssl.SSLError:
                raise UserError(
                    "the client certificate and key are not a matching, unencrypted PEM pair; "
                    "correct client-certificate(-data) and client-key(-data)"
                ) from None


@dataclass(frozen=True, slots=True)
class Credentials:
    server: str  # It may end in a path, but not in a slash.
    tls: Tls = field(default_factory=Tls)
    authorization: str = field(default="", repr=False)
    proxy: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if not (self.authorization.isascii() and self.authorization.isprintable()):
            raise UserError("the token has a line break or a character that is not ASCII in it; copy it again")


def bearer(token: str) -> str:
    return f"Bearer {token.strip()}"  # A token file usually ends in a newline.


class CredentialSource(Protocol):
    async def load(self, *, rejected: bool = False) -> Credentials:
        """The credentials as they are now. `rejected` says that the server refused the last ones.

        Raises `UserError` if there are none to be had.
        """
