"""A costly selector is tried a little in each slice, and holds up only the pods that use it."""

import pytest

from moorage.engine.engine import Budget
from moorage.fit.devices import cel, offer, offers
from moorage.model.kinds import DEVICE_CLAIM, DEVICE_SLICE
from tests.device_manifests import (
    ATTRIBUTES,
    DEVICES,
    device,
    device_claim,
    device_class,
    device_slice,
    user_of,
    wanted,
)
from tests.manifests import node
from tests.queue_files import document, identity, queue

ALLOWANCE = 6000  # Enough for about ten evaluations.


def ending_in(suffix):
    return f'{ATTRIBUTES}.uuid.endsWith("{suffix}")'


def claiming(name, *selectors, **options):
    return device_claim(name, wanted(*selectors, **options)), user_of(
        name, name=name, app=name, annotations=identity("root.a")
    )


def eight_gpus(name):
    return device_slice(name, *(device(f"gpu{i}", uuid=f"{name}-{i}") for i in range(8)))


@pytest.fixture(autouse=True)
def _nodes(cluster):
    cluster.scheduler.budget = Budget(selector_cost=ALLOWANCE)
    cluster.set_queues(document(queue("a", maximum={DEVICES: 4})))
    for name in (f"n{number}" for number in range(10)):
        cluster.create(node(name), eight_gpus(name))
    cluster.settle(device_class())


@pytest.fixture
def evaluations(cluster, monkeypatch):
    """How many each slice has made."""
    counts, evaluate, decide = [0], cel.evaluate, cluster.engine.decide

    def counted(*arguments):
        counts[-1] += 1
        return evaluate(*arguments)

    monkeypatch.setattr(cel, "evaluate", counted)
    monkeypatch.setattr(cluster.engine, "decide", lambda *arguments: counts.append(0) or decide(*arguments))
    return counts


def test_no_slice_makes_many_evaluations_and_the_pod_starts_after_the_last(cluster, evaluations):
    cluster.settle(*claiming("p", ending_in("n3-5")))
    assert cluster.placed() == {"p": "n3"}
    assert sum(evaluations) > 80
    assert max(evaluations) < 20


def test_a_pod_with_a_cheap_selector_overtakes_those_with_costly_ones(cluster):
    order = []
    cluster.server.watchers.append(
        lambda event: getattr(event.subject, "node", "") and order.append(event.subject.name)
    )
    costly = [each for name in "abc" for each in claiming(name, ending_in("-5"))]
    cluster.settle(*costly, *claiming("z", f'{ATTRIBUTES}.uuid == "n0-0"'))
    assert (order[0], set(order)) == ("z", set("abcz"))


def test_a_claim_for_all_devices_is_held_to_its_quota_once_they_have_been_counted(cluster):
    cluster.settle(*claiming("eight", f'{ATTRIBUTES}.uuid.startsWith("n0")', count=None))
    assert not cluster.placed()
    assert cluster.pod("eight").condition.message.startswith(f"Held by the maximum of 4 {DEVICES}")


def test_a_slice_that_changes_in_the_middle_of_its_pool_is_judged_again(cluster, monkeypatch):
    evaluate, replaced = cel.evaluate, []

    def replace_it(expression, driver, attributes, capacity):
        if attributes and attributes[0][1].string == "n3-0" and not replaced:
            replaced.append(DEVICE_SLICE.convert(device_slice("n3", device("gpu0", uuid="new"))))
            cluster.engine.cluster.devices.set_slice(replaced[0].key, replaced[0])
        return evaluate(expression, driver, attributes, capacity)

    monkeypatch.setattr(cel, "evaluate", replace_it)
    cluster.settle(*claiming("p", ending_in("n3-5")))
    assert replaced
    assert "no devices to be had" in cluster.pod("p").condition.message


def test_a_selector_is_given_up_once_all_its_evaluations_cost_too_much(cluster, evaluations, monkeypatch):
    monkeypatch.setattr(offer, "COST_MAX", 3 * ALLOWANCE)
    cluster.settle(*claiming("p", ending_in("n3-5")))
    assert (cluster.pod("p").condition.reason, sum(evaluations) < 80) == ("SchedulerError", True)
    assert f"`{ending_in('n3-5')}` is too costly" in cluster.pod("p").condition.message


def test_a_freed_device_has_no_selector_evaluated_again_however_many_wait(cluster, evaluations, monkeypatch):
    monkeypatch.setattr(offers, "SPARE_OFFERS_MAX", 1)
    cluster.settle(*claiming("holder", ending_in("n0-0")))
    cluster.settle(*(each for i in range(4) for each in claiming(f"p{i}", ending_in("n0-0") + " " * (i + 1))))
    before = sum(evaluations)
    cluster.finish("holder")
    cluster.server.delete(DEVICE_CLAIM, "default/holder")
    cluster.settle()
    assert (len(cluster.placed()), "holder" in cluster.placed(), sum(evaluations)) == (1, False, before)
