"""The engine alone, with claims that each select one GPU by its UUID: python -m benchmarks.device_selectors

Every node has 8 GPUs, so each distinct selector has thousands of devices to judge. With `--selector equal` they look
alike but for one. The others must be evaluated for every device, and `costly` is refused part of the way through.

The large scenes: --nodes 1000 --scene arriving --claims 64, and --nodes 1000 --scene waiting --claims 300
"""

from benchmarks.timed_cluster import TimedCluster, argument_parser
from moorage.model.kinds import DEVICE_CLAIM
from tests import manifests
from tests.device_manifests import ATTRIBUTES, DRIVER, device, device_claim, device_class, device_slice, user_of, wanted

GPUS_PER_NODE = 8
_DIGITS = list(range(10))
SELECTORS = {
    "equal": lambda uuid: f'{ATTRIBUTES}.uuid == "{uuid}"',
    "pattern": lambda uuid: f'{ATTRIBUTES}.uuid.matches("^{uuid}$")',
    "costly": lambda uuid: f'{_DIGITS}.all(a, {_DIGITS}.all(b, a + b >= 0)) && {ATTRIBUTES}.uuid.endsWith("{uuid}")',
}


def furnish(nodes):
    """One claim holds the first GPU."""
    yield device_class()
    for node in range(nodes):
        yield manifests.node(f"n{node}", 64)
        yield device_slice(f"n{node}", *(device(f"gpu{i}", uuid=f"GPU-{node}-{i}") for i in range(GPUS_PER_NODE)))
    result = {"request": "r0", "driver": DRIVER, "pool": "n0", "device": "gpu0"}
    yield device_claim("holder") | {"status": {"allocation": {"devices": {"results": [result]}}}}


def submit(cluster, options, uuids):
    for number, uuid in enumerate(uuids):
        claim = device_claim(f"claim{number}", wanted(SELECTORS[options.selector](uuid)))
        cluster.add(claim, user_of(f"claim{number}", name=f"p{number}", app="app"))


def arriving(cluster, options):
    """The claims arrive together, and a pod of another namespace just behind them."""
    submit(cluster, options, (f"GPU-{i % options.nodes}-{1 + i // options.nodes}" for i in range(options.claims)))
    due_s = cluster.timeline.now_s + 0.01
    cluster.timeline.after(0.01, lambda: cluster.add(manifests.pod("bystander", namespace="other", app="bystander")))
    cluster.run_until_idle()
    wait_s = cluster.bound_s.get("bystander", cluster.timeline.now_s) - due_s
    return {"bound": len(cluster.bound_s.keys() - {"bystander"}), "bystander_wait_s": wait_s}


def waiting(cluster, options):
    """No GPU matches any claim, and then one is freed. Only what follows from that is in the CPU figures."""
    submit(cluster, options, (f"GPU-absent-{i}" for i in range(options.claims)))
    cluster.run_until_idle()
    first_pass_s = cluster.engine.cpu_s
    cluster.begin_measuring()
    cluster.server.delete(DEVICE_CLAIM, "default/holder")
    cluster.run_until_idle()
    assert not cluster.bound_s
    return {"first_pass_s": first_pass_s}


SCENES = {"arriving": arriving, "waiting": waiting}


def main():
    parser = argument_parser(__doc__, nodes=50, cpu_max_s=60)
    parser.add_argument("--scene", action="append", choices=SCENES, help="repeatable; default: all")
    parser.add_argument("--claims", type=int, default=300)
    parser.add_argument("--selector", choices=SELECTORS, default="equal")
    options = parser.parse_args()
    for name in options.scene or SCENES:
        cluster = TimedCluster(furnish(options.nodes), options)
        cluster.report(scene=name, **SCENES[name](cluster, options))
        cluster.close()


if __name__ == "__main__":
    main()
