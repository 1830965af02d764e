"""How Hypothesis runs here: the same examples every time, and no verdict that depends on the machine's speed."""

from hypothesis import HealthCheck, settings

repeatable = settings(derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow])
