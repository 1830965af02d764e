import json

import pytest


def test_an_answer_is_a_line_of_json_that_any_origin_may_read(site):
    reply = site.request("/ws/v1/partition/default/applications/active")
    assert reply.text == "[]\n"
    assert reply.headers["Content-Type"] == "application/json; charset=UTF-8"
    assert reply.headers["Access-Control-Allow-Origin"] == "*"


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
