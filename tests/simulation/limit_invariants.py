"""No pod is placed beyond a limit. That is judged as it is placed, since a limit may fall before the binding lands."""

from functools import partial

from tests.reference_limits import Charge, broken_limit, charges, growth


def guard_limits(process):
    binder, holds = process.engine.binder, process.engine.placer.holds
    binder.start = partial(_start, process, binder.start)
    holds.promise = partial(_promise, process, holds.promise)


def _start(process, start, record, choice):
    if process.simulation.checking and not record.is_swapped:
        # A promise binds those who come after it, and not those who had one too or are of a gang that has.
        sees_promises = not (record.is_promised or record.gang)
        beside = charges(each for each in _others(process, record) if sees_promises or not each.is_promised)
        if any(each.application is record.application for each in _others(process, record)):
            beside.append(Charge(record.application, {"pods": 0}))  # Even a promise has given it its slot.
        assert not broken_limit(process.engine, *charges([record]), beside), f"{record} is placed beyond a limit"
    start(record, choice)


def _promise(process, promise, record, choice, awaited):
    """A pod that takes over a placeholder answers only for what it needs more."""
    if process.simulation.checking and record.is_swapped:
        asked = Charge(record.application, growth(awaited[0].pod, record))
        beside = charges(_others(process, record))
        assert not broken_limit(process.engine, asked, beside), f"{record} outgrows its placeholder beyond a limit"
    promise(record, choice, awaited)


def _others(process, record):
    return (each for each in process.engine.records.values() if each.node and each is not record)
