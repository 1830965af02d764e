import json

import pytest

from tests.manifests import node


def test_an_answer_is_a_line_of_json(site):
    reply = site.request("/ws/v1/partition/default/applications/active")
    assert reply.text == "[]\n"
    assert reply.headers["Content-Type"] == "application/json; charset=UTF-8"


@pytest.mark.parametrize(
    ("path", "status", "message"),
    [
        ("other/queues", 404, "Partition not found"),
        ("Default/queue/root", 404, "Partition not found"),
        ("other/applications/active", 404, "Partition not found"),
        ("default/queue/root.absent.below", 404, "Queue not found"),
        ("default/queue/trunk", 404, "Queue not found"),
        ("default/queue/root.a%252Fb", 404, "Queue not found"),
        ("default/queue/root..a", 400, "invalid queue name"),
        ("default/queue/root.a%20b", 400, "invalid queue name"),
        ("default/queue/root.%7Bname%7D", 400, "invalid queue name"),
        (f"default/queue/root.{'a' * 65}", 400, "invalid queue name"),
        ("default/queue/root/applications/completed", 400, "Only following application states are allowed: active"),
        ("default/application/%7Bx%7D", 404, "Application not found"),
        ("default/node/absent", 404, "Node not found"),
        ("other/nodes", 404, "Partition not found"),
        ("other/placementrules", 404, "Partition not found"),
        ("other/usage/user/absent", 404, "User not found"),
        ("default/usage/user/*", 400, "Invalid user name"),
        ("default/usage/group/absent", 404, "Group not found"),
        ("default/usage/group/a%252Fb", 400, "Invalid group name"),
        ("default/applications/running", 400, "Only following application states are allowed"),
        ("default/applications/active?status=completed", 400, "Only following active statuses are allowed"),
    ],
)
def test_an_error_has_the_body_that_yunikorns_clients_expect(site, path, status, message):
    reply = site.request(f"/ws/v1/partition/{path}")
    body = json.loads(reply.text)
    assert reply.status == status
    assert body == {"status_code": status, "message": body["message"], "description": body["message"]}
    assert body["message"].startswith(message)


def test_other_paths_and_methods_are_refused(site):
    assert site.request("/ws/v1/nothing").status == 404
    assert site.request("/ws/v1/partition/default/queues", "POST").status == 405


@pytest.mark.parametrize(
    ("method", "path", "status", "location"),
    [
        ("GET", "/ws/v1/partition/default/queue/root/?subtree", 301, "/ws/v1/partition/default/queue/root?subtree"),
        ("POST", "/ws/v1/validate-conf/", 308, "/ws/v1/validate-conf"),
        ("GET", "/ws/v1/fullstatedump", 301, "/debug/fullstatedump"),
        ("GET", "/ws/v1/stack", 301, "/debug/stack"),
        ("GET", "/ws/v1/nothing/", 404, None),
    ],
)
def test_a_stray_slash_or_an_old_path_is_redirected(site, method, path, status, location):
    reply = site.request(path, method, allow_redirects=False)
    assert (reply.status, reply.headers.get("Location")) == (status, location)


@pytest.mark.parametrize(("path", "methods"), [("partitions", "GET, OPTIONS"), ("validate-conf", "OPTIONS, POST")])
def test_a_client_may_ask_which_methods_a_route_takes(site, path, methods):
    reply = site.request(f"/ws/v1/{path}", "OPTIONS")
    assert (reply.status, reply.headers["Allow"]) == (200, methods)


@pytest.mark.parametrize(
    ("nodes", "accepted", "encoding"),
    [
        (0, "gzip", None),
        (10, "br, GZIP;q=0.5", "gzip"),
        (10, "gzip; q=0.0", None),
        (10, "identity", None),
        (3000, "gzip", "gzip"),
        (3000, "identity", None),
    ],
)
def test_a_longer_answer_is_compressed_on_request(site, nodes, accepted, encoding):
    site.create(*(node(f"n{number}") for number in range(nodes)))
    reply = site.request("/ws/v1/partition/default/nodes", headers={"Accept-Encoding": accepted})
    assert (reply.headers.get("Content-Encoding"), len(json.loads(reply.text))) == (encoding, nodes)
