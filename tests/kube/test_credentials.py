import asyncio
import base64
import json
import os
import ssl
import tempfile
from datetime import UTC, datetime, timedelta

import psutil
import pytest
import trustme
import yaml

from moorage.kube.discovery import find_credentials, find_namespace
from moorage.kube.kubeconfig import Kubeconfig
from moorage.kube.proxy import proxy_for
from moorage.kube.service_account import ServiceAccount
from moorage.model.errors import UserError
from tests.cluster.waiting import eventually
from tests.kube.kubeconfigs import SERVER, Plugin, kubeconfig, save

SECRET = "hunter2"


@pytest.fixture(autouse=True)
def _bare_environment(monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith("KUBE") or name == "NAMESPACE":
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))


@pytest.fixture
def source(tmp_path):
    return lambda user=None, cluster=None, **options: Kubeconfig(
        [save(tmp_path / "config", kubeconfig(user, cluster))], **options
    )


def load(source, **how):
    return asyncio.run(source.load(**how))


def complaint(source):
    with pytest.raises(UserError) as caught:
        load(source).tls.context()
    message = str(caught.value)
    assert "\n" not in message
    assert SECRET not in message
    return message


def inline(blob):
    return base64.b64encode(blob.bytes()).decode()


@pytest.mark.parametrize("inline_token", [{}, {"token": "stale"}])
def test_a_token_file_is_found_beside_the_kubeconfig_and_read_afresh(source, tmp_path, inline_token):
    rotating = source({"tokenFile": "token"} | inline_token)
    for token in ("first", "second"):
        (tmp_path / "token").write_text(f"{token}\n")
        assert load(rotating).authorization == f"Bearer {token}"


def test_certificate_files_are_found_beside_the_kubeconfig_and_inline_data_comes_first(source, tmp_path):
    for name in ("authority", "certificate", "key"):
        (tmp_path / name).write_text(name)
    user = {"client-certificate": "certificate", "client-key": "key", "client-key-data": "aW5saW5l"}
    tls = load(source(user, {"certificate-authority": "authority"})).tls
    assert (tls.authority_pem, tls.client_pem) == (b"authority", b"certificate\ninline")


@pytest.mark.parametrize(
    ("user", "authorization"),
    [
        ({"auth-provider": {"name": "gcp", "config": {"access-token": "given"}}, "token": "own"}, "Bearer given"),
        ({"auth-provider": {"name": "unknown"}, "token": "own", "tokenFile": "nowhere"}, "Bearer own"),
        ({"username": "me", "password": "word"}, "Basic bWU6d29yZA=="),
    ],
)
def test_a_provider_comes_before_a_token_and_a_token_before_a_password(source, user, authorization):
    assert load(source(user)).authorization == authorization


def test_the_cluster_entry_is_honoured(source):
    cluster = {
        "server": f"{SERVER}/k8s/one/",
        "tls-server-name": "kubernetes",
        "insecure-skip-tls-verify": True,
        "proxy-url": "http://127.0.0.1:2",
    }
    credentials = load(source(cluster=cluster))
    assert (credentials.server, credentials.proxy) == (f"{SERVER}/k8s/one", "http://127.0.0.1:2")
    assert credentials.tls.server_name == "kubernetes"
    assert credentials.tls.context().verify_mode == ssl.CERT_NONE


def test_servers_are_verified_but_not_by_the_strict_rules_that_old_authorities_break(source):
    context = load(source(cluster={"certificate-authority-data": inline(trustme.CA().cert_pem)})).tls.context()
    assert (context.verify_mode, context.check_hostname) == (ssl.CERT_REQUIRED, True)
    assert not context.verify_flags & ssl.VERIFY_X509_STRICT


def test_an_inline_key_is_left_in_no_file_and_shown_in_no_repr(source, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    issued = trustme.CA().issue_cert("someone@example.com")
    pair = {
        "client-certificate-data": inline(issued.cert_chain_pems[0]),
        "client-key-data": inline(issued.private_key_pem),
    }
    reloaded = source({**pair, "token": SECRET})
    credentials = load(reloaded)
    credentials.tls.context()
    assert load(reloaded) == credentials
    assert issued.private_key_pem.bytes() in credentials.tls.client_pem
    assert list(scratch.iterdir()) == []
    assert SECRET not in repr(credentials)
    assert "PRIVATE" not in repr(credentials)


def test_in_a_list_of_files_the_first_definition_wins_and_missing_files_are_skipped(tmp_path, monkeypatch):
    first = save(
        tmp_path / "a/config", {"current-context": "one", "users": kubeconfig({"token": "a"}, name="one")["users"]}
    )
    second = save(tmp_path / "b/config", kubeconfig({"token": "b"}, name="one") | {"current-context": "other"})
    monkeypatch.setenv("KUBECONFIG", f"{tmp_path}/missing:{first}::{second}")
    assert load(find_credentials(None)).authorization == "Bearer a"


def test_the_flag_beats_the_variable_which_beats_the_home_folder_which_beats_the_pod(tmp_path, monkeypatch):
    with pytest.raises(UserError, match="pass --kubeconfig"):
        find_credentials(None)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    assert isinstance(find_credentials(None), ServiceAccount)
    save(tmp_path / ".kube/config", kubeconfig({"token": "home"}))
    assert load(find_credentials(None)).authorization == "Bearer home"
    monkeypatch.setenv("KUBECONFIG", str(save(tmp_path / "variable", kubeconfig({"token": "variable"}))))
    assert load(find_credentials(None)).authorization == "Bearer variable"
    assert load(find_credentials(save(tmp_path / "a:b", kubeconfig({"token": "flag"})))).authorization == "Bearer flag"


def test_switching_kubectl_to_another_context_does_not_move_a_running_scheduler(source, tmp_path):
    running = source({"token": "test"})
    load(running)
    ours, production = kubeconfig({"token": "test"}), kubeconfig({"token": "production"}, name="production")
    both = {key: ours[key] + production[key] for key in ("contexts", "clusters", "users")}
    save(tmp_path / "config", production | both)
    assert load(running).authorization == "Bearer test"


@pytest.mark.parametrize(
    "saved",
    [
        pytest.param(lambda config: yaml.safe_dump(config).replace("\n", "\r\n").encode("utf-8-sig"), id="Notepad"),
        pytest.param(lambda config: yaml.safe_dump(config).encode("utf-16"), id="PowerShell"),
        pytest.param(lambda config: json.dumps(config, indent="\t").encode(), id="JSON with tabs"),
    ],
)
def test_a_kubeconfig_is_read_however_it_was_saved(tmp_path, saved):
    (tmp_path / "config").write_bytes(saved(kubeconfig({"token": "t"})))
    assert load(Kubeconfig([tmp_path / "config"])).authorization == "Bearer t"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no current-context"),
        (f"users:\n- token: {SECRET}: [\n", "not valid YAML at line 2"),
        (f"token: *{SECRET}", "not valid YAML at line 1"),
        (SECRET, "malformed"),
        ({"current-context": "gone"}, "no context named 'gone'"),
        (kubeconfig({"token": SECRET}) | {"users": []}, "no user named 'test'"),
        (kubeconfig({"token": SECRET}, {"server": None}), "`server`"),
        (kubeconfig({"token": SECRET}, {"server": "127.0.0.1:6443"}), "not a URL"),
        (kubeconfig(cluster={"insecure-skip-tls-verify": "false"}), "insecure-skip-tls-verify"),
        (kubeconfig(cluster={"certificate-authority": "ca.crt"}), "ca.crt"),
        (kubeconfig(cluster={"certificate-authority-data": "AAAA"}), "not a PEM certificate"),
        (kubeconfig(cluster={"certificate-authority-data": "<...>"}), "not a PEM certificate"),
        (kubeconfig(cluster={"proxy-url": f"socks5://me:{SECRET}@127.0.0.1:2"}), "correct proxy-url"),
        (kubeconfig({"client-key-data": SECRET}), "not base64"),
        (kubeconfig({"client-key-data": "AAAA"}), "not a matching"),
        (kubeconfig({"tokenFile": "nowhere"}), "nowhere"),
        (kubeconfig({"client-key": [SECRET]}), "context 'test'"),
        (kubeconfig() | {"users": [{"name": "test", "user": SECRET}]}, "user 'test' is malformed"),
        (kubeconfig({"token": f"{SECRET}\n{SECRET}"}), "line break"),
        (kubeconfig({"token": SECRET, "as": "another"}), "impersonates"),
        (kubeconfig({"exec": {"args": [SECRET]}}), "`apiVersion`"),
        (kubeconfig({"auth-provider": {"name": "oidc", "config": {"client-secret": SECRET}}}), "id-token"),
    ],
)
def test_a_broken_kubeconfig_gets_one_line_that_names_the_cause_and_no_secret(tmp_path, content, cause):
    (tmp_path / "config").write_text(content if isinstance(content, str) else yaml.safe_dump(content))
    assert cause in complaint(Kubeconfig([tmp_path / "config"]))


def test_a_prefetch_serves_the_first_load_and_fixes_the_context(source, tmp_path):
    (tmp_path / "token").write_text("first")
    running = source({"tokenFile": "token"}).prefetched()
    assert load(running).authorization == "Bearer first"
    (tmp_path / "token").write_text("second")
    save(tmp_path / "config", kubeconfig({"tokenFile": "token"}) | {"current-context": "other"})
    assert load(running).authorization == "Bearer second"


def test_a_prefetch_reports_a_mistake_as_any_load_does(source):
    assert complaint(source({"tokenFile": "nowhere"}).prefetched()) == complaint(source({"tokenFile": "nowhere"}))


def test_a_plugin_runs_again_only_when_its_token_is_rejected_or_about_to_expire(source, tmp_path):
    def expiry(**ahead):
        return (datetime.now(UTC) + timedelta(**ahead)).isoformat()

    plugin = Plugin(tmp_path).grant(token="first", expirationTimestamp=expiry(hours=1))
    cached = source(plugin.user())
    assert load(cached).authorization == "Bearer first"
    plugin.grant(token="second", expirationTimestamp=expiry(seconds=30))
    assert load(cached).authorization == "Bearer first"
    assert load(cached, rejected=True).authorization == "Bearer second"
    plugin.grant(token="third")
    assert [load(cached).authorization for _ in range(2)] == ["Bearer third"] * 2
    assert len(plugin.requests) == 3


def test_a_plugin_gets_its_arguments_its_variables_and_the_cluster(source, tmp_path):
    plugin = Plugin(tmp_path, first='[ "$1 $REGION" = "login north" ] || exit 1').grant(token="t")
    variables = [{"name": "REGION", "value": "north"}]
    user = plugin.user(command="./plugin", args=["login"], env=variables, provideClusterInfo=True)
    load(source(user, {"extensions": [{"name": "client.authentication.k8s.io/exec", "extension": {"audience": "a"}}]}))
    (request,) = plugin.requests
    assert request["spec"] == {"interactive": False, "cluster": {"server": SERVER, "config": {"audience": "a"}}}


def test_a_plugin_may_grant_a_client_certificate(source, tmp_path):
    plugin = Plugin(tmp_path).grant(clientCertificateData="certificate", clientKeyData="key")
    assert load(source(plugin.user())).tls.client_pem == b"certificate\nkey"


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("printf 'your session\\nhas expired' >&2; exit 3", "exited with status 3 (your session has expired)"),
        (f"echo {SECRET}; exit", "printed no ExecCredential"),
        (":", "printed no ExecCredential"),
    ],
)
def test_a_plugin_that_fails_is_reported(source, tmp_path, script, cause):
    assert cause in complaint(source(Plugin(tmp_path, first=script).grant().user()))


def test_a_missing_plugin_is_reported_with_its_install_hint(source, tmp_path):
    user = Plugin(tmp_path).user(command="./absent", installHint="Install it\nwith apt.")
    assert complaint(source(user)).endswith("cannot be started (No such file or directory); Install it with apt.")


def test_a_plugin_that_hangs_is_reported_and_ended_with_its_children(source, tmp_path):
    plugin = Plugin(tmp_path, first=f"tail -f {tmp_path}/requests")
    assert "gave no answer in 0.5 s" in complaint(source(plugin.user(), plugin_deadline_s=0.5))
    eventually(lambda: not any(str(tmp_path) in str(each.info) for each in psutil.process_iter(["cmdline"])))


def test_a_pod_uses_its_service_account(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "::1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "1")
    account = ServiceAccount(tmp_path)
    assert "automountServiceAccountToken" in complaint(account)
    for name, content in {"token": "first", "ca.crt": "authority", "namespace": "batch"}.items():
        (tmp_path / name).write_text(content)
    credentials = load(account)
    assert (credentials.server, credentials.tls.authority_pem) == ("https://[::1]:1", b"authority")
    assert account.namespace() == "batch"
    (tmp_path / "token").write_text("second")
    assert load(account).authorization == "Bearer second"
    monkeypatch.delenv("KUBERNETES_SERVICE_PORT")
    assert "host/port is not set" in complaint(account)


def test_the_namespace_is_the_flags_or_the_variables_or_the_pods_or_yunikorn(monkeypatch):
    monkeypatch.setattr(ServiceAccount, "namespace", lambda _: None)
    assert find_namespace(None) == "yunikorn"
    monkeypatch.setattr(ServiceAccount, "namespace", lambda _: "pod")
    assert find_namespace(None) == "pod"
    monkeypatch.setenv("NAMESPACE", "variable")
    assert (find_namespace(None), find_namespace("flag")) == ("variable", "flag")


@pytest.mark.parametrize(
    ("host", "proxied"),
    [
        ("api.example.com", True),
        ("192.0.2.200", True),
        ("192.0.2.7", False),
        ("api.internal.example", False),
        ("localhost", False),
        ("127.0.0.2", False),
        ("[::1]", False),
    ],
)
def test_the_environments_proxy_is_skipped_for_listed_names_and_ranges_and_for_loopback(monkeypatch, host, proxied):
    monkeypatch.setenv("HTTPS_PROXY", "proxy.example:3128")
    monkeypatch.setenv("NO_PROXY", ".internal.example, 192.0.2.0/28")
    assert proxy_for(f"https://{host}:6443") == ("http://proxy.example:3128" if proxied else None)
