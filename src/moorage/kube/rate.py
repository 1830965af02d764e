"""The limit on writes that an administrator can set with `kubernetes.qps` and `kubernetes.burst`."""

import math

YUNIKORN_DEFAULT = 1000  # Stands for whichever of the two is not set.


class RateLimit:
    """A token bucket that can be resized in use. It limits nothing until it is configured."""

    def __init__(self) -> None:
        self.per_s = math.inf
        self._burst = self._tokens = math.inf
        self._filled_s = 0.0

    def configure(self, qps: float | None, burst: int | None) -> None:
        if qps is None and burst is None:
            self.per_s = self._burst = self._tokens = math.inf
        else:
            self.per_s, self._burst = qps or YUNIKORN_DEFAULT, burst or YUNIKORN_DEFAULT

    def take(self, now_s: float) -> float:
        """Spend a token and return zero, or return how long it will be until there is one."""
        if self.per_s == math.inf:
            return 0
        self._tokens = min(self._tokens + (now_s - self._filled_s) * self.per_s, self._burst)
        self._filled_s = now_s
        if self._tokens < 1:
            return (1 - self._tokens) / self.per_s
        self._tokens -= 1
        return 0
