"""A cluster with something for every view, and hostile text wherever a tenant or a webhook can put any."""

from moorage.engine.commands import Bind
from moorage.engine.events import Outcome, Replied
from tests.gang_manifests import gang_job, group_pods, pod_group
from tests.manifests import config_map, node, pod
from tests.queue_files import document, identity, job, queue

HOSTILE = "<img src=x onerror=alert(1)>\"'&q=#%/../</script>"
SPARE_NODES = 120  # More than a page, and more than get tiles.

_QUEUES = document(
    queue("team", queue("owed", guaranteed={"vcore": 4}, maximum={"vcore": 6}), queue("loose")),
    queue(
        "capped",
        limits=[
            {"limit": "each", "users": ["*"], "maxresources": {"vcore": 2}},
            {"limit": "staff", "groups": ["staff"], "maxresources": {"vcore": 3}},
        ],
    ),
    queue("odd", properties={"preemption.dealy": "1s"}),
)


def furnish(site):
    refuse_once(site, "unlucky-0")
    site.settle(
        config_map("yunikorn-configs", {"queues.yaml": _QUEUES, "moorage.preferences.enabled": HOSTILE}),
        *(node(f"spare-{number:03}", 1, labels={"pool": "spare"}) for number in range(SPARE_NODES)),
        node("small", 4, labels={"pool": "small", "note": HOSTILE}),
        node("large", 8, labels={"pool": "large"}),
        node("closed", 8, unschedulable=True, taints=[{"key": "why", "value": HOSTILE, "effect": "NoSchedule"}]),
    )
    small, large, spare = ({"nodeSelector": {"pool": pool}} for pool in ("small", "large", "spare"))
    site.settle(
        *job("brief", "root.team.loose", **spare),
        *job("borrower", "root.team.loose", 4, **small),
        *job("sitter", "root.odd", 4, **large),
        *job("unlucky", "root.odd", **spare),
        *job("greedy", "root.capped", 3, user="ada", groups=["staff"], **spare),
        *gang_job("spark", 2, "root.odd", **spare),
    )
    site.do(lambda: site.cluster.delete("brief-0"))
    hostile = identity("root.odd", "mallory", [HOSTILE])
    site.settle(
        *job("claimant", "root.team.owed", cpu=2, **small),
        pod_group("torch", 3),
        *group_pods("torch", 3, "root.odd", cpu=2, **large),
        pod("sly", app=HOSTILE, annotations=hostile, nodeSelector={"pool": HOSTILE}),
        pod("huge", 9, app="huge", annotations=identity("root.odd")),
        pod("gated", app="gated", schedulingGates=[{"name": "example.com/wait"}]),
        pod("lost", app=f"lost {HOSTILE}", annotations=identity("root.nowhere", HOSTILE)),
        seconds=60,
    )


def refuse_once(site, name):
    """The first node that the pod is given refuses it, with a hostile message."""
    server, serve, nodes = site.cluster.server, site.cluster.server.serve, []

    def serve_or_refuse(request):
        if isinstance(request, Bind) and request.pod.name == name:
            nodes.append(request.node)
            if request.node == nodes[0]:
                return Replied(request, Outcome.REFUSED, detail=HOSTILE)
        return serve(request)

    server.serve = serve_or_refuse
