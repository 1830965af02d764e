"""ResourceClaims: what they ask for, what they were given, and who may use it."""

from msgspec import field

from moorage.model.constraints import Toleration
from moorage.model.device_sizes import Capacities, qualified
from moorage.model.devices import DeviceConfig, DeviceId, Selecting
from moorage.model.extended import EXTENDED_CLAIM
from moorage.model.meta import Metadata, Object, Value, Wire, shared
from moorage.model.quantity import Quantity, thousandths
from moorage.model.selectors import NodeSelector

# The API server's limits for one claim.
CONSUMERS_MAX = 256
DEVICES_MAX = 32

DELETE_PROTECTION = "resource.kubernetes.io/delete-protection"


class DeviceToleration(Toleration, frozen=True, omit_defaults=True):
    toleration_seconds: int | None = None  # The controller that evicts pods reads it from the allocation.


class Alternative(Value, frozen=True):
    """One way to meet a request."""

    name: str  # `request`, or `request/alternative`.
    device_class: str
    selectors: tuple[str, ...]
    count: int | None  # None for all that match.
    admin_access: bool
    tolerations: tuple[DeviceToleration, ...] = ()
    capacity: Capacities = ()  # What it asks of each device.

    def is_among(self, names: tuple[str, ...]) -> bool:
        """Whether a constraint or configuration that lists these requests applies. An empty list means all."""
        return not names or self.name in names or self.name.partition("/")[0] in names


DeviceRequest = tuple[Alternative, ...]  # The first that can be met is taken.


class Constraint(Wire, frozen=True):
    requests: tuple[str, ...] = ()
    match_attribute: str = ""
    distinct_attribute: str = ""

    @property
    def attribute(self) -> str:
        return self.match_attribute or self.distinct_attribute


class Holding(Value, frozen=True):
    """A whole device, or a share of one."""

    device: DeviceId
    share_id: str = ""
    consumed: Capacities = ()


class Result(Wire, frozen=True, omit_defaults=True):
    request: str
    driver: str
    pool: str
    device: str
    admin_access: bool | None = None
    tolerations: tuple[DeviceToleration, ...] = ()
    binding_conditions: tuple[str, ...] = ()
    binding_failure_conditions: tuple[str, ...] = ()
    share_id: str = field(default="", name="shareID")
    consumed_capacity: dict[str, Quantity] = {}

    @property
    def holding(self) -> Holding:
        consumed = ((qualified(name, self.driver), thousandths(each)) for name, each in self.consumed_capacity.items())
        return Holding(self.device_id, self.share_id, tuple(sorted(consumed)))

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
    def taken(self) -> tuple[Holding, ...]:
        return tuple(result.holding for result in self.devices.results if not result.admin_access)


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
    taken: tuple[Holding, ...] = ()  # By its allocation.
    conditions: frozenset[tuple[DeviceId, str, str]] = frozenset()  # Those that are true, by device and share.
    is_extended: bool = False  # A scheduler has made it for its owner's extended resources.

    def reports(self, result: Result, condition: str) -> bool:
        return (result.device_id, result.share_id, condition) in self.conditions


class _CapacityRequests(Wire, frozen=True):
    requests: dict[str, Quantity] = {}


class _Alternative(Selecting, frozen=True):
    name: str = ""
    device_class_name: str = ""
    allocation_mode: str = "ExactCount"
    count: int = 1
    admin_access: bool = False
    tolerations: tuple[DeviceToleration, ...] = ()
    capacity: _CapacityRequests = _CapacityRequests()

    def view(self, name: str) -> Alternative:
        count = None if self.allocation_mode == "All" else max(self.count, 1)
        asked = tuple(sorted((each, thousandths(amount)) for each, amount in self.capacity.requests.items()))
        device_class = self.device_class_name
        return Alternative(name, device_class, self.expressions, count, self.admin_access, self.tolerations, asked)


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


class _Condition(Wire, frozen=True):
    type: str = ""
    status: str = ""


class _DeviceStatus(Wire, frozen=True):
    driver: str = ""
    pool: str = ""
    device: str = ""
    share_id: str = field(default="", name="shareID")
    conditions: tuple[_Condition, ...] | None = None


class _Status(Wire, frozen=True):
    allocation: Allocation | None = None
    reserved_for: tuple[Consumer, ...] = ()
    devices: tuple[_DeviceStatus, ...] = ()

    @property
    def conditions(self) -> frozenset[tuple[DeviceId, str, str]]:
        return frozenset(
            (((each.driver, each.pool), each.device), each.share_id, condition.type)
            for each in self.devices
            for condition in each.conditions or ()
            if condition.status == "True"
        )


class _Annotations(Wire, frozen=True):
    extended: str = field(default="", name=EXTENDED_CLAIM)


class _Metadata(Metadata, frozen=True):
    annotations: _Annotations = _Annotations()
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
            taken=self.status.allocation.taken if self.status.allocation else (),
            conditions=shared(self.status.conditions),
            is_extended=meta.annotations.extended == "true",
        )

    def _features(self) -> dict[str, bool]:
        if self.status.allocation:  # What the claim asks for is settled, by whoever allocated it.
            return {}
        requests, constraints = self.spec.devices.requests or (), self.spec.devices.constraints
        asked = [each for request in requests for each in request.alternatives.values()]
        return {
            "a selector other than cel": any("" in each.expressions for each in asked),
            "an unknown allocation mode": any(each.allocation_mode not in ("ExactCount", "All") for each in asked),
            "a request without exactly or firstAvailable": not all(request.alternatives for request in requests),
            "an unknown kind of constraint": not all(each.attribute for each in constraints),
        }
