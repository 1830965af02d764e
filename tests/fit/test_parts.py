"""Selectors that say "every job but mine" mean what they say, and cost no more than others."""

from itertools import product
from random import Random

from moorage.fit.cluster import Cluster
from moorage.fit.find import choose
from moorage.fit.peers.parts import EXCEPTIONS_MAX, parts_of
from moorage.model.kinds import NODE, POD
from moorage.model.peers import Clause, PodSelector
from moorage.model.selectors import Requirement
from tests import manifests
from tests.manifests import HOSTNAME, PREFERRED, REQUIRED


def test_a_pod_is_in_the_whole_and_in_no_exception_exactly_if_it_is_in_the_set():
    chance, splits = Random(0), set()

    def clause():
        operators = chance.choices(["In", "Exists", "NotIn"], [1, 1, 4], k=chance.randint(0, 4))
        values = (() if each == "Exists" else tuple(chance.sample("xyz", chance.randint(0, 2))) for each in operators)
        return Clause(tuple(map(Requirement, chance.choices("abc", k=4), operators, values)), ("default",))

    for _ in range(300):
        pods = PodSelector(tuple(clause() for _ in range(chance.randint(1, 2))))
        whole, exceptions = parts_of(pods)
        splits.add(len(exceptions))
        for values in product(["x", "y", "z", None], repeat=3):
            labels = {key: value for key, value in zip("abc", values, strict=True) if value}
            is_in = [each.takes_in("default", labels, in_doubt=False) for each in (pods, whole, *exceptions)]
            assert is_in[0] == is_in[1] - sum(is_in[2:]), (pods, labels)
    assert splits == set(range(EXCEPTIONS_MAX + 1))


def of_job(name, job, kind=None):
    others = [{"key": "job", "operator": "Exists"}, {"key": "job", "operator": "NotIn", "values": [job]}]
    term = {"topologyKey": HOSTNAME, "labelSelector": {"matchExpressions": others}}
    rules = {REQUIRED: {REQUIRED: [term]}, PREFERRED: {PREFERRED: [{"weight": 1, "podAffinityTerm": term}]}, None: {}}
    manifest = manifests.pod(name, labels={"job": job}, affinity={"podAntiAffinity": rules[kind]})
    manifest["metadata"]["uid"] = name
    return POD.convert(manifest)


def cluster_of(jobs, kind):
    """Each job has one pod, on a node of the job's name."""
    cluster = Cluster()
    for job in jobs:
        cluster.set_node(job, NODE.convert(manifests.node(job)))
        cluster.occupy(of_job(f"first-of-{job}", job, kind), job)
    return cluster


def test_a_pod_joins_its_own_job_whichever_of_the_two_has_the_rule():
    for kinds in ((REQUIRED, None), (None, REQUIRED), (PREFERRED, None), (None, PREFERRED)):
        cluster = cluster_of("abc", kinds[0])
        assert [choose(cluster, of_job("second", job, kinds[1])).node for job in "abc"] == list("abc"), kinds


def test_a_pod_has_as_few_filters_among_a_hundred_such_jobs_as_among_two():
    few, many = (cluster_of([f"job{number}" for number in range(count)], REQUIRED) for count in (2, 100))
    newcomer = of_job("newcomer", "new", REQUIRED)
    assert len(many.filters(newcomer)) == len(few.filters(newcomer))
    assert choose(many, newcomer).refusal.message.startswith(
        "0/100 nodes fit: 100 with a pod matching job Exists,job N"
    )
