"""ResourceClaims: what they ask for, what they were given, and who may use it."""

from msgspec import Raw

from moorage.model.devices import DeviceConfig, DeviceId, Selecting
from moorage.model.meta import Metadata, Object, Value, Wire, shared
from moorage.model.selectors import NodeSelector

# The API server's limits for one claim.
CONSUMERS_MAX = 256
DEVICES_MAX = 32

DELETE_PROTECTION = "resource.kubernetes.io/delete-protection"


class Alternative(Value, frozen=True):
    """One way to meet a request."""

    name: str  # `request`, or `request/alternative`.
    device_class: str
    selectors: tuple[str, ...]
    count: int | None  # None for all that match.
    admin_access: bool

    def is_among(self, names: tuple[str, ...]) -> bool:
        """Whether a constraint or configuration that lists these requests applies. An empty list means all."""
        return not names or self.name in names or self.name.partition("/")[0] in names


DeviceRequest = tuple[Alternative, ...]  # The first that can be met is taken.


class Constraint(Wire, frozen=True):
    requests: tuple[str, ...] = ()
    match_attribute: str = ""


class Result(Wire, frozen=True, omit_defaults=True):
    request: str
    driver: str
    pool: str
    device: str
    admin_access: bool | None = None
    binding_conditions: tuple[str, ...] = ()

    @property
    def device_id(self) -> DeviceId:
        return (self.driver, self.pool), self.device


class AllocatedDevices(Wire, frozen=True, omit_defaults=True):
    results: tuple[Result, ...] = ()
    config: tuple[DeviceConfig, ...] = ()


class Allocation(Wire, frozen=True, omit_defaults=True):
    devices: AllocatedDevices = AllocatedDevices()
    node_selector: NodeSelector | None = None

    @property
    def taken(self) -> tuple[DeviceId, ...]:
        return tuple(result.device_id for result in self.devices.results if not result.admin_access)


class Consumer(Wire, frozen=True, omit_defaults=True):
    resource: str
    name: str
    uid: str
    api_group: str = ""


class DeviceClaim(Object, frozen=True):
    requests: tuple[DeviceRequest, ...]
    constraints: tuple[Constraint, ...]
    config: tuple[DeviceConfig, ...]
    unsupported: tuple[str, ...]  # Features that stand between the claim and its use.
    allocation: Allocation | None
    reserved_for: tuple[Consumer, ...]
    finalizers: tuple[str, ...]
    owner_uid: str
    deleting: bool


class _Alternative(Selecting, frozen=True):
    name: str = ""
    device_class_name: str = ""
    allocation_mode: str = "ExactCount"
    count: int = 1
    admin_access: bool = False
    tolerations: tuple[Raw, ...] = ()
    capacity: Wire | None = None

    def view(self, name: str) -> Alternative:
        count = None if self.allocation_mode == "All" else max(self.count, 1)
        return Alternative(name, self.device_class_name, self.expressions, count, self.admin_access)


class _Request(Wire, frozen=True):
    name: str = ""
    exactly: _Alternative | None = None
    first_available: tuple[_Alternative, ...] = ()

    @property
    def alternatives(self) -> dict[str, _Alternative]:
        if self.exactly:
            return {self.name: self.exactly}
        return {f"{self.name}/{each.name}": each for each in self.first_available}

    def view(self) -> DeviceRequest:
        return tuple(each.view(name) for name, each in self.alternatives.items())


class _Devices(Wire, frozen=True):
    requests: tuple[_Request, ...] | None = None
    constraints: tuple[Constraint, ...] = ()
    config: tuple[DeviceConfig, ...] = ()


class _Spec(Wire, frozen=True):
    devices: _Devices = _Devices()


class _Status(Wire, frozen=True):
    allocation: Allocation | None = None
    reserved_for: tuple[Consumer, ...] = ()


class _Metadata(Metadata, frozen=True):
    finalizers: tuple[str, ...] = ()


class DeviceClaimJson(Wire, frozen=True):
    metadata: _Metadata
    spec: _Spec = _Spec()
    status: _Status = _Status()

    def view(self) -> DeviceClaim:
        meta, devices = self.metadata, self.spec.devices
        return DeviceClaim(
            *meta.identity,
            requests=shared(tuple(request.view() for request in devices.requests or ())),
            constraints=shared(devices.constraints),
            config=devices.config,
            unsupported=tuple(feature for feature, used in self._features().items() if used),
            allocation=self.status.allocation,
            reserved_for=self.status.reserved_for,
            finalizers=shared(meta.finalizers),
            owner_uid=meta.controller_uid,
            deleting=meta.deletion_timestamp is not None,
        )

    def _features(self) -> dict[str, bool]:
        if allocation := self.status.allocation:  # What the claim asks for is settled, by whoever allocated it.
            return {"binding conditions": any(result.binding_conditions for result in allocation.devices.results)}
        requests, constraints = self.spec.devices.requests or (), self.spec.devices.constraints
        asked = [each for request in requests for each in request.alternatives.values()]
        return {
            "device tolerations": any(each.tolerations for each in asked),
            "consumable capacity": any(each.capacity for each in asked),
            "an unknown allocation mode": any(each.allocation_mode not in ("ExactCount", "All") for each in asked),
            "a request without exactly or firstAvailable": not all(request.alternatives for request in requests),
            "a constraint other than matchAttribute": not all(each.match_attribute for each in constraints),
        }
