"""YuniKorn's numbers for what an event record is about, how that changed, and in what respect."""

from typing import NamedTuple

from moorage.engine.facts import Ending
from moorage.queues.application import State

REQUEST, APP, NODE, QUEUE, USERGROUP = range(1, 6)
NONE, SET, ADD, REMOVE = range(4)


class Code(NamedTuple):
    type: int
    change: int
    detail: int = 0


def _both(type_: int, detail: int) -> dict[int, Code]:
    """By the sign of the change."""
    return {1: Code(type_, ADD, detail), -1: Code(type_, REMOVE, detail)}


REQUEST_NOTE = Code(REQUEST, NONE)

APP_NEW, APP_GONE = Code(APP, ADD, 203), Code(APP, REMOVE)
APP_ALLOCATION, APP_REQUEST = Code(APP, ADD, 200), Code(APP, ADD, 201)
REQUEST_CANCELLED, REQUEST_TIMED_OUT = Code(APP, REMOVE, 100), Code(APP, REMOVE, 102)
APP_STATES = {
    State.REJECTED: Code(APP, SET, 202),
    State.ACCEPTED: Code(APP, SET, 204),
    State.RUNNING: Code(APP, SET, 206),
    State.COMPLETING: Code(APP, SET, 207),
    State.COMPLETED: Code(APP, SET, 208),
    State.FAILING: Code(APP, SET, 209),
    State.FAILED: Code(APP, SET, 210),
    State.RESUMING: Code(APP, SET, 211),
}
APP_RELEASES = {
    Ending.ORDINARY: Code(APP, REMOVE, 500),
    Ending.PREEMPTED: Code(APP, REMOVE, 501),
    Ending.TIMED_OUT: Code(APP, REMOVE, 502),
    Ending.REPLACED: Code(APP, REMOVE, 503),
    Ending.NODE_REMOVED: Code(APP, REMOVE, 504),
}
APP_ROLLED_BACK = APP_RELEASES[Ending.ORDINARY]
APP_HELD_BY_QUEUE = {1: Code(APP, NONE, 213), -1: Code(APP, NONE, 214)}
APP_HELD_BY_QUOTA = {1: Code(APP, NONE, 215), -1: Code(APP, NONE, 216)}

NODE_ADDED, NODE_REMOVED = Code(NODE, ADD), Code(NODE, REMOVE, 300)
NODE_SCHEDULABLE, NODE_CAPACITY = Code(NODE, SET, 302), Code(NODE, SET, 304)
NODE_ALLOCATION, NODE_RESERVATION = _both(NODE, 303), _both(NODE, 306)

QUEUE_CONFIGURED, QUEUE_DYNAMIC, QUEUE_APP = _both(QUEUE, 0), _both(QUEUE, 401), _both(QUEUE, 405)
QUEUE_TYPE, QUEUE_MAX, QUEUE_GUARANTEED = (Code(QUEUE, SET, detail) for detail in (402, 403, 404))
QUEUE_PREEMPTION = Code(QUEUE, SET, 407)

# These name nobody. Any other record is shown only to those who see its namespace.
ABOUT_THE_CLUSTER = frozenset(
    (
        *(NODE_ADDED, NODE_REMOVED, NODE_SCHEDULABLE, NODE_CAPACITY),
        *(*QUEUE_CONFIGURED.values(), *QUEUE_DYNAMIC.values()),
        *(QUEUE_TYPE, QUEUE_MAX, QUEUE_GUARANTEED, QUEUE_PREEMPTION),
    )
)

USER_LIMIT, GROUP_LIMIT, GROUP_LINK = (
    {1: Code(USERGROUP, SET, detail), -1: Code(USERGROUP, REMOVE, detail)} for detail in (600, 601, 602)
)
USER_RESOURCE, GROUP_RESOURCE = _both(USERGROUP, 603), _both(USERGROUP, 604)
