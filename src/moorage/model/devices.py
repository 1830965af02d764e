"""The devices that drivers publish in ResourceSlices, and the classes that administrators sort them into."""

from collections.abc import Hashable, Iterable

from msgspec import field

from moorage.model.constraints import Toleration
from moorage.model.device_sizes import Capacity, Size, qualified
from moorage.model.meta import Metadata, Object, Value, Wire, shared
from moorage.model.node import BARRING_EFFECTS, Taint
from moorage.model.quantity import Quantity, thousandths
from moorage.model.selectors import NodeSelector

PoolId = tuple[str, str]  # The driver, and the pool's name.
DeviceId = tuple[PoolId, str]
CounterId = tuple[str, str]  # The name of a pool's counter set, and of a counter in it.
Reach = str | NodeSelector | None  # One node, the nodes selected, or all of them.


class Attribute(Wire, frozen=True):
    """Exactly one field is set, so two are equal only if their types are."""

    integer: int | None = field(default=None, name="int")
    boolean: bool | None = field(default=None, name="bool")
    string: str | None = None
    version: str | None = None
    ints: tuple[int, ...] = ()
    bools: tuple[bool, ...] = ()
    strings: tuple[str, ...] = ()
    versions: tuple[str, ...] = ()

    @property
    def members(self) -> frozenset[Hashable]:
        """Its values, each with its type. Constraints treat a single value as a list of one."""
        singles = self.integer, self.boolean, self.string, self.version
        lists = self.ints, self.bools, self.strings, self.versions
        typed = enumerate((single, *listed) for single, listed in zip(singles, lists, strict=True))
        return frozenset((kind, value) for kind, values in typed for value in values if value is not None)


class Binding(Value, frozen=True):
    """What a device that has to be attached or prepared asks of the binding of its pod."""

    conditions: tuple[str, ...] = ()
    failure_conditions: tuple[str, ...] = ()
    is_to_node: bool = False


class Device(Wire, frozen=True):
    id: DeviceId
    reach: Reach
    attributes: dict[str, Attribute]  # By `domain/name`.
    capacity: dict[str, int]  # Likewise, in thousandths.
    size: Size
    counters: tuple[tuple[CounterId, int], ...]  # What it draws from its pool while it is allocated.
    taints: tuple[Taint, ...]
    binding: Binding
    unsupported: str  # The name of a field that it uses, and Moorage cannot honour.

    @property
    def driver(self) -> str:
        return self.id[0][0]

    def obstacle(self, tolerations: Iterable[Toleration]) -> str:
        """Why a request cannot have it, however free it is. That follows "some devices"."""
        if self.unsupported:
            return f"use {self.unsupported}, which Moorage does not support"
        for taint in self.taints:
            if taint.effect in BARRING_EFFECTS and not any(each.tolerates(taint) for each in tolerations):
                return f"have the untolerated taint {taint.key}"
        return ""

    def __str__(self) -> str:
        return "/".join((*self.id[0], self.id[1]))


class DeviceSlice(Object, frozen=True):
    pool: PoolId
    generation: int
    slice_count: int
    reach: Reach
    devices: tuple[Device, ...]
    counters: tuple[tuple[CounterId, int], ...]


class DeviceConfig(Wire, frozen=True, omit_defaults=True):
    """Parameters for a driver, which the scheduler only passes on."""

    source: str = ""
    requests: tuple[str, ...] = ()
    opaque: dict[str, object] | None = None


class DeviceClass(Object, frozen=True):
    selectors: tuple[str, ...]
    config: tuple[DeviceConfig, ...]
    extended_resource: str = ""
    created_s: int = 0


class _Cel(Wire, frozen=True):
    expression: str = ""


class _Selector(Wire, frozen=True):
    cel: _Cel = _Cel()


class Selecting(Wire, frozen=True):
    """The JSON of a class or a request."""

    selectors: tuple[_Selector, ...] = ()

    @property
    def expressions(self) -> tuple[str, ...]:
        return shared(tuple(selector.cel.expression for selector in self.selectors))


class _ClassSpec(Selecting, frozen=True):
    config: tuple[DeviceConfig, ...] = ()
    extended_resource_name: str = ""


class DeviceClassJson(Wire, frozen=True):
    metadata: Metadata
    spec: _ClassSpec = _ClassSpec()

    def view(self) -> DeviceClass:
        meta, spec = self.metadata, self.spec
        return DeviceClass(*meta.identity, spec.expressions, spec.config, spec.extended_resource_name, meta.created_s)


class _Range(Wire, frozen=True):
    min: Quantity = 0
    max: Quantity | None = None
    step: Quantity = 0


class _Policy(Wire, frozen=True):
    default: Quantity | None = None
    valid_values: tuple[Quantity, ...] = ()
    valid_range: _Range = _Range()


class _Counter(Wire, frozen=True):
    value: Quantity = 0


class _Capacity(_Counter, frozen=True):
    request_policy: _Policy = _Policy()

    def view(self, name: str) -> Capacity:
        policy, bounds = self.request_policy, self.request_policy.valid_range
        return Capacity(
            name,
            total=thousandths(self.value),
            default=thousandths(self.value if policy.default is None else policy.default),
            valid=tuple(map(thousandths, policy.valid_values)),
            least=thousandths(bounds.min),
            most=None if bounds.max is None else thousandths(bounds.max),
            step=thousandths(bounds.step),
        )


class _Counters(Wire, frozen=True):
    """A counter set has a `name`, and a device names the `counterSet` that it draws on."""

    name: str = ""
    counter_set: str = ""
    counters: dict[str, _Counter] = {}


def _counted(sets: Iterable[_Counters]) -> tuple[tuple[CounterId, int], ...]:
    named = ((each.name or each.counter_set, each.counters) for each in sets)
    return shared(tuple(((own, name), thousandths(each.value)) for own, some in named for name, each in some.items()))


class _Taint(Taint, frozen=True):
    key: str = ""  # Snapshots of the first version have none.


class _Placed(Wire, frozen=True):
    """A slice says which nodes reach its devices, or leaves that to each of them."""

    node_name: str = ""
    node_selector: NodeSelector | None = None
    all_nodes: bool = False

    def reach(self, otherwise: Reach) -> Reach:
        return None if self.all_nodes else shared(self.node_name or self.node_selector or otherwise)


class _Device(_Placed, frozen=True):
    name: str = ""
    attributes: dict[str, Attribute] = {}
    capacity: dict[str, _Capacity] = {}
    taints: tuple[_Taint, ...] = ()
    consumes_counters: tuple[_Counters, ...] = ()
    binding_conditions: tuple[str, ...] = ()
    binding_failure_conditions: tuple[str, ...] = ()
    binds_to_node: bool = False
    allow_multiple_allocations: bool = False
    node_allocatable_resources: dict[str, Wire] = {}
    node_allocatable_resource_mappings: dict[str, Wire] = {}  # Its name in Kubernetes 1.36.

    def view(self, pool: PoolId, reach: Reach, unsupported: str) -> Device:
        driver = pool[0]
        capacities = {shared(qualified(name, driver)): each.view(name) for name, each in self.capacity.items()}
        takes_room = self.node_allocatable_resources or self.node_allocatable_resource_mappings
        return Device(
            (pool, shared(self.name)),
            self.reach(otherwise=reach),
            attributes={shared(qualified(name, driver)): shared(value) for name, value in self.attributes.items()},
            capacity={name: each.total for name, each in capacities.items()},
            size=shared(Size(driver, tuple(sorted(capacities.items())), self.allow_multiple_allocations)),
            counters=_counted(self.consumes_counters),
            taints=shared(self.taints),
            binding=shared(Binding(self.binding_conditions, self.binding_failure_conditions, self.binds_to_node)),
            unsupported="nodeAllocatableResources" if takes_room else unsupported,
        )


class _Pool(Wire, frozen=True):
    name: str = ""
    generation: int = 0
    resource_slice_count: int = 1


class _SliceSpec(_Placed, frozen=True):
    driver: str = ""
    pool: _Pool = _Pool()
    devices: tuple[_Device, ...] | None = None
    shared_counters: tuple[_Counters, ...] = ()
    skip_node_operations: tuple[str, ...] = ()


class DeviceSliceJson(Wire, frozen=True):
    metadata: Metadata
    spec: _SliceSpec = _SliceSpec()

    def view(self) -> DeviceSlice:
        spec, unsupported = self.spec, "skipNodeOperations" if self.spec.skip_node_operations else ""
        pool, reach = (shared(spec.driver), shared(spec.pool.name)), spec.reach(otherwise=NodeSelector())
        return DeviceSlice(
            *self.metadata.identity,
            pool=pool,
            generation=spec.pool.generation,
            slice_count=spec.pool.resource_slice_count,
            reach=reach,
            devices=tuple(device.view(pool, reach, unsupported) for device in spec.devices or ()),
            counters=_counted(spec.shared_counters),
        )
