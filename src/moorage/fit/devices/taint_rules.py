"""Putting the taints of DeviceTaintRules on the devices that they select."""

from collections.abc import Hashable, Mapping

from msgspec.structs import replace

from moorage.fit.devices.selectors import Selector
from moorage.model.device_taints import TaintSelector
from moorage.model.devices import Device, DeviceClass, PoolId
from moorage.model.node import Taint
from moorage.model.steps import at_once


class TaintRules:
    def __init__(self, classes: Mapping[str, DeviceClass]) -> None:
        self.rules: dict[Hashable, tuple[TaintSelector, Taint]] = {}
        self._classes = classes

    def applied_to(self, pool_id: PoolId, devices: tuple[Device, ...]) -> tuple[Device, ...]:
        for selector, taint in self.rules.values():
            if selector.covers(pool_id) and (selected := self._selected(selector, devices)):
                devices = tuple(
                    replace(each, taints=(*each.taints, taint)) if each.id[1] in selected else each for each in devices
                )
        return devices

    def _selected(self, selector: TaintSelector, devices: tuple[Device, ...]) -> set[str]:
        """As in Kubernetes, a missing class or a failing expression selects nothing."""
        expressions = selector.expressions
        if selector.device_class_name:
            if (device_class := self._classes.get(selector.device_class_name)) is None:
                return set()
            expressions += device_class.selectors
        chosen = [device for device in devices if selector.device in ("", device.id[1])]
        for expression in expressions:
            verdicts = at_once(Selector(expression).judge(chosen)) if chosen else []  # An administrator wrote it.
            chosen = [device for device, verdict in zip(chosen, verdicts, strict=True) if verdict is True]
        return {device.id[1] for device in chosen}
