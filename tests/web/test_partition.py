import json

from tests.manifests import config_map, node, pod
from tests.queue_files import document, job, queue


def test_the_partition_counts_what_is_in_it(site):
    site.create(config_map("yunikorn-configs", {"queues.yaml": document(queue("a")), "service.clusterId": "north"}))
    site.create(node("n", 4), *job("runs", "root.a", cpu=1), *job("waits", "root.a", cpu=9), *job("lost", "root.x"))
    site.world.run(10)
    [shown], [cluster] = site.rest("partitions"), site.rest("clusters")
    assert shown["applications"] == {"Running": 1, "Accepted": 1, "Rejected": 1, "total": 3}
    assert (shown["totalNodes"], shown["totalContainers"], shown["capacity"]["utilization"]["vcore"]) == (1, 1, 25)
    assert shown["clusterId"] == cluster["rmBuildInformation"][0]["rmId"] == "north"


def test_placement_rules_end_with_recovery(site):
    only = {"type": "deny", "users": ["pia", "olaf"], "groups": ["^x.*"]}
    rules = [{"name": "user", "create": True, "filter": only, "parent": {"name": "fixed", "value": "root.a"}}]
    site.create(config_map("yunikorn-configs", {"queues.yaml": document(queue("a", parent=True), rules=rules)}))
    assert site.rest("partition/default/placementrules") == [
        {
            "name": "user",
            "parameters": {"create": "true"},
            "filter": {"type": "deny", "userList": ["olaf", "pia"], "groupExp": "^x.*"},
            "parentRule": {"name": "fixed", "parameters": {"create": "false", "queue": "root.a", "qualified": "true"}},
        },
        {"name": "recovery", "parameters": {"queue": "root.@recovery@"}},
    ]


def test_the_state_dump_has_what_the_other_routes_have(site):
    site.create(node("n"), *(pod(f"p{number}", app="job") for number in range(9)))
    dump = json.loads(site.request("/debug/fullstatedump").text)
    assert dump["nodes"] == [{"partitionName": "default", "nodesInfo": site.rest("partition/default/nodes")}]
    assert dump["applications"] == list(site.applications().values())
    assert (dump["queues"], dump["partitions"]) == ([site.rest("partition/default/queues")], site.rest("partitions"))


def test_every_route_answers_before_anything_has_been_read(unstarted):
    assert unstarted.request("/debug/fullstatedump").status == 200
    for path in ("clusters", "scheduler/node-utilizations", "partition/default/usage/groups"):
        unstarted.rest(path)


def test_the_stack_dump_has_threads_and_tasks_and_there_are_no_go_profiles(site):
    text = site.request("/debug/stack").text
    assert "thread MainThread:" in text
    assert "in Site._request\n" in text
    assert {site.request(f"/debug/pprof{below}").status for below in ("", "/", "/heap")} == {501}
