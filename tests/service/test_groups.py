import pwd
import socket
import subprocess
import sys
import threading

import pytest

from moorage.config.queues.schema import ResolverType
from moorage.service.groups import GroupLookupError, resolver_for
from moorage.service.groups.directory import DirectoryResolver
from moorage.service.groups.directory_settings import FOLDER_VARIABLE, read_settings
from moorage.service.groups.resolver import UNFINISHED_MAX, TimeLimit
from tests.service.slapd import BASE, PASSWORD, READER, running_slapd

ADAS_GROUPS = ("ada", "pilots", "Tugs, north")


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    with running_slapd(tmp_path_factory.mktemp("slapd")) as running:
        yield running


@pytest.fixture
def secret(tmp_path, monkeypatch):
    """Writes the settings, each with the newline that an editor leaves."""
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path))
    search = {"BaseDN": BASE, "Filter": "(uid=%s)", "GroupAttr": "memberOf", "ReturnAttr": "uid, memberOf"}

    def write(**changes):
        for name, value in {
            "Host": "127.0.0.1",
            "BindUser": READER,
            "BindPassword": PASSWORD,
            **search,
            **changes,
        }.items():
            (tmp_path / name).write_text(f"{value}\r\n", encoding="utf-8")

    return write


def ldap_groups(user):
    return resolver_for(ResolverType.LDAP).groups_of(user)


def test_without_a_resolver_a_user_is_in_the_group_of_that_name():
    assert resolver_for(ResolverType.NONE).groups_of("ada") == ("ada",)


def test_the_system_gives_the_groups_that_id_shows():
    user = pwd.getpwuid(0).pw_name
    shown = subprocess.check_output(["id", "-Gn", user], text=True).split()
    assert list(resolver_for(ResolverType.OS).groups_of(user)) == shown


@pytest.mark.parametrize("user", ["no-such-account", "nul\0"])
def test_a_user_whom_the_system_does_not_know_is_an_error(user):
    with pytest.raises(GroupLookupError, match="no account named"):
        resolver_for(ResolverType.OS).groups_of(user)


def test_late_lookups_are_left_behind_but_only_so_many():
    answered, limit = threading.Event(), TimeLimit("the service", 0.001)
    try:
        for words in ["did not answer"] * UNFINISHED_MAX + ["earlier lookups unanswered"]:
            with pytest.raises(GroupLookupError, match=words):
                limit.look_up(lambda _: answered.wait(), "ada")
    finally:
        answered.set()


def test_ldap_gives_the_user_and_then_the_common_name_of_each_group(directory, secret):
    secret(Port=directory.port)
    assert [ldap_groups(user) for user in ("ada", "lin", "stranger")] == [ADAS_GROUPS, ("lin",), ("stranger",)]


def test_groups_come_from_the_attribute_that_is_named(directory, secret):
    secret(Port=directory.port, GroupAttr="businesscategory")
    assert ldap_groups("ada") == ("ada", "night-shift")


@pytest.mark.parametrize("user", ["*", "a*", "lin)(uid=ada", r"\61da", "åsa\0"])
def test_a_name_cannot_widen_the_search(directory, secret, user):
    secret(Port=directory.port, Filter="(|(uid=%s)(description=%s))")
    assert ldap_groups(user) == (user,)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"BindPassword": "wrong-secret"}, "invalidCredentials; check BindUser"),
        ({"BaseDN": f"ou=absent,{BASE}"}, "noSuchObject; check BaseDN"),
        ({"Filter": "(uid=%s"}, "filter"),
    ],
)
def test_a_wrong_setting_is_named_and_can_be_mended_without_a_restart(directory, secret, changes, words):
    resolver = resolver_for(ResolverType.LDAP)
    secret(Port=directory.port, **changes)
    with pytest.raises(GroupLookupError, match=words) as caught:
        resolver.groups_of("ada")
    assert "wrong-secret" not in str(caught.value)
    secret(Port=directory.port)
    assert resolver.groups_of("ada") == ADAS_GROUPS


def test_tls_needs_a_trusted_certificate_for_that_host_unless_insecure(directory, secret, monkeypatch):
    secret(Port=directory.tls_port, SSL="true")
    with pytest.raises(GroupLookupError, match="CERTIFICATE_VERIFY_FAILED"):
        ldap_groups("ada")
    monkeypatch.setenv("SSL_CERT_FILE", str(directory.authority))
    assert ldap_groups("ada") == ADAS_GROUPS
    secret(Host="localhost")
    with pytest.raises(GroupLookupError, match="mismatch"):
        ldap_groups("ada")
    secret(Host="localhost", Insecure="true")
    assert ldap_groups("ada") == ADAS_GROUPS


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"Host": "ldap.example"}, True),
        ({"Host": "192.0.2.1"}, True),
        ({"Host": "ldap.example", "StartTLS": "false"}, False),
        ({"Host": "ldap.example", "SSL": "false"}, True),
        ({"Host": "ldap.example", "SSL": "true"}, False),
        *(({"Host": host}, False) for host in ("127.0.0.1", "::1", "localhost")),
    ],
)
def test_starttls_is_the_default_where_the_password_would_cross_a_network(secret, changes, expected):
    secret(Port=389, **changes)
    assert read_settings().starts_tls is expected


def test_starttls_needs_a_trusted_certificate(directory, secret, monkeypatch):
    secret(Port=directory.port, StartTLS="true")
    with pytest.raises(GroupLookupError, match=r"password was not sent .*CERTIFICATE_VERIFY_FAILED"):
        ldap_groups("ada")
    monkeypatch.setenv("SSL_CERT_FILE", str(directory.authority))
    assert ldap_groups("ada") == ADAS_GROUPS


def test_a_server_without_starttls_gets_the_password_only_after_an_opt_out(secret, tmp_path_factory):
    with running_slapd(tmp_path_factory.mktemp("plain"), offers_tls=False) as plain:
        secret(Port=plain.port, StartTLS="true")
        with pytest.raises(GroupLookupError, match=r"password was not sent .* StartTLS to false"):
            ldap_groups("ada")
        secret(StartTLS="false")
        assert ldap_groups("ada") == ADAS_GROUPS


def test_a_server_that_refuses_or_says_nothing_is_an_error(secret):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        secret(Port=server.getsockname()[1])
        with pytest.raises(GroupLookupError, match="refused"):
            ldap_groups("ada")
        server.listen()
        with pytest.raises(GroupLookupError, match="did not answer within"):
            DirectoryResolver(limit_s=0.2).groups_of("ada")


def test_every_fault_in_the_settings_is_told_at_once(secret):
    secret(Port="ldap", BindUser="", Filter="(uid=ada)", SSL="yes")
    with pytest.raises(GroupLookupError, match=r"value of BindUser; Port must .*; Filter must .*; SSL must be true or"):
        ldap_groups("ada")


def test_without_the_package_the_message_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "ldap3", None)
    monkeypatch.delitem(sys.modules, "moorage.service.groups.directory_search", raising=False)
    with pytest.raises(GroupLookupError, match=r"install moorage\[ldap\]"):
        ldap_groups("ada")
