"""Builders of the objects of dynamic resource allocation, in the manner of `tests.manifests`."""

from tests.manifests import manifest, pod

API = "resource.k8s.io/v1"
DRIVER = "gpu.example.com"
DEVICES = "deviceclass.resource.kubernetes.io/gpu"  # What quotas call the devices of the class `gpu`.
OF_THE_DRIVER = f'device.driver == "{DRIVER}"'
ATTRIBUTES, CAPACITY = f'device.attributes["{DRIVER}"]', f'device.capacity["{DRIVER}"]'

_TYPES = {int: "int", bool: "bool", str: "string"}


def device_class(name="gpu", selectors=(OF_THE_DRIVER,), **spec):
    return manifest(API, "DeviceClass", name, spec={"selectors": _cel(selectors), **spec})


def device(name, memory="16Gi", **attributes):
    """An attribute's type follows from its value. A version is given as `{"version": "1.2.3"}`."""
    typed = {key: {_TYPES[type(value)]: value} if type(value) in _TYPES else value for key, value in attributes.items()}
    return {"name": name, "attributes": typed, "capacity": {"memory": {"value": memory}}}


def shareable(name, memory="16Gi", policy=None, **attributes):
    made = device(name, memory, **attributes) | {"allowMultipleAllocations": True}
    made["capacity"]["memory"] |= {"requestPolicy": policy} if policy else {}
    return made


def share(memory, **fields):
    return wanted(capacity={"requests": {"memory": memory}}, **fields)


def counters(name="card", key="name", **amounts):
    return [{key: name, "counters": {counter: {"value": str(amount)} for counter, amount in amounts.items()}}]


def partition(made, name="card", **amounts):
    return made | {"consumesCounters": counters(name, "counterSet", **amounts)}


def taint_rule(name="rule", effect="NoSchedule", version="v1", **selector):
    spec = {"deviceSelector": selector, "taint": {"key": "broken", "effect": effect}}
    return manifest(f"resource.k8s.io/{version}", "DeviceTaintRule", name, spec=spec)


def device_slice(pool, *devices, name=None, driver=DRIVER, generation=1, slices=1, shared=(), **reach):
    """Unless told otherwise, it is on the node that the pool is named for."""
    spec = {
        "driver": driver,
        "pool": {"name": pool, "generation": generation, "resourceSliceCount": slices},
        "devices": list(devices),
        **({"sharedCounters": shared} if shared else {}),
        **(reach or {"nodeName": pool}),
    }
    return manifest(API, "ResourceSlice", name or pool, spec=spec)


def gpus(node, count=1):
    return device_slice(node, *(device(f"gpu{index}") for index in range(count)))


def wanted(*selectors, count=1, of="gpu", **fields):
    """One alternative. A count of None asks for all."""
    amount = {"allocationMode": "All"} if count is None else {"count": count}
    return {"deviceClassName": of, "selectors": _cel(selectors), **amount, **fields}


def claim_spec(*requests, **devices):
    """Each request is an alternative or a list of them. They are named r0, r1, …, and alternatives a0, a1, …."""
    return {"devices": {"requests": [_request(f"r{index}", each) for index, each in enumerate(requests)], **devices}}


def device_claim(name, *requests, **devices):
    spec = claim_spec(*requests or [wanted()], **devices)
    return manifest(API, "ResourceClaim", name, namespace="default", spec=spec)


def user_of(*claims, name="p", template=None, **options):
    entries = [{"name": f"entry{index}", "resourceClaimName": claim} for index, claim in enumerate(claims)]
    if template:
        entries.append({"name": "own", "resourceClaimTemplateName": template})
    return pod(name, resourceClaims=entries, **options)


def _request(name, request):
    if isinstance(request, dict):
        return {"name": name, "exactly": request}
    return {"name": name, "firstAvailable": [{"name": f"a{index}", **each} for index, each in enumerate(request)]}


def _cel(expressions):
    return [{"cel": {"expression": expression}} for expression in expressions]
