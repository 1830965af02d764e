"""How many requests of one sort the API server will bear at a time."""

import math
from http import HTTPStatus

from moorage.kube.errors import ApiError
from moorage.kube.waiting import backoff_s

WINDOW_FIRST = 32
WINDOW_FIRST_COSTLY = 8  # For patches. Each takes the server three times as long as a binding.
WINDOW_MIN = 4  # Above one, so that a single pod which is throttled again and again cannot fill it.
WINDOW_MAX = 128
_FORGETTING = 1.0001  # The quickest time grows by this with each answer, so that one lucky answer is forgotten.
_INSTANT_S = 0.001  # The event loop's clock is no finer.
_THROTTLED_REST_S = 1  # If a 429 does not say.


class Window:
    """Grows by one for each full window that is answered promptly, and halves when the server throttles.

    More in flight helps with a server that is far away. With one that is busy, it only makes an urgent pod wait longer.

    Requests that were in flight together meet the same trouble, so it is counted once for each round trip.
    """

    def __init__(self, first: int = WINDOW_FIRST) -> None:
        self._first, self._size = first, float(first)
        self._quickest_s = math.inf
        self._failures = 0
        self._halved_s = self._failed_s = -math.inf

    @property
    def size(self) -> int:
        return int(self._size)

    def answered(self, took_s: float, *, full: bool) -> None:
        """It grows only while it is full, since otherwise nothing shows that a larger one would work."""
        self._failures, self._quickest_s = 0, min(took_s, self._quickest_s * _FORGETTING) or _INSTANT_S
        if full and (took_s <= 2 * self._quickest_s or self._size < self._first):
            self._size = min(self._size + 1 / self._size, WINDOW_MAX)

    def failed(self, error: ApiError, sent_s: float, now_s: float) -> float:
        """Take in a transient failure, and return how long the request's slot must back off."""
        if error.status == HTTPStatus.TOO_MANY_REQUESTS:
            if sent_s > self._halved_s:
                self._size, self._halved_s = max(self._size / 2, WINDOW_MIN), now_s
            return error.retry_after_s or _THROTTLED_REST_S
        if sent_s > self._failed_s or not self._failures:
            self._failures, self._failed_s = self._failures + 1, now_s
        return max(error.retry_after_s, backoff_s(self._failures))
