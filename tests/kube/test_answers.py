import asyncio
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from structlog.testing import capture_logs

from moorage.engine.events import Outcome
from moorage.kube.decoding import lines
from moorage.kube.errors import RETRY_AFTER_MAX_S, ApiError
from moorage.kube.outages import PATIENCE_AFTER_OUTAGE_S, PATIENCE_S, Outages
from moorage.kube.scope import Scope
from moorage.model.errors import UserError
from moorage.model.kinds import NODE, POD

DOWN = ApiError("connection refused", Outcome.DEFERRED)
FORBIDDEN = ApiError.answered(b"", 403)


@pytest.mark.parametrize(
    ("outcome", "statuses"),
    [
        (Outcome.MISSING, {404}),
        (Outcome.CONFLICT, {409}),
        (Outcome.REFUSED, {302, 400, 403, 422}),
        (Outcome.DEFERRED, {401, 429}),
        (Outcome.UNKNOWN, {500, 502, 503, 504}),
    ],
)
def test_a_status_tells_what_became_of_a_write(outcome, statuses):
    assert {ApiError.answered(b"", status).outcome for status in statuses} == {outcome}


def test_an_error_is_one_short_line_whoever_wrote_it():
    assert str(ApiError.answered(json.dumps({"message": "denied\nby policy"}).encode(), 403)) == "403 denied by policy"
    gateways = str(ApiError.answered(b"<html>\n\xff" + b"Bad Gateway\n" * 10_000, 502))
    assert gateways.startswith("502 <html> \ufffdBad Gateway Bad")
    assert len(gateways) < 600


@pytest.mark.parametrize(("header", "seconds"), [("3", 3), ("", 2), ("soon", 2), ("86400", RETRY_AFTER_MAX_S)])
def test_the_time_to_wait_comes_from_the_header_or_else_the_body(header, seconds):
    assert ApiError.answered(b'{"details": {"retryAfterSeconds": 2}}', 429, header).retry_after_s == seconds


@given(st.lists(st.text("ab\n").map(str.encode)))
def test_lines_are_whole_wherever_the_chunks_break(chunks):
    async def arriving():
        for chunk in chunks:
            yield chunk

    async def collect():
        return [line async for line in lines(arriving())]

    assert asyncio.run(collect()) == b"".join(chunks).rpartition(b"\n")[0].split()


def test_an_outage_is_logged_once_and_so_is_its_end():
    outages = Outages("server", lambda: 0)
    with capture_logs() as logged:
        for kind in (POD, NODE) * 3:
            outages.failed(Scope(kind), DOWN)
        outages.working(POD)
        outages.failed(Scope(NODE), DOWN)
        outages.working(NODE)
    assert [entry["event"] for entry in logged] == ["waiting for the API server", "the API server answers again"]


@pytest.mark.parametrize(("before", "patience_s"), [([], PATIENCE_S), ([DOWN], PATIENCE_AFTER_OUTAGE_S)])
def test_a_refusal_ends_the_start_once_it_has_lasted(before, patience_s):
    now_s = 0
    outages = Outages("server", lambda: now_s)
    for error in (*before, FORBIDDEN):
        outages.failed(Scope(NODE), error)
    now_s = patience_s - 0.1
    outages.failed(Scope(NODE), FORBIDDEN)
    now_s = patience_s
    with pytest.raises(UserError, match="list and watch on nodes"):
        outages.failed(Scope(NODE), FORBIDDEN)


def test_a_permission_lost_later_is_logged_and_waited_for():
    now_s = 0
    outages = Outages("server", lambda: now_s)
    outages.working(NODE)
    with capture_logs() as logged:
        outages.failed(Scope(NODE), FORBIDDEN)
        now_s = 3600
        outages.failed(Scope(NODE), FORBIDDEN)
    assert [entry["event"] for entry in logged] == ["the API server does not let us read nodes"]
