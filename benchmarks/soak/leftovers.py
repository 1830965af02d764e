"""What should be gone once the faults have stopped and every job has been deleted."""

from benchmarks.soak.probe import get

PARTITION = "/ws/v1/partition/default"


def leftovers(api, leader):
    def rest(path):
        return get(leader, f"{PARTITION}/{path}").json() or []

    queues = list(_walk(rest("queues")))
    checks = get(leader, "/ws/v1/scheduler/healthcheck").json()["HealthChecks"]
    found = {
        "failed health checks": [check["Name"] for check in checks if not check["Succeeded"]],
        "pods": [pod["metadata"]["name"] for pod in api.items("Pod")],
        "applications": [each["applicationID"] for each in rest("applications/active")],
        "dynamic queues": [queue["queuename"] for queue in queues if not queue["isManaged"]],
        "charged queues": [queue["queuename"] for queue in queues if _is_charged(queue)],
        "charged nodes": [node["nodeID"] for node in rest("nodes") if any(node.get("allocated", {}).values())],
        "users": [each["userName"] for each in rest("usage/users")],
    }
    return [f"{len(names)} {what} are left, such as {names[0]}" for what, names in found.items() if names]


def _walk(queue):
    yield queue
    for child in queue.get("children") or ():
        yield from _walk(child)


def _is_charged(queue):
    return any(any(queue.get(field, {}).values()) for field in ("allocatedResource", "pendingResource"))
