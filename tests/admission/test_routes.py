"""Requests that are odd, early or malformed."""

import asyncio
import io
import json

import pytest

from moorage.admission import routes
from tests.admission.reviews import MUTATE, VALIDATE, plain, review

JSON = {"Content-Type": "application/json"}


def refusal(webhook, body, path=MUTATE):
    status, text = webhook.request("POST", path, data=body, headers=JSON)
    response = json.loads(text)["response"]
    assert (status, response["allowed"]) == (200, False)
    return response["uid"], response["status"]["message"]


def test_health(webhook):
    assert webhook.request("GET", "/health") == (200, b"OK\r\n")


@pytest.mark.parametrize("path", [MUTATE, VALIDATE], ids=["mutate", "validate"])
def test_what_is_no_review_is_refused(webhook, path):
    assert webhook.request("POST", path, headers=JSON)[0] == 400
    assert webhook.request("POST", path, data="{}")[0] == 415
    for body in (b"{", b"{}", b'{"request": null}', b"\xff", b'{"x":' + b"[" * 200_000):
        assert refusal(webhook, body, path)[0] == "yunikorn-invalid-body"


@pytest.mark.parametrize("subject", [None, [], {"metadata": {"annotations": {"a": 1}}}])
def test_an_unreadable_object_is_denied(webhook, subject):
    sent = review(plain())
    sent["request"]["object"] = subject
    assert refusal(webhook, json.dumps(sent))[0] == "7"


@pytest.mark.parametrize("route", ["/mutate", "/validate-conf"])
def test_only_a_caller_who_knows_the_registered_path_is_answered(webhook, route):
    statuses = [webhook.request("POST", route + end, json=review(plain()))[0] for end in ("", "/" + "0" * 32, "/é")]
    assert statuses == [404, 403, 403]


def test_an_oversized_review_is_denied_under_its_own_uid_so_that_the_denial_counts(webhook):
    body = json.dumps(review(plain(annotations={"a": "x" * routes.REVIEW_MAX_BYTES}))).encode()
    assert refusal(webhook, io.BytesIO(body)) == ("7", "The AdmissionReview is over 16 MiB. Send a smaller object.")


@pytest.mark.parametrize(("piece", "cause"), [(b" " * 2**20, "over 16 MiB"), (b" ", "late")], ids=["fast", "slow"])
def test_an_endless_review_is_refused(webhook, monkeypatch, piece, cause):
    async def pieces():
        while True:
            yield piece
            await asyncio.sleep(0.001)

    if cause == "late":
        monkeypatch.setattr(routes, "UPLOAD_TIME_MAX_S", 0.05)
    assert cause in refusal(webhook, pieces())[1]


def test_the_first_pod_of_a_namespace_waits_to_hear_of_it(webhook):
    async def race():
        async with webhook.client() as client:
            asyncio.get_running_loop().call_later(0.05, lambda: webhook.add_namespace("new", enableYuniKorn="false"))
            return await (await client.post(MUTATE, json=review(plain(namespace="new")))).json()

    assert asyncio.run(race())["response"] == {"uid": "7", "allowed": True}
    assert webhook.admit(plain(namespace="never-heard-of"))["spec"]["schedulerName"] == "yunikorn"
