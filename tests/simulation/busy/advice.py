"""What a waiting pod is told is true."""

import re
from dataclasses import replace

from moorage.engine.explain.explainer import Explainer

_FEWER_CORES = re.compile(r"To (?:fit \S+|open \d+ nodes), ask for (\d+) CPUs? instead of \d+\.")
_FREE_CORES = re.compile(r"To fit (\S+), free (\d+) CPUs? there\.")
_TIME_LIMIT = re.compile(r"It could go around with a time limit of at most ([\d,]+) s")


def check_is_told_of_kept_room(simulation, job):
    """For a job that fits the free room."""
    answer = _explain(simulation, job)
    assert not answer.can_start, f"{job} waits, and is told: {answer.summary}"
    assert "kept" in " ".join(answer.reasons), f"{job} fits, and is told: {answer.reasons}"


def advised_changes(simulation, job):
    """Each piece of advice in a single pod's condition and explanation, with the job as it would be after it."""
    told = _all_it_is_told(simulation, job)
    for match in _FEWER_CORES.finditer(told):
        yield match[0], replace(job, sizes=[int(match[1])])
    for match in _TIME_LIMIT.finditer(told):
        if (limit_s := int(match[1].replace(",", "")) - 1) > 0:  # A second may pass before it is placed.
            yield match[0], replace(job, limit_s=limit_s)


def advised_room(simulation, job):
    """Each piece of advice to free cores, with the node and how many."""
    return [(match[0], match[1], int(match[2])) for match in _FREE_CORES.finditer(_all_it_is_told(simulation, job))]


def _all_it_is_told(simulation, job):
    answer, condition = _explain(simulation, job), simulation.pod(f"{job.name}-0").condition
    return " ".join([condition.message if condition else "", *answer.reasons, *answer.advice])


def _explain(simulation, job):
    return Explainer(simulation.engine, simulation.timeline.now_s).explain(simulation.pod(f"{job.name}-0"))
