import pytest

from moorage.model.kinds import POD
from moorage.model.quantity import AMOUNT_MAX
from tests.manifests import container, pod

GPU = "nvidia.com/gpu"
INFEASIBLE = {"conditions": [{"type": "PodResizePending", "status": "True", "reason": "Infeasible"}]}
DEFERRED = {"conditions": [{"type": "PodResizePending", "status": "True", "reason": "Deferred"}]}


def request(*containers, status=None, **spec):
    return POD.convert(pod("p", containers=containers, **spec) | {"status": status or {}}).request


def plain(cpu, name="main", **requests):
    return container(name, {"cpu": cpu, **requests})


def sidecar(cpu):
    return container("sidecar", {"cpu": cpu}, restartPolicy="Always")


def reported(name, *, allocated, running):
    return {"name": name, "allocatedResources": {"cpu": allocated}, "resources": {"requests": {"cpu": running}}}


def test_a_pod_that_asks_for_nothing_still_takes_a_slot():
    assert request(container(requests={GPU: 0})).named() == {"pods": 1}


def test_containers_add_up_whatever_they_ask_for():
    total = request(plain("250m", memory="1Ki"), container("b", {"cpu": 1, GPU: 2, "ephemeral-storage": "1k"}))
    assert total.named() == {"cpu": 1250, "memory": 1024, GPU: 2, "ephemeral-storage": 1000, "pods": 1}


def test_the_sum_is_rounded_and_not_each_container():
    assert request(*(plain(None, name, memory="400m") for name in "abc")).memory == 2


def test_limits_and_ephemeral_containers_take_nothing():
    limited = {"name": "main", "resources": {"requests": {"cpu": "1"}, "limits": {"cpu": "8", "memory": "1Gi"}}}
    assert request(limited, ephemeralContainers=[plain(4, "debug")]).named() == {"cpu": 1000, "pods": 1}


@pytest.mark.parametrize(
    ("init", "cores"),
    [
        pytest.param([plain(1, "a")], 2, id="a small init container is covered by the main one"),
        pytest.param([plain(5, "a"), plain(4, "b")], 5, id="init containers run one at a time"),
        pytest.param([sidecar(3)], 5, id="a sidecar runs beside the main container"),
        pytest.param([sidecar(3), plain(4, "a")], 7, id="and beside later init containers"),
        pytest.param([plain(6, "a"), sidecar(3)], 6, id="but not beside earlier ones"),
    ],
)
def test_a_pod_takes_the_most_that_it_ever_needs_at_once(init, cores):
    assert request(plain(2), initContainers=init).cpu == cores * 1000


def test_each_resource_has_a_peak_of_its_own():
    total = request(plain(1, memory=900), initContainers=[plain(3, "init", memory=100)])
    assert (total.cpu, total.memory) == (3000, 900)


def test_pod_level_requests_replace_only_cpu_memory_and_huge_pages():
    whole = {"requests": {"cpu": "4", "hugepages-2Mi": "2Mi", GPU: "8"}}
    total = request(plain(1, memory=100, **{GPU: 1}), resources=whole)
    assert total.named() == {"cpu": 4000, "memory": 100, "hugepages-2Mi": 2 << 20, GPU: 1, "pods": 1}


@pytest.mark.parametrize("spec", [{"initContainers": [plain(4, "init")]}, {"resources": {"requests": {"cpu": "4"}}}])
def test_overhead_comes_on_top_of_everything(spec):
    total = request(plain(1), overhead={"cpu": "100m", "memory": "64"}, **spec)
    assert (total.cpu, total.memory) == (4100, 64)


@pytest.mark.parametrize(
    ("wanted", "allocated", "running", "status", "cores"),
    [
        pytest.param(4, 2, 2, {}, 4, id="growth counts at once"),
        pytest.param(4, 2, 2, DEFERRED, 4, id="even while it is deferred"),
        pytest.param(4, 2, 2, INFEASIBLE, 2, id="but not if it is infeasible"),
        pytest.param(4, 2, 2, {"resize": "Infeasible"}, 2, id="as older servers put it"),
        pytest.param(1, 1, 2, {}, 2, id="shrinkage that is under way does not count"),
        pytest.param(1, 3, 2, {}, 3, id="nor does taking back growth that was granted"),
        pytest.param(1, 1, 1, {}, 1, id="shrinkage counts when it is done"),
    ],
)
def test_a_resize_never_frees_room_that_may_be_in_use(wanted, allocated, running, status, cores):
    statuses = {"containerStatuses": [reported("main", allocated=allocated, running=running)]}
    assert request(plain(wanted), status=status | statuses).cpu == cores * 1000


def test_statuses_are_matched_by_name_and_count_for_sidecars_but_not_for_other_init_containers():
    status = {
        "containerStatuses": [{"name": "b"}, reported("a", allocated=2, running=2)],
        "initContainerStatuses": [
            reported("init", allocated=9, running=9),
            reported("sidecar", allocated=3, running=3),
        ],
    }
    init = [plain(1, "init"), sidecar(1)]
    assert request(plain(1, "a"), plain(2, "b"), initContainers=init, status=status).cpu == 7000


def test_an_absurd_sum_stops_at_64_bits():
    total = request(*(plain("1e30", name, memory="7Ei") for name in "ab"))
    assert (total.cpu, total.memory) == (AMOUNT_MAX, AMOUNT_MAX)


def test_equal_requests_are_one_key_however_they_were_written():
    one = request(container(requests={"cpu": "0.5", "a.io/x": 1, "b.io/y": "1k"}))
    other = request(container(requests={"b.io/y": 1000, "a.io/x": 1, "c.io/z": 0, "cpu": "500m"}))
    assert len({one, other}) == 1


@pytest.mark.parametrize(
    ("wanted", "allocated", "running", "status", "cores"),
    [(1, 1, 4, {}, 4), (1, 4, 2, {}, 4), (6, 4, 4, DEFERRED, 6), (100, 4, 4, INFEASIBLE, 4), (1, 1, 1, {}, 1)],
)
def test_a_pod_level_resize_follows_the_same_rule(wanted, allocated, running, status, cores):
    status = status | reported("", allocated=allocated, running=running)
    assert request(container(), resources={"requests": {"cpu": wanted}}, status=status).cpu == cores * 1000
