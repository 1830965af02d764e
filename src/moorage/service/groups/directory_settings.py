"""How to reach the LDAP server. Each setting is a file, as a mounted Secret has it."""

import os
from dataclasses import dataclass, field
from ipaddress import ip_address
from pathlib import Path

from moorage.config.syntax import BadValueError, boolean, is_integer, trimmed
from moorage.service.groups.resolver import GroupLookupError

FOLDER = "/run/secrets/ldap"
FOLDER_VARIABLE = "MOORAGE_LDAP_SETTINGS"
USER_MARK = "%s"

_REQUIRED = ("Host", "Port", "BaseDN", "Filter", "GroupAttr", "ReturnAttr", "BindUser", "BindPassword")
_SWITCHES = ("SSL", "StartTLS", "Insecure")


@dataclass(frozen=True, slots=True)
class DirectorySettings:
    host: str
    port: int
    base: str
    filter: str
    group_attribute: str
    attributes: tuple[str, ...]  # Those to ask for. The groups' is always among them.
    bind_user: str
    bind_password: str = field(repr=False)
    uses_ldaps: bool
    starts_tls: bool
    trusts_any_certificate: bool


def read_settings() -> DirectorySettings:
    """Raises a `GroupLookupError` that lists every fault."""
    folder = Path(os.environ.get(FOLDER_VARIABLE) or FOLDER)
    texts = {name: _text(folder / name) for name in _REQUIRED + _SWITCHES}
    if faults := _faults(texts):
        raise GroupLookupError(f"the LDAP settings in {folder} are not usable: {'; '.join(faults)}")
    attributes = (texts["GroupAttr"], *map(str.strip, texts["ReturnAttr"].split(",")))
    uses_ldaps = boolean(texts["SSL"] or "false")
    # The password must not cross a network in clear text, unless the administrator says that it may.
    starts_tls = boolean(texts["StartTLS"]) if texts["StartTLS"] else not _is_loopback(texts["Host"])
    return DirectorySettings(
        host=texts["Host"],
        port=int(texts["Port"]),
        base=texts["BaseDN"],
        filter=texts["Filter"] if texts["Filter"].startswith("(") else f"({texts['Filter']})",
        group_attribute=texts["GroupAttr"],
        attributes=tuple(dict.fromkeys(filter(None, attributes))),
        bind_user=texts["BindUser"],
        bind_password=texts["BindPassword"],
        uses_ldaps=uses_ldaps,
        starts_tls=starts_tls and not uses_ldaps,
        trusts_any_certificate=boolean(texts["Insecure"] or "false"),
    )


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _text(path: Path) -> str:
    try:
        return trimmed(path.read_text(encoding="utf-8"))
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise GroupLookupError(f"the LDAP setting {path} cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise GroupLookupError(f"the LDAP setting {path} is not UTF-8 text") from None


def _faults(texts: dict[str, str]) -> list[str]:
    faults = []
    if missing := [name for name in _REQUIRED if not texts[name]]:
        faults.append(f"add a file with the value of {', '.join(missing)}")
    if texts["Port"] and not (is_integer(texts["Port"]) and 0 < int(texts["Port"]) < 2**16):
        faults.append("Port must be a number from 1 to 65535")
    if "/" in texts["Host"]:
        faults.append("Host must be a name or an address, not a URL")
    if texts["Filter"] and USER_MARK not in texts["Filter"]:
        faults.append(f"Filter must have {USER_MARK} where the user's name goes")
    for name in _SWITCHES:
        try:
            boolean(texts[name] or "false")
        except BadValueError as expected:
            faults.append(f"{name} must be {expected}")
    return faults
