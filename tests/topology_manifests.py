"""Builders of racks, and of the objects and annotations that speak of them."""

from tests.manifests import HOSTNAME, manifest, node

BLOCK, RACK, GPU = "example.com/block", "example.com/rack", "nvidia.com/gpu"


def kueue(**fields):
    """`required=RACK` makes `kueue.x-k8s.io/podset-required-topology`, and so on."""
    names = {key: f"{key}-topology" for key in ("required", "preferred", "unconstrained", "slice_required")}
    return {
        f"kueue.x-k8s.io/podset-{names.get(key, key).replace('_', '-')}": str(value) for key, value in fields.items()
    }


def topology(*labels, name="default", api_version="kueue.x-k8s.io/v1beta2"):
    levels = [{"nodeLabel": label} for label in labels or (BLOCK, RACK, HOSTNAME)]
    return manifest(api_version, "Topology", name, spec={"levels": levels})


def hyper_node(name, tier, *members, tier_name=""):
    """A member is a node's name or a selector at tier 1, and another HyperNode's name above it."""
    selectors = [{"exactMatch": {"name": each}} if isinstance(each, str) else each for each in members]
    listed = [{"type": "Node" if tier == 1 else "HyperNode", "selector": each} for each in selectors]
    spec = {"tier": tier, "tierName": tier_name, "members": listed}
    return manifest("topology.volcano.sh/v1alpha1", "HyperNode", name, spec=spec)


def racks(block="b", gpus=8, **sizes):
    """The rack `a` has the nodes a0, a1 and so on."""
    return [
        node(f"{rack}{number}", cpu=64, resources={GPU: gpus}, labels={BLOCK: block, RACK: rack})
        for rack, size in sizes.items()
        for number in range(size)
    ]
