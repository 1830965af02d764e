"""Workloads and queues that the tests of gangs and preemption have in common."""

from tests.gang_manifests import gang_annotations, gang_job, group_pods, pod_group, task_group
from tests.manifests import HOSTNAME, pod
from tests.queue_files import document, identity, queue

GPU = "example.com/gpu"
LINGER = {"test/linger": "true"}  # Once deleted, the pod terminates until the test removes it.
DIALECTS = "task groups", "coscheduling", "volcano"


def only_on(node_name):
    return {"nodeSelector": {HOSTNAME: node_name}}


def timeout(seconds, style="Soft"):
    return f"placeholderTimeoutInSeconds={seconds} gangSchedulingStyle={style}"


def driver(*groups, policy="", annotations=None, **options):
    """As spark-operator makes it: the only pod that declares the groups. By default there are two executors."""
    declared = task_group("driver", 1), *(groups or [task_group("executor", 2)])
    annotations = gang_annotations("driver", *declared, policy=policy) | (annotations or {})
    return pod("driver", app="spark", annotations=annotations, **options)


def executors(count, group="executor", **options):
    annotations = gang_annotations(group)
    return [pod(f"executor-{number}", app="spark", annotations=annotations, **options) for number in range(count)]


def gang(dialect, name, count, queue_name="", **options):
    """All the objects of a gang that needs each of its `count` pods."""
    if dialect == "task groups":
        return gang_job(name, count, queue_name, **options)
    volcano = dialect == "volcano"
    return [pod_group(name, count, volcano=volcano), *group_pods(name, count, queue_name, volcano=volcano, **options)]


def tenant(name, queue_name="root.b", on=None, *, annotations=None, **options):
    """A pod of the application that the first word of its name gives. With `on`, it is already running there."""
    annotations = identity(queue_name) | (annotations or {})
    return pod(name, app=name.partition("-")[0], annotations=annotations, **options, **({"nodeName": on} if on else {}))


def tenants(name, count, queue_name="root.b", on=None, **options):
    return [tenant(f"{name}-{number}", queue_name, on, **options) for number in range(count)]


def owed(name, cores, *children, **fields):
    return queue(name, *children, guaranteed={"vcore": cores}, **fields)


def impatient(*queues, **partition):
    """Queues whose pods may preempt after a second. By default `a` is guaranteed four cores, and `b` nothing."""
    root = {"submitacl": "*", "properties": {"preemption.delay": "1s"}}
    return document(*(queues or (owed("a", 4), queue("b"))), root=root, **partition)
