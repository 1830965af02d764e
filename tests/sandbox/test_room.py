import pytest

from moorage.sandbox.room import shortages
from tests.manifests import container, node, pod

SIDECAR = container("sidecar", {"cpu": 1}, restartPolicy="Always")
SET_UP = container("set-up", {"cpu": 3})


@pytest.mark.parametrize(
    ("spec", "millicores"),
    [
        pytest.param({}, 1000, id="containers"),
        pytest.param({"overhead": {"cpu": "250m"}}, 1250, id="overhead is added"),
        pytest.param({"initContainers": [SIDECAR]}, 2000, id="a sidecar is added"),
        pytest.param({"initContainers": [SET_UP, SIDECAR]}, 3000, id="an init container runs alone"),
        pytest.param({"initContainers": [SIDECAR, SET_UP]}, 4000, id="or beside earlier sidecars"),
        pytest.param({"resources": {"requests": {"cpu": "5"}}}, 5000, id="the pod's own request wins"),
    ],
)
def test_a_pod_needs_exactly_its_effective_request(spec, millicores):
    assert shortages(node("n", cpu=f"{millicores}m"), pod("p", **spec), []) == []
    assert shortages(node("n", cpu=f"{millicores - 1}m"), pod("p", **spec), []) == ["cpu"]


def test_a_pod_is_blamed_only_for_what_it_asks_for():
    newcomer = pod("new", cpu=0, requests={"example.com/gpu": 1})

    assert shortages(node("n", cpu=1, pods=1), newcomer, [pod("old", cpu=2)]) == ["example.com/gpu", "pods"]
