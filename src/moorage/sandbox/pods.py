"""What a pod would do if its containers were real: how long it runs, and the status it reports."""

import math
import re
from datetime import UTC, datetime

from moorage.config.syntax import BadValueError, duration_s, trimmed
from moorage.sandbox.client import Object

RUN_FOR = "moorage/run-time"  # As in a simulation.
STOP_FOR = "moorage/stop-for"

DEADLINE_EXCEEDED = {
    "reason": "DeadlineExceeded",
    "message": "Pod was active on the node longer than the specified deadline",
}

_DURATION = r"(\d+(?:\.\d+)?)([smhd]?)"  # As `sleep` takes it.
_UNIT_S = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
_READINESS = ("Initialized", "ContainersReady", "Ready")


def has_ended(pod: Object) -> bool:
    return pod["status"]["phase"] in {"Succeeded", "Failed"}


def run_time_s(pod: Object) -> float:
    """The annotation if there is one, else until the last container's `sleep` ends, else for ever."""
    if (annotated := _annotated_s(pod, RUN_FOR)) is not None:
        return annotated
    if pod["spec"]["restartPolicy"] == "Always":
        return math.inf
    return max(map(_sleep_s, pod["spec"]["containers"]))


def deadline_s(pod: Object) -> float:
    """How long the kubelet lets it run. A Job's deadline is for the Job controller to keep."""
    return float(pod["spec"].get("activeDeadlineSeconds", math.inf))


def stop_time_s(pod: Object) -> float:
    """How long the pod stays Terminating once it is deleted."""
    return _annotated_s(pod, STOP_FOR) or 0


def status_in(phase: str, pod: Object) -> Object:
    """The status that a kubelet reports when `pod` enters `phase`."""
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    started = pod["status"].get("startTime", now)
    running = phase == "Running"
    state: Object = {"running": {"startedAt": started}}
    if not running:
        code, reason = (0, "Completed") if phase == "Succeeded" else (143, "Error")
        state = {"terminated": {"exitCode": code, "reason": reason, "startedAt": started, "finishedAt": now}}
    return {
        "phase": phase,
        "startTime": started,
        "conditions": [
            *(other for other in pod["status"].get("conditions", ()) if other["type"] not in _READINESS),
            *({"type": kind, "status": str(running), "lastTransitionTime": now} for kind in _READINESS),
        ],
        "containerStatuses": [
            {"name": each["name"], "image": each["image"], "ready": running, "started": running, "state": state}
            for each in pod["spec"]["containers"]
        ],
    }


def _annotated_s(pod: Object, annotation: str) -> float | None:
    """As `sleep` takes a time, or as a simulation does."""
    text = trimmed(pod["metadata"].get("annotations", {}).get(annotation, ""))
    if match := re.fullmatch(_DURATION, text):
        return _seconds(match)
    try:
        seconds = duration_s(text)
    except BadValueError:
        return None
    return seconds if seconds >= 0 else None


def _sleep_s(container: Object) -> float:
    command_line = " ".join([*container.get("command", ()), *container.get("args", ())])
    match = re.search(rf"\bsleep +{_DURATION}\b", command_line)
    return _seconds(match) if match else math.inf


def _seconds(duration: re.Match[str]) -> float:
    return float(duration[1]) * _UNIT_S[duration[2]]
