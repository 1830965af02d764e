import pytest

from moorage.kube.errors import ApiError
from moorage.kube.rate import RateLimit
from moorage.kube.waiting import BACKOFF_FIRST_S, BACKOFF_MAX_S
from moorage.kube.window import WINDOW_MAX, WINDOW_MIN, Window

THROTTLED = ApiError.answered(b"", 429, retry_after="7")
BROKEN = ApiError.answered(b"", 500)


def test_the_window_grows_slowly_and_only_while_it_is_used_up():
    window = Window()
    for _ in range(1000):
        window.answered(0.05, full=False)
    assert window.size == 32
    for _ in range(33):
        window.answered(0.05, full=True)
    assert window.size == 33
    for _ in range(10_000):
        window.answered(0.05, full=True)
    assert window.size == WINDOW_MAX


def test_a_server_that_only_answers_more_slowly_gets_no_larger_window():
    window = Window()
    window.answered(0.003, full=False)
    for _ in range(5000):
        window.answered(0.05, full=True)
    assert window.size == 32
    window.failed(THROTTLED, sent_s=0, now_s=1)
    for _ in range(5000):
        window.answered(0.05, full=True)
    assert window.size == 32


def test_throttling_halves_the_window_once_for_each_round_trip():
    window = Window()
    assert [window.failed(THROTTLED, sent_s=0, now_s=1) for _ in range(32)] == [7] * 32
    assert window.size == 16
    for second in range(2, 20):
        window.failed(THROTTLED, sent_s=second, now_s=second + 0.5)
    assert window.size == WINDOW_MIN


def test_slots_rest_longer_with_each_round_of_failures_until_a_request_gets_through():
    window = Window()
    assert max(window.failed(BROKEN, sent_s=0, now_s=1) for _ in range(32)) <= BACKOFF_FIRST_S
    rests_s = [window.failed(BROKEN, sent_s=second, now_s=second + 0.5) for second in range(2, 2000)]
    assert BACKOFF_MAX_S / 2 < rests_s[-1] <= BACKOFF_MAX_S
    window.answered(0.05, full=False)
    assert window.failed(BROKEN, sent_s=3000, now_s=3001) <= BACKOFF_FIRST_S


def taken(rate, now_s):
    return sum(not rate.take(now_s) for _ in range(5000))


@pytest.mark.parametrize(
    ("qps", "burst", "at_once", "a_quarter_second_later"),
    [(None, None, 5000, 5000), (8, 10, 10, 2), (8, None, 1000, 2), (None, 500, 500, 250)],
)
def test_the_rate_limit_allows_a_burst_and_then_a_steady_rate(qps, burst, at_once, a_quarter_second_later):
    rate = RateLimit()
    rate.configure(qps, burst)
    assert (taken(rate, 100), taken(rate, 100.25)) == (at_once, a_quarter_second_later)


def test_the_rate_limit_says_when_to_come_back_and_can_be_lifted():
    rate = RateLimit()
    rate.configure(0.5, 1)
    assert (rate.take(100), rate.take(100), rate.take(101)) == (0, 2, 1)
    rate.configure(None, None)
    assert rate.take(101) == 0
