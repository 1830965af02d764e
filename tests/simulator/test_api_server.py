"""The model API server creates and removes pods as the real one does in `tests/cluster/test_writes.py`."""

import pytest

from moorage.engine.commands import Bind, Create, Delete, MarkPreempted
from moorage.engine.events import Outcome
from moorage.model.kinds import POD
from moorage.model.meta import Object
from moorage.simulator.api_server import ApiServer
from moorage.simulator.timeline import EPOCH_S, Timeline
from tests.gang_manifests import priority_class
from tests.manifests import pod


@pytest.fixture
def timeline():
    return Timeline()


@pytest.fixture
def server(timeline):
    return ApiServer(timeline)


def test_a_pod_is_created_once_with_the_rank_of_its_class(server):
    server.create(priority_class("polite", 7) | {"preemptionPolicy": "Never"})
    request = Create(Object("default", "p", "", 0), pod("p", priorityClassName="polite"))
    made = server.serve(request).subject
    assert (made.priority, made.may_preempt) == (7, False)
    assert server.serve(request).outcome is Outcome.CONFLICT


@pytest.mark.parametrize("spec", [{}, {"nodeName": "n", "terminationGracePeriodSeconds": 0}])
def test_a_pod_with_nothing_to_wait_for_goes_at_once_and_its_namesake_stays(server, spec):
    first = server.create(pod("p", **spec))
    assert server.serve(Delete(first)).outcome is Outcome.DONE
    namesake = server.create(pod("p"))
    outcomes = [server.serve(request).outcome for request in (MarkPreempted(first, "", EPOCH_S), Delete(first))]
    assert (outcomes, server.views(POD)) == ([Outcome.REFUSED, Outcome.CONFLICT], [namesake])


def test_a_running_victim_keeps_its_conditions_and_its_first_deadline(server, timeline):
    stale = server.create(pod("p", annotations={"internal.yunikorn.apache.org/placeholder": "true"}))
    for request in (Bind(stale, "n"), MarkPreempted(stale, "", EPOCH_S), Delete(stale), Delete(stale)):
        assert server.serve(request).outcome is Outcome.DONE
        timeline.now_s += 1
    (victim,) = server.views(POD)
    assert (victim.scheduled_s, victim.was_preempted, victim.deadline_s) == (EPOCH_S, True, EPOCH_S + 2 + 30)
