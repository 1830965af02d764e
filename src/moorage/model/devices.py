"""The devices that drivers publish in ResourceSlices, and the classes that administrators sort them into."""

from msgspec import Raw, field

from moorage.model.meta import Metadata, Object, Wire, shared
from moorage.model.quantity import Quantity, thousandths
from moorage.model.selectors import NodeSelector

PoolId = tuple[str, str]  # The driver, and the pool's name.
DeviceId = tuple[PoolId, str]
Reach = str | NodeSelector | None  # One node, the nodes selected, or all of them.


class Attribute(Wire, frozen=True):
    """Exactly one field is set, so two are equal only if their types are."""

    integer: int | None = field(default=None, name="int")
    boolean: bool | None = field(default=None, name="bool")
    string: str | None = None
    version: str | None = None


class Device(Wire, frozen=True):
    id: DeviceId
    reach: Reach
    attributes: dict[str, Attribute]  # By `domain/name`.
    capacity: dict[str, int]  # Likewise, in thousandths.

    @property
    def driver(self) -> str:
        return self.id[0][0]

    def __str__(self) -> str:
        return "/".join((*self.id[0], self.id[1]))


class DeviceSlice(Object, frozen=True):
    pool: PoolId
    generation: int
    slice_count: int
    reach: Reach
    names: tuple[str, ...]  # Of all its devices.
    devices: tuple[Device, ...]  # Those that Moorage can allocate.


class DeviceConfig(Wire, frozen=True, omit_defaults=True):
    """Parameters for a driver, which the scheduler only passes on."""

    source: str = ""
    requests: tuple[str, ...] = ()
    opaque: dict[str, object] | None = None


class DeviceClass(Object, frozen=True):
    selectors: tuple[str, ...]
    config: tuple[DeviceConfig, ...]
    extended_resource: str = ""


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
        spec = self.spec
        return DeviceClass(*self.metadata.identity, spec.expressions, spec.config, spec.extended_resource_name)


class _Capacity(Wire, frozen=True):
    value: Quantity = 0


class _Device(Wire, frozen=True):
    name: str = ""
    attributes: dict[str, Attribute] = {}
    capacity: dict[str, _Capacity] = {}
    taints: tuple[Raw, ...] = ()
    consumes_counters: tuple[Raw, ...] = ()
    binding_conditions: tuple[str, ...] = ()
    binds_to_node: bool = False
    allow_multiple_allocations: bool = False

    @property
    def is_supported(self) -> bool:
        binds_specially = self.binding_conditions or self.binds_to_node
        return not (self.taints or self.consumes_counters or self.allow_multiple_allocations or binds_specially)

    def view(self, pool: PoolId, reach: Reach) -> Device:
        def qualified(name: str) -> str:
            return shared(name if "/" in name else f"{pool[0]}/{name}")

        attributes = {qualified(name): shared(value) for name, value in self.attributes.items()}
        capacity = {qualified(name): thousandths(each.value) for name, each in self.capacity.items()}
        return Device((pool, shared(self.name)), reach, attributes, capacity)


class _Pool(Wire, frozen=True):
    name: str = ""
    generation: int = 0
    resource_slice_count: int = 1


class _SliceSpec(Wire, frozen=True):
    driver: str = ""
    pool: _Pool = _Pool()
    node_name: str = ""
    node_selector: NodeSelector | None = None
    all_nodes: bool = False
    devices: tuple[_Device, ...] | None = None

    @property
    def reach(self) -> Reach:
        """A slice that leaves this to each of its devices, which is an alpha feature, reaches no node."""
        return None if self.all_nodes else shared(self.node_name or self.node_selector or NodeSelector())


class DeviceSliceJson(Wire, frozen=True):
    metadata: Metadata
    spec: _SliceSpec = _SliceSpec()

    def view(self) -> DeviceSlice:
        spec, devices = self.spec, self.spec.devices or ()
        pool, reach = (shared(spec.driver), shared(spec.pool.name)), spec.reach
        return DeviceSlice(
            *self.metadata.identity,
            pool=pool,
            generation=spec.pool.generation,
            slice_count=spec.pool.resource_slice_count,
            reach=reach,
            names=shared(tuple(device.name for device in devices)),
            devices=tuple(device.view(pool, reach) for device in devices if device.is_supported),
        )
