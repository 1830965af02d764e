"""The lanes, against a server that answers only when the test says so, on a clock that only the test moves."""

import asyncio
import json
from dataclasses import dataclass

import pytest
from structlog.testing import capture_logs

from moorage.engine.commands import Announce, Bind, Create, Delete, MarkPreempted, SetCondition
from moorage.engine.events import Outcome
from moorage.kube.errors import ApiError
from moorage.kube.http import Call
from moorage.kube.lane import STUCK_MAX, TRICKLE_REST_S
from moorage.kube.waiting import BACKOFF_MAX_S
from moorage.kube.window import WINDOW_FIRST, WINDOW_FIRST_COSTLY
from moorage.kube.writer import Limits, Writer
from moorage.model.kinds import POD
from moorage.model.pod import NotScheduled
from tests import manifests

LIMITS = Limits(event_backlog=200)


@dataclass
class Pending:
    call: Call
    answer: asyncio.Future


class Bench:
    def __init__(self):
        self.now_s = 1000
        self.loop = asyncio.new_event_loop()
        self.loop.time = lambda: self.now_s
        self.sent, self.replies = [], []
        self.writer = Writer(self, LIMITS, deliver=self.replies.append, on_room=lambda: None)
        self.running = self.loop.create_task(self.writer.run())

    async def send_small(self, call, deadline_s):
        self.sent.append(pending := Pending(call, self.loop.create_future()))
        return await pending.answer

    def submit(self, *commands):
        for command in commands:
            self.loop.call_soon(self.writer.submit, command)
        self.wait(0)

    def wait(self, seconds):
        self.now_s += seconds
        for _ in range(10):
            self.loop.run_until_complete(asyncio.sleep(0))

    def in_flight(self, path=""):
        return [each for each in self.sent if path in each.call.path and not each.answer.done()]

    def answer(self, path="", status=201, retry_after="", body=b""):
        for each in self.in_flight(path):
            if status == 201:
                each.answer.set_result(body)
            else:
                each.answer.set_exception(ApiError.answered(b"", status, retry_after))
        self.wait(0)

    def writes(self):
        return [(each.call.method, json.loads(each.call.body).get("series", {}).get("count")) for each in self.sent]


@pytest.fixture
def bench():
    bench = Bench()
    yield bench
    bench.running.cancel()
    bench.wait(0)
    bench.loop.close()
    assert bench.running.cancelled()


def pod(name):
    manifest = manifests.pod(name)
    manifest["metadata"]["uid"] = f"uid-{name}"
    return POD.convert(manifest)


def binds(count):
    return [Bind(pod(f"p{index}"), "n") for index in range(count)]


def events(count):
    return [Announce(POD, pod(f"p{index}"), "Normal", "Scheduled", "", at_s=1) for index in range(count)]


def condition(*, fence=False):
    return SetCondition(pod("waiting"), NotScheduled("Unschedulable", ""), at_s=1, fence=fence)


def test_the_engine_may_get_one_window_ahead_of_the_bindings_in_flight(bench):
    bench.submit(*binds(WINDOW_FIRST + 10))
    assert len(bench.in_flight()) == WINDOW_FIRST
    assert bench.writer.room_for_bindings == WINDOW_FIRST - 10


def test_each_request_gets_one_reply_that_names_it(bench):
    requests = binds(3)
    for request, status in zip(requests, (201, 409, 500), strict=True):
        bench.submit(request)
        bench.answer(status=status)
    bench.wait(60)
    assert [id(reply.request) for reply in bench.replies] == list(map(id, requests))
    assert [reply.outcome for reply in bench.replies] == [Outcome.DONE, Outcome.CONFLICT, Outcome.UNKNOWN]
    assert bench.writer.idle


def test_placeholders_and_victims_share_the_lane_of_the_bindings(bench):
    subject = pod("p")
    bench.submit(*binds(WINDOW_FIRST), Create(subject, {}), MarkPreempted(subject, "", at_s=1), Delete(subject))
    assert bench.writer.room_for_bindings == WINDOW_FIRST - 3


def test_an_answer_that_cannot_be_read_leaves_the_outcome_unknown(bench):
    bench.submit(condition())
    bench.answer(body=b"<html>")
    assert [reply.outcome for reply in bench.replies] == [Outcome.UNKNOWN]


def test_a_server_that_throttles_everything_is_left_alone_for_as_long_as_it_asks(bench):
    bench.submit(*binds(100))
    bench.answer(status=429, retry_after="10")
    assert [reply.retry_after_s for reply in bench.replies] == [10] * WINDOW_FIRST
    bench.wait(9.9)
    assert not bench.in_flight()
    bench.wait(0.2)
    assert len(bench.in_flight()) == WINDOW_FIRST // 2


def test_one_pod_that_is_always_throttled_delays_no_other(bench):
    for _ in range(20):
        bench.wait(1.1)
        bench.submit(Bind(pod("throttled"), "n"))
        bench.answer(status=429, retry_after="1")
    bench.submit(*binds(3))
    assert len(bench.in_flight()) == 3


def test_stuck_requests_give_up_their_slots_but_only_so_many(bench):
    bench.submit(*binds(500))
    bench.wait(LIMITS.stuck_after_s)
    assert len(bench.in_flight()) == 2 * WINDOW_FIRST
    for _ in range(10):
        bench.wait(LIMITS.stuck_after_s)
    assert len(bench.in_flight()) == WINDOW_FIRST + STUCK_MAX


def test_events_trickle_while_bindings_wait_and_then_take_a_whole_window(bench):
    bench.submit(*events(100), *binds(2 * WINDOW_FIRST))
    assert (len(bench.in_flight("/events")), bench.writer.room_for_conditions) == (1, 1)
    bench.answer("/events")
    assert not bench.in_flight("/events")
    bench.wait(TRICKLE_REST_S)
    assert len(bench.in_flight("/events")) == 1
    while bench.in_flight("/binding"):
        bench.answer("/binding")
    assert (len(bench.in_flight("/events")), bench.writer.room_for_conditions) == (WINDOW_FIRST, WINDOW_FIRST_COSTLY)


def test_a_fence_is_as_urgent_as_a_binding(bench):
    bench.submit(*(condition() for _ in range(100)))
    bench.submit(condition(fence=True))
    assert len(bench.in_flight()) == WINDOW_FIRST_COSTLY + 1


@pytest.mark.parametrize("status", [None, 429, 500])
def test_events_that_hang_or_fail_hold_up_neither_bindings_nor_conditions(bench, status):
    bench.submit(*events(100))
    if status:
        bench.answer(status=status)
    bench.submit(*binds(20), condition())
    assert (len(bench.in_flight("/binding")), len(bench.in_flight("/status"))) == (20, 1)


def test_the_rate_limit_covers_every_write_and_bindings_get_its_tokens_first(bench):
    bench.writer.rate.configure(qps=2, burst=3)
    bench.submit(*events(5), *binds(4))
    assert (len(bench.in_flight("/binding")), len(bench.in_flight("/events"))) == (3, 0)
    assert bench.writer.room_for_bindings == 1
    bench.wait(1)
    assert (len(bench.in_flight("/binding")), len(bench.in_flight("/events"))) == (4, 1)


def test_events_past_the_backlog_are_dropped_counted_and_logged_once(bench):
    with capture_logs() as logged:
        bench.submit(*events(LIMITS.event_backlog + 50))
    while bench.in_flight():
        bench.answer()
    assert (len(bench.sent), bench.writer.recorder.dropped) == (LIMITS.event_backlog, 50)
    assert [entry["event"] for entry in logged] == ["dropping Events"]


@pytest.mark.parametrize(("status", "tries", "dropped"), [(403, 1, 1), (409, 1, 0), (500, 4, 1), (429, 11, 0)])
def test_an_event_is_tried_again_only_if_that_may_help(bench, status, tries, dropped):
    bench.submit(*events(1))
    for _ in range(10):
        bench.answer(status=status)
        bench.wait(BACKOFF_MAX_S)
    assert (len(bench.sent), bench.writer.recorder.dropped) == (tries, dropped)
    assert len({each.call.body for each in bench.sent}) == 1


def test_a_flood_of_one_event_becomes_a_few_writes_of_its_count(bench):
    for _ in range(100):
        bench.submit(*events(1))
        bench.answer()
    bench.wait(LIMITS.event_repeat_s)
    assert bench.writes() == [("POST", None), ("PATCH", 2), ("PATCH", 100)]


def test_an_event_that_has_expired_is_created_again_with_its_count(bench):
    for status in (201, 404):
        bench.submit(*events(1))
        bench.answer(status=status)
    assert bench.writes() == [("POST", None), ("PATCH", 2), ("POST", 2)]
