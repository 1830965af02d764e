"""A real OpenLDAP server on loopback, with plain and TLS ports."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest
import trustme

from moorage.sandbox.process import Process

BASE = "dc=harbour,dc=test"
READER, PASSWORD = f"cn=reader,{BASE}", "tide\N{NO-BREAK SPACE}table"  # Normalising the password would change it.

_SCHEMA_FOLDERS = ("/etc/ldap/schema", "/etc/openldap/schema")
_MODULE_FOLDERS = ("/usr/lib/ldap", "/usr/lib64/openldap", "/usr/lib/openldap")
_ENTRIES = f"""\
dn: {BASE}
objectClass: domain

dn: ou=crew,{BASE}
objectClass: organizationalUnit

dn: uid=ada,ou=crew,{BASE}
objectClass: account
objectClass: extensibleObject
memberOf: cn=pilots,{BASE}
memberOf: CN=Tugs\\, north,{BASE}
memberOf: cn=ada,{BASE}
businessCategory: night-shift

dn: uid=lin,ou=crew,{BASE}
objectClass: account
"""


@dataclass(frozen=True)
class Directory:
    port: int
    tls_port: int
    authority: Path


@contextmanager
def running_slapd(folder, *, offers_tls=True):
    slapd, config = _program(), _configure(folder, offers_tls)
    subprocess.run([slapd, "-Tadd", "-f", config], input=_ENTRIES, text=True, check=True)
    directory = Directory(*_free_ports(), folder / "authority.pem")
    urls = f"ldap://127.0.0.1:{directory.port} {'ldaps' if offers_tls else 'ldap'}://127.0.0.1:{directory.tls_port}"
    process = Process("slapd", [slapd, "-d", "none", "-f", config, "-h", urls], folder / "log", os.getpgrp())
    try:
        process.wait_until(lambda: _listens(directory.port) and _listens(directory.tls_port))
        yield directory
    finally:
        process.stop()


def _program():
    if found := shutil.which("slapd") or shutil.which("slapd", path="/usr/sbin"):
        return found
    stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    return stop("slapd is not installed; on Debian: apt-get install slapd")


def _configure(folder, offers_tls):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "authority.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    schemas = next(each for each in _SCHEMA_FOLDERS if Path(each).is_dir())
    modules = [each for each in _MODULE_FOLDERS if Path(each).is_dir()]
    lines = [
        *(f"include {schemas}/{name}.schema" for name in ("core", "cosine")),
        *(f"moduleload {module}" for each in modules for module in Path(each).glob("back_mdb.so")),
        *(f"moduleload {module}" for each in modules for module in Path(each).glob("memberof.so")),
        *(f"TLSCertificate{part}File {folder}/server.pem" for part in ("", "Key") if offers_tls),
        "database mdb",
        f"directory {folder}",
        f"suffix {BASE}",
        f"rootdn {READER}",
        f"rootpw {PASSWORD}",
    ]
    (folder / "slapd.conf").write_text("\n".join(lines) + "\n", encoding="utf-8")
    return folder / "slapd.conf"


def _free_ports():
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        return first.getsockname()[1], second.getsockname()[1]


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
