import pytest

from tests.manifests import node, pod


def foreign(name, cpu, **options):
    return pod(name, cpu, None, nodeName="n", schedulerName="default-scheduler", **options)


def test_a_node_tells_its_queues_pods_from_those_of_other_schedulers(site):
    static = foreign("etcd", 1)
    static["metadata"]["ownerReferences"] = [{"kind": "Node", "name": "n", "uid": "u"}]
    site.create(node("n", 8), pod("own", 2, None, app="job"), foreign("shipper", 1), static)
    shown = site.rest("partition/default/node/n")
    assert site.rest("partition/default/nodes") == [shown]
    assert [shown[each]["vcore"] for each in ("allocated", "occupied", "available")] == [2000, 2000, 4000]
    assert (shown["utilized"]["vcore"], shown["hostName"], shown["schedulable"]) == (25, "n", True)
    assert [each["applicationId"] for each in shown["allocations"]] == ["job"]
    kinds = {each["allocationTags"]["foreign"]: each.get("preemptable") for each in shown["foreignAllocations"]}
    assert kinds == {"default": True, "static": None}


def test_a_node_that_pods_name_but_that_does_not_exist_is_not_listed(site):
    site.create(foreign("early", 1), node("other", unschedulable=True))
    assert [(each["nodeID"], each["schedulable"]) for each in site.rest("partition/default/nodes")] == [
        ("other", False)
    ]


@pytest.mark.parametrize(
    ("cpu", "bucket"), [(0, "0-10%"), (1, "0-10%"), ("1001m", "10-20%"), (10, "90-100%"), (99, "90-100%")]
)
def test_a_bucket_has_its_upper_bound_and_the_last_has_the_overcommitted(site, cpu, bucket):
    site.create(node("n", 10), pod("own", cpu, None, nodeName="n"), foreign("uncounted", 5))
    [partition] = site.rest("scheduler/node-utilizations")
    [cores] = (each["utilization"] for each in partition["utilizations"] if each["type"] == "vcore")
    assert [each for each in cores if len(each) > 1] == [{"bucketName": bucket, "numOfNodes": 1, "nodeNames": ["n"]}]
