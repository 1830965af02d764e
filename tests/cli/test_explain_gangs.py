"""A gang in a file is judged whole, whichever operator's manifest describes it."""

import json
from pathlib import Path

import pytest

from tests.engine.staging import DIALECTS, gang
from tests.gang_manifests import pod_group
from tests.manifests import HOSTNAME, REQUIRED, config_map, manifest, node, pod
from tests.queue_files import document, queue

GPU = "nvidia.com/gpu"
NODES = [node(f"n{number}", cpu=16, resources={GPU: 8}) for number in range(2)]
EXAMPLES = Path(__file__).parents[2] / "examples"


def template(gpus=4, **labels):
    made = pod("any", requests={GPU: gpus}, labels=labels)
    return {"metadata": {"labels": labels}, "spec": made["spec"]}


def spark(count):
    executor = {"instances": count, "gpu": {"name": GPU, "quantity": 4}}
    return manifest(
        "sparkoperator.k8s.io/v1beta2",
        "SparkApplication",
        "x",
        spec={"batchScheduler": "yunikorn", "executor": executor},
    )


def ray_spec(count):
    workers = {"groupName": "gpu", "replicas": count, "template": template()}
    return {"headGroupSpec": {"template": template(0)}, "workerGroupSpecs": [workers]}


def ray_cluster(count):
    return manifest(
        "ray.io/v1", "RayCluster", "x", labels={"ray.io/gang-scheduling-enabled": "true"}, spec=ray_spec(count)
    )


def ray_job(count):
    return ray_cluster(count) | {"kind": "RayJob", "spec": {"rayClusterSpec": ray_spec(count)}}


def pytorch(count):
    replicas = {"Master": {"template": template()}, "Worker": {"replicas": count - 1, "template": template()}}
    return manifest(
        "kubeflow.org/v1",
        "PyTorchJob",
        "x",
        spec={"pytorchReplicaSpecs": replicas, "runPolicy": {"schedulingPolicy": {}}},
    )


def job_set(count):
    job = {"spec": {"parallelism": 1, "template": template(**{"scheduling.x-k8s.io/pod-group": "x"})}}
    replicated = [{"name": "workers", "replicas": count, "template": job}]
    return [
        pod_group("x", count),
        manifest("jobset.x-k8s.io/v1alpha2", "JobSet", "x", spec={"replicatedJobs": replicated}),
    ]


MAKERS = {
    **{each.__name__: lambda count, make=each: [make(count)] for each in (spark, ray_cluster, ray_job, pytorch)},
    "job_set": job_set,
    **{each: lambda count, dialect=each: gang(dialect, "x", count, requests={GPU: 4}) for each in DIALECTS},
}


@pytest.mark.parametrize("kind", MAKERS)
@pytest.mark.parametrize(("count", "starts"), [(4, True), (6, False)])
def test_a_gang_can_start_only_if_all_its_members_fit_together(shell, kind, count, starts):
    answers = shell.judge(*NODES, *MAKERS[kind](count)).values()
    assert {each["canStart"] for each in answers} == {starts}
    assert starts or all("pods at once" in each["summary"] for each in answers)


@pytest.mark.parametrize("kind", [each for each in MAKERS if each not in DIALECTS])
@pytest.mark.parametrize(("count", "never_ran"), [(4, 0), (6, 1)])
def test_the_simulator_takes_it_for_one_job(shell, kind, count, never_ran):
    report = json.loads(shell.run("simulate", shell.save("all.yaml", *NODES, *MAKERS[kind](count)), "-o", "json").out)
    assert (report["jobs"], report["neverRan"]) == (1, never_ran)


def test_a_limit_is_put_to_the_whole_gang(shell):
    queues = config_map("yunikorn-configs", {"queues.yaml": document(queue("a", maximum={GPU: 12}))})
    answers = shell.judge(queues, *NODES, *gang("volcano", "x", 4, "root.a", requests={GPU: 4}))
    assert "Held by the maximum of 12 nvidia.com/gpu" in answers["x-0"]["summary"]


def test_a_gang_that_repels_itself_is_not_told_to_ask_for_less(shell):
    term = {"labelSelector": {"matchLabels": {"role": "worker"}}, "topologyKey": HOSTNAME}
    members = gang(
        "volcano", "x", 3, cpu=12, labels={"role": "worker"}, affinity={"podAntiAffinity": {REQUIRED: [term]}}
    )
    summary = shell.judge(*NODES, *members)["x-0"]["summary"]
    assert "only 2 can be placed. Their anti-affinity" in summary
    assert "ask for" not in summary


def test_sparks_pods_have_its_memory_overhead(shell):
    [answer] = shell.explain(
        "-f",
        shell.save("n.yaml", node("n", memory="4Gi")),
        "-f",
        str(EXAMPLES / "operators/spark.yaml"),
        "spark-pi-executor",
        "-o",
        "json",
    ).pods.values()
    assert "it asks for 4505Mi of memory" in answer["summary"]


def test_a_fault_in_an_operators_manifest_has_its_line(shell):
    (shell.folder / "ray.yaml").write_text(text := (EXAMPLES / "operators/ray.yaml").read_text().replace("8Gi", "lots"))
    line = 1 + next(number for number, each in enumerate(text.splitlines()) if "lots" in each)
    assert shell.explain("-f", "ray.yaml").err.startswith(f"moorage: ray.yaml, line {line}: ")


@pytest.mark.parametrize("spec", [[{"containers": []}], "text"])
def test_a_gangs_template_whose_spec_is_no_map_is_refused_with_its_line(shell, spec):
    job = pytorch(2)
    job["spec"]["pytorchReplicaSpecs"]["Worker"]["template"] = {"spec": spec}
    (shell.folder / "job.json").write_text(json.dumps(job))
    assert shell.explain("-f", "job.json").err.startswith("moorage: job.json, line 1: spec must be a map")


@pytest.mark.parametrize("name", ["x", "default/x", "podgroup.scheduling.volcano.sh/x"])
def test_the_name_of_a_group_stands_for_its_waiting_pods(shell, name):
    shell.save("all.yaml", *NODES, pod("other"), *gang("volcano", "x", 2))
    assert list(shell.explain("-f", "all.yaml", name, "-o", "json").pods) == ["x-0", "x-1"]


@pytest.mark.parametrize(("requests", "is_advised"), [({}, False), ({GPU: 1}, True)])
def test_only_a_pod_that_wants_a_gpu_is_advised_to_tolerate_a_gpu_nodes_taint(shell, requests, is_advised):
    tainted = node("gpu", cpu=64, resources={GPU: 8}, taints=[{"key": "dedicated", "effect": "NoSchedule"}])
    [answer] = shell.judge(tainted, node("small", cpu=2), pod("p", cpu=8, requests=requests)).values()
    assert any("tolerate" in each for each in answer["advice"]) is is_advised
