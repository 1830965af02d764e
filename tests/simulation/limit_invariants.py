"""No pod is placed beyond a limit. That is judged as it is placed, since a limit may fall before the binding lands."""

from tests.reference_limits import Charge, broken_limit, charges, growth


def check_within_limits(process, record):
    if record.is_swapped:
        assert record in process.judged_swaps, f"{record} took over a placeholder, and was never judged"
        return
    # A nomination counts against later pods, but not against those that had one too or whose gang has.
    sees_promises = not (record.is_promised or record.gang)
    beside = charges(each for each in _others(process, record) if sees_promises or not each.is_promised)
    if any(each.application is record.application for each in _others(process, record)):
        beside.append(Charge(record.application, {"pods": 0}))  # Even a nomination has given it its slot.
    assert not broken_limit(process.engine, *charges([record]), beside), f"{record} is placed beyond a limit"
    process.simulation.feats["placement under a limit"] += bool(record.application.limits)


def check_swap_within_limits(process, record, placeholder):
    """A pod that takes over a placeholder answers only for what it needs more."""
    process.judged_swaps.add(record)
    asked, beside = Charge(record.application, growth(placeholder.pod, record)), charges(_others(process, record))
    assert not broken_limit(process.engine, asked, beside), f"{record} outgrows its placeholder beyond a limit"


def _others(process, record):
    return (each for each in process.engine.records.values() if each.node and each is not record)
