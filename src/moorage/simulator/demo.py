"""A small cluster that three teams keep busy."""

from dataclasses import dataclass
from itertools import count
from random import Random

from moorage.engine.events import Changed, Deleted
from moorage.model.kinds import POD
from moorage.model.pod import YUNIKORN, Pod
from moorage.simulator.api_server import Manifest
from moorage.simulator.world import Scheduler, World

GPU = "nvidia.com/gpu"
_GPU_TAINT = {"key": GPU, "effect": "NoSchedule"}


@dataclass(frozen=True, slots=True)
class _Team:
    job: str
    requests: dict[str, str]
    pods: tuple[int, int]  # Each pair is a range to draw from.
    run_s: tuple[int, int]
    pause_s: tuple[int, int]  # Between jobs.


_TEAMS = {
    "analytics": _Team("spark", {"cpu": "4", "memory": "16Gi"}, (50, 110), (20, 45), (45, 90)),
    "research": _Team("ray", {"cpu": "2", "memory": "8Gi"}, (40, 120), (15, 40), (30, 70)),
    "training": _Team("torch", {"cpu": "6", "memory": "48Gi", GPU: "2"}, (8, 22), (30, 50), (40, 80)),
}


class Demo:
    def __init__(self, seed: int) -> None:
        self.world = world = World()
        self._chance, self._job_numbers = Random(seed), count(1)
        for number in range(10):
            world.server.create(_node(f"cpu-{number}", {"cpu": "32", "memory": "128Gi"}, []))
        for number in range(4):
            world.server.create(_node(f"gpu-{number}", {"cpu": "32", "memory": "256Gi", GPU: "8"}, [_GPU_TAINT]))
        world.server.watchers.append(self._run_if_bound)
        scheduler = Scheduler(world.server, world.timeline)
        self.engine = scheduler.engine
        world.start(scheduler)
        for place, namespace in enumerate(_TEAMS):
            self._plan_job(namespace, 1 + 8 * place)

    def _plan_job(self, namespace: str, delay_s: float) -> None:
        self.world.timeline.after(delay_s, lambda: self._submit_job(namespace))

    def _submit_job(self, namespace: str) -> None:
        team = _TEAMS[namespace]
        job = f"{team.job}-{next(self._job_numbers)}"
        for number in range(self._chance.randint(*team.pods)):
            self.world.server.create(_pod(namespace, job, number, team.requests))
        self._plan_job(namespace, self._chance.uniform(*team.pause_s))

    def _run_if_bound(self, event: Changed | Deleted) -> None:
        pod = event.subject
        if isinstance(event, Changed) and isinstance(pod, Pod) and pod.node:
            run_s = self._chance.uniform(*_TEAMS[pod.namespace].run_s)
            self.world.timeline.after(run_s, lambda: self.world.server.delete(POD, pod.key))


def _node(name: str, allocatable: dict[str, str], taints: list[dict[str, str]]) -> Manifest:
    status = {"allocatable": allocatable | {"pods": "110"}}
    return {"kind": "Node", "metadata": {"name": name}, "spec": {"taints": taints}, "status": status}


def _pod(namespace: str, job: str, number: int, requests: dict[str, str]) -> Manifest:
    metadata = {"name": f"{job}-{number}", "namespace": namespace, "labels": {f"{YUNIKORN}app-id": job}}
    spec = {
        "schedulerName": "yunikorn",
        "containers": [{"resources": {"requests": requests}}],
        "tolerations": [_GPU_TAINT] if GPU in requests else [],
    }
    return {"kind": "Pod", "metadata": metadata, "spec": spec}
