"""What the control plane gives its clients, and another user of the machine, who has its ports but not its files."""

import ssl
import stat

import pytest
import urllib3

from tests.manifests import pod


def get(url, tls):
    with urllib3.PoolManager(ssl_context=tls, retries=False, timeout=30) as pool:
        return pool.request("GET", url)


@pytest.fixture(params=["url", "peer_url"])
def etcd_version(request, plane):
    return f"{getattr(plane.etcd, request.param)}/version"


def test_etcd_serves_only_a_client_with_its_own_certificate(plane, etcd_version):
    assert get(etcd_version, plane.etcd.tls).status == 200

    other = ssl.create_default_context(cafile=plane.etcd.authority_file)
    with pytest.raises(urllib3.exceptions.HTTPError):
        get(etcd_version, other)

    plane.authority.issue_cert("user@example.com").configure_cert(other)
    with pytest.raises(urllib3.exceptions.HTTPError):
        get(etcd_version, other)


def test_the_servers_refuse_a_client_without_credentials(plane):
    assert get(f"{plane.url}/api/v1/secrets", plane.tls).status == 403
    for path in ("/configz", "/metrics", "/debug/pprof/"):
        assert get(plane.controllers_url + path, plane.tls).status == 403


def test_the_keys_and_the_data_are_in_a_private_folder(plane):
    assert stat.S_IMODE(plane.etcd.key_file.parent.stat().st_mode) == 0o700
    assert plane.kubeconfig.parent == plane.etcd.key_file.parent


def test_a_watch_that_names_no_version_starts_with_the_objects_that_exist(cluster):
    cluster.create(pod("p"))
    first = next(cluster.api.watch("Pod", allowWatchBookmarks="true", timeoutSeconds="10"))
    assert first["type"] == "ADDED", first["object"]
    assert first["object"]["metadata"]["name"] == "p"
