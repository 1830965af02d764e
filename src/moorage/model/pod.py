"""A pod, as far as a scheduler cares."""

from msgspec import field

from moorage.model.constraints import UNCONSTRAINED, Constraints, NodeRules
from moorage.model.meta import Labels, Object, Value, Wire
from moorage.model.resources import Resources

YUNIKORN = "yunikorn.apache.org/"


class Annotations(Wire, frozen=True):
    """The annotations that we read. The decoder skips all others, however large."""

    app_id: str = field(default="", name=f"{YUNIKORN}app-id")
    queue: str = field(default="", name=f"{YUNIKORN}queue")
    user_info: str = field(default="", name=f"{YUNIKORN}user.info")
    task_groups: str = field(default="", name=f"{YUNIKORN}task-groups")
    task_group_name: str = field(default="", name=f"{YUNIKORN}task-group-name")
    volcano_group: str = field(default="", name="scheduling.k8s.io/group-name")


class NotScheduled(Value, frozen=True):
    """The condition `PodScheduled=False`."""

    reason: str
    message: str


class Pod(Object, frozen=True):
    created_s: int
    scheduler: str
    request: Resources
    labels: Labels = {}
    annotations: Annotations = Annotations()
    node_rules: NodeRules = NodeRules()
    constraints: Constraints = UNCONSTRAINED
    priority: int = 0
    node: str = ""
    gates: tuple[str, ...] = ()
    deleting: bool = False
    finished: bool = False
    pull_secrets: str = ""  # Their names, joined by commas.
    condition: NotScheduled | None = None

    @property
    def gated(self) -> bool:
        return bool(self.gates)
