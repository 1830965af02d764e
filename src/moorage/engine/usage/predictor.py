"""How long a pod will run, going by the last runs of pods like it."""

import math
import re
from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from moorage.engine.core.pod_info import PodInfo
from moorage.engine.usage.meter import USER_LENGTH_MAX
from moorage.engine.usage.record import RunRow
from moorage.model.pod import Pod
from moorage.model.resources import Resources

RUNS_KEPT = 3
LIKENESSES_MAX = 12_000
GUESS_S = 3600
RAISE_MIN_S = 60
ANY_LIMIT = -1

_TEXT_MAX = 200
# What tells one run from the next in a name: a hash, one of Kubernetes' random suffixes, or a number.
_SERIAL = re.compile(r"[-.](?:[a-f]*[0-9][0-9a-f]*|[bcdfghjklmnpqrstvwxz2456789]{5,10})(?=[-.]|$)|[0-9]+(?=[-.]|$)")

Likeness = tuple[str, str, str, int]  # A user, a family, a size and a time limit. Any but the user may be left open.


class Prediction(NamedTuple):
    typical_s: int  # The geometric mean of the runs.
    longest_s: int
    runs: int  # Zero for a guess.


_GUESS = Prediction(GUESS_S, GUESS_S, 0)


@dataclass(slots=True)
class _Runs:
    times_s: list[int]
    gang: str = ""  # That of the last run, with its end.
    ended_s: float = 0
    prediction: Prediction | None = None


class Predictor:
    def __init__(self) -> None:
        self._runs = OrderedDict[Likeness, _Runs]()  # The one that has run last comes last.

    def __bool__(self) -> bool:
        return bool(self._runs)

    def predict(self, info: PodInfo) -> Prediction | None:
        """None for a pod that is not expected to end: a service's, a DaemonSet's, or one that has no user."""
        return self.predict_for(info.pod, info.application.user, info.job_size) if info.application else None

    def predict_for(self, pod: Pod, user: str, job_size: int) -> Prediction | None:
        if not _is_batch_work(pod):
            return None
        for likeness in _likenesses(pod, user, job_size):
            if (runs := self._runs.get(likeness)) is not None:
                if runs.prediction is None:
                    times_s = runs.times_s
                    typical_s = round(math.prod(times_s) ** (1 / len(times_s)))
                    runs.prediction = Prediction(typical_s, max(times_s), len(times_s))
                return runs.prediction
        return _GUESS

    def learn(self, info: PodInfo, now_s: float) -> None:
        """The pod has run to its end. The members of a gang make one run, as long as the longest of them."""
        if info.application is None or not _is_batch_work(info.pod):
            return
        run_s, gang = max(round(now_s - info.bound_s), 1), info.gang.title if info.gang else ""
        for likeness in _likenesses(info.pod, info.application.user, info.job_size):
            if (runs := self._runs.get(likeness)) is None:
                self._runs[likeness] = _Runs([run_s], gang, now_s)
                if len(self._runs) > LIKENESSES_MAX:
                    self._runs.popitem(last=False)
                continue
            if gang and gang == runs.gang and info.bound_s <= runs.ended_s - 1:
                runs.times_s[-1] = max(runs.times_s[-1], run_s)
            else:
                runs.times_s = [*runs.times_s[1 - RUNS_KEPT :], run_s]
            runs.gang, runs.ended_s, runs.prediction = gang, now_s, None
            self._runs.move_to_end(likeness)

    def rows(self) -> Iterator[RunRow]:
        """The latest first. It may learn more while they are being read."""
        return ((*likeness, runs.times_s) for likeness, runs in reversed(list(self._runs.items())))

    def restore(self, rows: list[RunRow]) -> None:
        stored = ((row[:4], [min(max(each, 1), 2**40) for each in row[4][-RUNS_KEPT:]]) for row in reversed(rows))
        self._runs = OrderedDict({likeness: _Runs(times_s) for likeness, times_s in stored if times_s} | self._runs)


def raised(predicted_s: int, elapsed_s: float) -> int:
    """A prediction that is outrun doubles, so one that is far too short is soon put right."""
    while predicted_s <= elapsed_s:
        predicted_s += max(predicted_s, RAISE_MIN_S)
    return predicted_s


def family_of(pod: Pod) -> str:
    """What the runs of one program have in common: a name without its suffixes, and an image without its tag."""
    return _family(pod.controller.name if pod.controller else pod.name.rstrip("0123456789"), pod.image)


def without_image(family: str) -> str:
    """The family that the same pods would have if they named no image."""
    return "".join(family.partition(" ")[:2])


@lru_cache(maxsize=4096)
def _family(name: str, image: str) -> str:
    registry, slash, rest = image.partition("@")[0].rpartition("/")
    return f"{_SERIAL.sub('', name).rstrip('-')} {registry}{slash}{rest.partition(':')[0]}"[:_TEXT_MAX]


@lru_cache(maxsize=1024)
def _size(pods: int, request: Resources) -> str:
    return f"{pods} x {','.join(f'{name}={amount}' for name, amount in request.named().items())}"[:_TEXT_MAX]


def _likenesses(pod: Pod, user: str, job_size: int) -> tuple[Likeness, ...]:
    """The closest first."""
    user = user[:USER_LENGTH_MAX]
    size, limit_s = _size(job_size, pod.request), pod.time_limit.seconds if pod.time_limit else 0
    return (
        (user, family_of(pod), size, limit_s),
        (user, "", size, limit_s),
        (user, "", "", limit_s),
        (user, "", "", ANY_LIMIT),
    )


def _is_batch_work(pod: Pod) -> bool:
    return not (pod.is_replica or pod.is_placeholder or pod.constraints.lifelong)
