"""The weeks before the demo begins, as a scheduler would have recorded them."""

from collections.abc import Iterator
from random import Random

from moorage.engine.view import DAY_S, Account, Past, Used, date_of, day_of
from moorage.model.resources import exact, rounded
from moorage.simulator.api_server import Manifest
from moorage.simulator.demo_cluster import GPU, GPU_MODELS, NAMESPACE
from moorage.simulator.demo_jobs import HABITS, Habit

DAYS = 45  # Back to the first of last month.
_WEEKEND_PART = 0.45
_SATURDAY = 5


def record(now_s: int) -> Iterator[Manifest]:
    """It is the same for every seed, since the demo's budgets are cut to fit it."""
    chance, today = Random(0), day_of(now_s)
    days = {
        day: dict(row for habit in HABITS for row in _rows(habit, day, min(now_s - day * DAY_S, DAY_S), chance))
        for day in range(today - DAYS, today + 1)
    }
    return Past.of_days(days, now_s).config_maps(NAMESPACE)


def _rows(habit: Habit, day: int, seconds: int, chance: Random) -> Iterator[tuple[Account, Used]]:
    """The first of a habit's users has had twice the share of the second."""
    request = {**rounded(exact(dict(habit.requests))).named(), "pods": 1}
    pods = habit.past_pods * (_WEEKEND_PART if date_of(day).weekday() >= _SATURDAY else 1)
    models = GPU_MODELS if GPU in request else ("",)
    for place, user in enumerate(habit.users if pods else (), 1):
        for model in models:
            pod_s = round(seconds * pods / place / len(models) * chance.uniform(0.6, 1.4))
            yield Account(habit.queue, user, habit.namespace, model), {name: n * pod_s for name, n in request.items()}
