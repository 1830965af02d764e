"""What is still to be done before a placed pod's volumes and devices are its own.

The answer is worked out afresh from the real objects each time, so it does not matter in what order news arrives, or
whether another pod that shares a claim has done some of the work.
"""

from moorage.engine.commands import Create, Patch
from moorage.engine.writers.binding.device_steps import DeviceSteps
from moorage.engine.writers.binding.extended_steps import ExtendedSteps
from moorage.engine.writers.binding.steps import Broken, Step, Wait
from moorage.engine.writers.binding.volume_steps import VolumeSteps, is_unpinning
from moorage.fit.cluster import Grant
from moorage.fit.storage.inventory import Inventory, VolumeGrant
from moorage.model.kinds import STORAGE_KINDS
from moorage.model.node import Node


class Claiming:
    def __init__(
        self, grants: tuple[Grant, ...], storage: Inventory, devices: DeviceSteps, extended: ExtendedSteps | None
    ) -> None:
        self._grants, self._devices, self._extended = grants, devices, extended
        self._volumes = VolumeSteps(storage, tuple(grant for grant in grants if isinstance(grant, VolumeGrant)))

    @property
    def awaits_volumes(self) -> bool:
        return self._volumes.has_begun_waiting

    def next_step(self, node: Node) -> Step | None:
        """None once every claim is ready for the pod, with a volume or devices that the node can reach."""
        steps = [step for grant in self._grants if (step := self._step(grant, node))]
        if self._extended and (step := self._extended.next_step(node)):
            steps.append(step)
        waits = [step for step in steps if isinstance(step, Wait)]
        if len(waits) < len(steps):
            return min((step for step in steps if not isinstance(step, Wait)), key=_urgency)
        return Wait(waits[0].what, tuple(topic for wait in waits for topic in wait.wakes_on)) if waits else None

    def written(self, request: Create | Patch) -> None:
        if isinstance(request, Patch) and request.kind in STORAGE_KINDS:
            self._volumes.written(request)
        elif self._extended:
            self._extended.written(request)

    def _step(self, grant: Grant, node: Node) -> Step | None:
        if isinstance(grant, VolumeGrant):
            return self._volumes.next_step(grant, node)
        return self._devices.next_step(grant, node)


def _urgency(step: Create | Patch | Broken) -> int:
    """Old pins go before any new one is set, so that a pod's claims never point at different nodes."""
    return 0 if isinstance(step, Broken) else 1 if isinstance(step, Patch) and is_unpinning(step) else 2
