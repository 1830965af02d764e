"""No pod is placed beyond a limit. That is judged as it is placed, since a limit may fall before the binding lands."""

from tests.reference_limits import Charge, broken_limit, charges, growth


def check_within_limits(process, info):
    if info.is_swapped:
        assert info in process.judged_swaps, f"{info} took over a placeholder, and was never judged"
        return
    # A nomination counts against later pods, but not against those that had one too or whose gang has.
    sees_promises = not (info.is_nominated or info.gang)
    beside = charges(each for each in _others(process, info) if sees_promises or not each.is_nominated)
    if any(each.application is info.application for each in _others(process, info)):
        beside.append(Charge(info.application, {"pods": 0}))  # Even a nomination has given it its slot.
    assert not broken_limit(process.engine, *charges([info]), beside), f"{info} is placed beyond a limit"
    process.simulation.feats["placement under a limit"] += bool(info.application.limits)


def check_swap_within_limits(process, info, placeholder):
    """A pod that takes over a placeholder answers only for what it needs more."""
    process.judged_swaps.add(info)
    asked, beside = Charge(info.application, growth(placeholder.pod, info)), charges(_others(process, info))
    assert not broken_limit(process.engine, asked, beside), f"{info} outgrows its placeholder beyond a limit"


def _others(process, info):
    return (each for each in process.engine.pods.values() if each.node and each is not info)
