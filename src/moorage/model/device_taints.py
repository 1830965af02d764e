"""DeviceTaintRules, by which an administrator taints devices without their driver's help."""

from moorage.model.devices import PoolId, Selecting
from moorage.model.meta import Metadata, Object, Wire
from moorage.model.node import Taint


class TaintSelector(Selecting, frozen=True):
    """Only Kubernetes 1.34 and older have `selectors` and a class here."""

    driver: str = ""
    pool: str = ""
    device: str = ""
    device_class_name: str = ""

    def covers(self, pool_id: PoolId) -> bool:
        return self.driver in ("", pool_id[0]) and self.pool in ("", pool_id[1])


class DeviceTaintRule(Object, frozen=True):
    selector: TaintSelector | None  # None selects no device.
    taint: Taint


class _Spec(Wire, frozen=True):
    device_selector: TaintSelector | None = None
    taint: Taint = Taint("")


class DeviceTaintRuleJson(Wire, frozen=True):
    metadata: Metadata
    spec: _Spec = _Spec()

    def view(self) -> DeviceTaintRule:
        return DeviceTaintRule(*self.metadata.identity, self.spec.device_selector, self.spec.taint)
