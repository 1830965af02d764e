"""Asking the API server how pods have ended, since the watch leaves out those that have succeeded or failed."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress

from msgspec.structs import replace

from moorage.history.grouping import membership
from moorage.history.jobs import State
from moorage.history.notes import Note, Owner, PodNote
from moorage.model.ended_pod import EndedPod
from moorage.model.meta import Object
from moorage.model.pod import Pod

AT_ONCE = 25  # And no more for one batch.
LOOK_UP_S = 1
MISSED_MAX = 1000
MISSED_S = 5  # For all of them.

LookUp = Callable[[Object], Awaitable[EndedPod | None]]  # Whatever pod has that name now, in any phase.

_RECORDED = Owner("", "", "", ())  # The database knows whose they are.


async def tell_outcomes(look_up: LookUp, notes: list[Note]) -> None:
    """Changes the notes in place. A job ends as its last pod does, so only the last of each is looked up."""
    last = {
        membership(note).key or note.pod.uid: (index, note)
        for index, note in enumerate(notes)
        if type(note) is PodNote and note.ending is State.ENDED and not note.pod.is_placeholder
    }
    asked = list(last.values())[:AT_ONCE]
    found = await _finished(look_up, (note.pod for _, note in asked), LOOK_UP_S)
    for index, note in asked:
        if (ended := found.get(note.pod.uid)) is not None:
            notes[index] = replace(note, ending=_outcome(ended.pod))


async def missed_ends(look_up: LookUp, pods: Iterable[Object], now_s: int) -> list[PodNote]:
    """Of pods that ended while nothing was being recorded, and whose status says when. The earliest comes first."""
    notes = [
        PodNote(min(at_s, now_s), pod, _RECORDED, pod.request, None, pod.scheduled_s or None, ending=_outcome(pod))
        for pod, at_s in (await _finished(look_up, pods, MISSED_S)).values()
        if at_s
    ]
    return sorted(notes, key=lambda note: note.at_s)


async def _finished(look_up: LookUp, pods: Iterable[Object], time_s: float) -> dict[str, EndedPod]:
    """By UID, as many as can be read in that time."""
    found, turns = dict[str, EndedPod](), asyncio.Semaphore(AT_ONCE)

    async def read(pod: Object) -> None:
        async with turns:
            if (ended := await look_up(pod)) is not None and ended.pod.uid == pod.uid and ended.pod.finished:
                found[pod.uid] = ended

    with suppress(TimeoutError):
        async with asyncio.timeout(time_s):
            await asyncio.gather(*map(read, pods))
    return found


def _outcome(pod: Pod) -> State:
    return State.FAILED if pod.failed else State.SUCCEEDED
