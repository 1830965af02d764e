"""What the headings of a CSV of jobs mean."""

import re
from collections.abc import Collection
from typing import NamedTuple

from moorage.simulator.replay.traces.cells import BYTES, CORES, SECONDS

GPU = "nvidia.com/gpu"
SUBMIT, RUN_TIME, LIMIT = "submit", "run time", "limit"
REQUIRED = SUBMIT, RUN_TIME

# In lower case, with nothing but letters.
_SPELLINGS = {
    "name": "name job jobname id jobid",
    SUBMIT: "submit submittime submitted submittedat submitdate submission submissiontime arrival arrivaltime",
    RUN_TIME: "runtime run duration elapsed elapsedtime",
    LIMIT: "limit timelimit deadline activedeadline",
    "pods": "pods podcount numpods replicas workers",
    "cpu": "cpu cpus vcpu vcpus vcore vcores cores numcpu numcpus",
    "memory": "memory mem ram",
    GPU: "gpu gpus numgpu numgpus",
    "queue": "queue queuename",
    "user": "user username owner",
    "group": "group",
    "namespace": "namespace",
    "priority": "priority",
    "gang": "gang isgang",
}
_MEANINGS = {spelling: meaning for meaning, spellings in _SPELLINGS.items() for spelling in spellings.split()}
_UNITS: dict[str, Collection[str]] = {
    SUBMIT: {*SECONDS, "utc"},
    RUN_TIME: SECONDS,
    LIMIT: SECONDS,
    "cpu": CORES,
    "memory": BYTES,
}
_EXTENDED_RESOURCE = re.compile(r"[a-z0-9-]+(?:\.[a-z0-9-]+)+/[A-Za-z0-9][\w.-]*", re.ASCII)


class Column(NamedTuple):
    meaning: str  # A key of `_SPELLINGS`, or the name of an extended resource.
    unit: str = ""  # Of the cells that have none of their own.


def column_for(heading: str) -> Column | None:
    if _EXTENDED_RESOURCE.fullmatch(heading):
        return Column(heading)
    if _EXTENDED_RESOURCE.fullmatch(heading.lower()):
        return Column(heading.lower())
    letters = letters_of(heading).replace("perpod", "")
    for size in range(len(letters), 0, -1):
        meaning, unit = _MEANINGS.get(letters[:size]), letters[size:].removeprefix("in")
        if meaning and (size == len(letters) or unit in _UNITS.get(meaning, ())):
            return Column(meaning, "" if unit == "utc" else unit)
    return None


def letters_of(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.lower())
