"""One connection, one search. This is the only module that needs ldap3."""

import re
import ssl
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import ldap3
from ldap3.core.exceptions import LDAPException, LDAPOperationResult, LDAPStartTLSError
from ldap3.utils.conv import escape_filter_chars

from moorage.service.groups.directory_settings import USER_MARK, DirectorySettings
from moorage.service.groups.resolver import GroupLookupError

# ldap3's parser of names leaves their escapes in, and refuses characters that servers do send.
_LEADING_CN = re.compile(rb"cn=((?:\\.|[^\\,+])*)", re.IGNORECASE)
_ESCAPE = re.compile(rb"\\(?:([0-9a-fA-F]{2})|(.))")

_TLS_ADVICE = "trust its authority with SSL_CERT_FILE, set SSL to true for LDAPS, or StartTLS to false for clear text"


class _Tls(ldap3.Tls):
    """Leaves the check of the host's name to `ssl`. ldap3's own knows no addresses from Python 3.12 on."""

    def __init__(self, settings: DirectorySettings) -> None:
        super().__init__()
        self._host, self._context = settings.host, ssl.create_default_context()
        if settings.trusts_any_certificate:
            self._context.check_hostname, self._context.verify_mode = False, ssl.CERT_NONE

    def wrap_socket(self, connection: Any, do_handshake: bool = False) -> None:  # noqa: ANN401, FBT001, FBT002
        connection.socket = self._context.wrap_socket(connection.socket, server_hostname=self._host)


def search_groups(settings: DirectorySettings, user: str, socket_limit_s: int) -> list[str]:
    """A user whom the directory does not know has no groups in it. Raises `GroupLookupError`."""
    try:
        entries = _search(settings, user, socket_limit_s)
    except (LDAPException, OSError, UnicodeError) as error:
        raise GroupLookupError(f"LDAP at {settings.host}:{settings.port} failed: {_cause(error)}") from None
    return [_group_name(value) for value in _values(entries, settings.group_attribute)]


def _search(settings: DirectorySettings, user: str, socket_limit_s: int) -> list[Any]:
    server = ldap3.Server(
        settings.host,
        settings.port,
        use_ssl=settings.uses_ldaps,
        tls=_Tls(settings) if settings.uses_ldaps or settings.starts_tls else None,
        get_info="NO_INFO",
        connect_timeout=socket_limit_s,
    )
    connection = ldap3.Connection(
        server,
        settings.bind_user,
        settings.bind_password.encode(),  # type: ignore[arg-type]  # As text it would be normalised.
        auto_referrals=False,  # Following one would take the password to another server.
        raise_exceptions=True,
        receive_timeout=socket_limit_s,
    )
    try:
        if settings.starts_tls:
            _start_tls(connection)
        connection.bind()
        search_filter = settings.filter.replace(USER_MARK, escape_filter_chars(user))
        connection.search(settings.base, search_filter, dereference_aliases="NEVER", attributes=settings.attributes)
        return list(connection.response or ())
    finally:
        with suppress(LDAPException, OSError):
            connection.unbind()


def _start_tls(connection: ldap3.Connection) -> None:
    connection.open(read_server_info=False)
    cause = "the server did not agree"
    try:
        if connection.start_tls(read_server_info=False):
            return
    except LDAPException as error:
        cause = error.description if isinstance(error, LDAPOperationResult) else str(error)
    raise LDAPStartTLSError(f"StartTLS did not succeed, so the password was not sent ({cause}); {_TLS_ADVICE}")


def _values(entries: list[Any], attribute: str) -> Iterator[bytes]:
    for entry in entries:
        yield from entry.get("raw_attributes", {}).get(attribute) or ()  # A referral has no attributes.


def _group_name(value: bytes) -> str:
    """The leading CN of a distinguished name. Any other value is a group's name as it stands."""
    if leading := _LEADING_CN.match(value):
        value = _ESCAPE.sub(lambda escape: escape[2] or bytes.fromhex(escape[1].decode()), leading[1])
    return value.decode(errors="replace")


def _cause(error: Exception) -> str:
    if isinstance(error, LDAPOperationResult):
        advice = "check BindUser and BindPassword" if error.type == "bindResponse" else "check BaseDN and Filter"
        return f"{error.description}; {advice}"
    return str(error)
