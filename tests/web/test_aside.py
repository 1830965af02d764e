import asyncio
import errno
import multiprocessing
import os
import time

import pytest

from moorage.config.queues.reader import read_queues
from moorage.web.pacing import aside
from moorage.web.pacing.aside import AsideError, read_queues_aside, run_aside
from moorage.web.pacing.forked import run_forked
from tests.config.queues.documents import document, wide


def workers():
    return multiprocessing.active_children()


@pytest.mark.parametrize("text", [document(), wide(1000).encode(), "a: &a ["], ids=["small", "large", "broken"])
def test_the_reading_is_the_same_wherever_it_is_made(text):
    assert asyncio.run(read_queues_aside(text)) == read_queues(text)


def test_a_long_job_runs_in_another_process():
    assert asyncio.run(run_aside(os.getppid, is_quick=False)) == os.getpid()


def test_a_forked_job_sees_our_memory_and_cannot_change_it():
    numbers = [1, 2]
    assert asyncio.run(run_forked(numbers.pop)) == 2
    assert numbers == [1, 2]


def test_a_process_that_dies_is_reported():
    with pytest.raises(AsideError, match="status 9"):
        asyncio.run(run_aside(os._exit, 9, is_quick=False))


def test_a_process_that_is_late_is_ended(monkeypatch):
    monkeypatch.setattr(aside, "TIME_MAX_S", 0.05)
    with pytest.raises(AsideError, match="took more than"):
        asyncio.run(run_aside(time.sleep, 3600, is_quick=False))
    assert not workers()


def test_a_cancelled_job_takes_its_process_with_it():
    async def cancel():
        job = asyncio.create_task(run_aside(time.sleep, 3600, is_quick=False))
        await asyncio.sleep(0)
        job.cancel()
        await asyncio.wait([job])

    asyncio.run(cancel())
    assert not workers()


def test_without_processes_a_small_document_is_still_read_and_others_are_refused(monkeypatch):
    def refuse(_):
        raise OSError(errno.EAGAIN, os.strerror(errno.EAGAIN))

    monkeypatch.setattr(multiprocessing.context.SpawnProcess, "start", refuse)
    assert asyncio.run(read_queues_aside(document())).config
    for text in (wide(1000), document("name: &anchored a")):
        [finding] = asyncio.run(read_queues_aside(text)).findings
        assert "No process could be started" in finding.problem
