"""`queues.yaml` as it was written. A field's name is its YAML key; its encoded name is its key in the REST API."""

from functools import cached_property

from msgspec import Struct, field

from moorage.config.queues.schema import QUEUE_NAME, ROOT

_JSON_NAMES = {
    "adminacl": "AdminACL",
    "childtemplate": "ChildTemplate",
    "maxapplications": "MaxApplications",
    "maxresources": "MaxResources",
    "nodesortpolicy": "NodeSortPolicy",
    "placementrules": "PlacementRules",
    "quotapreemptionenabled": "QuotaPreemptionEnabled",
    "resourceweights": "ResourceWeights",
    "submitacl": "SubmitACL",
    "usergroupresolver": "UserGroupResolver",
}


class Source:
    """Where a section and its parts are in the text."""

    __slots__ = ("is_faulty", "line", "lines")

    def __init__(self) -> None:
        self.line = 1
        self.lines: dict[str | tuple[str, str | int], int] = {}  # Of each key with a value, and of each item in it.
        self.is_faulty = False  # A part was refused, so what seems to be missing may not be.


class Section(Struct, dict=True, omit_defaults=True, rename=lambda key: _JSON_NAMES.get(key, key.capitalize())):
    """JSON leaves out a field that has a plain default, and always shows one that has a factory."""

    @cached_property
    def source(self) -> Source:
        return Source()

    def has(self, key: str) -> bool:
        return key in self.source.lines

    def line(self, key: str = "", item: str | int | None = None) -> int:
        return self.source.lines.get(key if item is None else (key, item), self.source.line)


class Resources(Section):
    guaranteed: dict[str, str] = {}
    max: dict[str, str] = {}


class ChildTemplate(Section):
    maxapplications: int = 0
    properties: dict[str, str] = {}
    resources: Resources = field(default_factory=Resources)


class Limit(Section):
    limit: str = field(default_factory=str)
    users: list[str] = []
    groups: list[str] = []
    maxresources: dict[str, str] = {}
    maxapplications: int = 0


class Queue(Section):
    name: str = field(default_factory=str)
    parent: bool = False
    resources: Resources = field(default_factory=Resources)
    maxapplications: int = 0
    properties: dict[str, str] = {}
    adminacl: str = ""
    submitacl: str = ""
    childtemplate: ChildTemplate = field(default_factory=ChildTemplate)
    queues: list["Queue"] = []
    limits: list[Limit] = []

    @property
    def is_parent(self) -> bool:
        return self.parent or bool(self.queues)


class Filter(Section):
    type: str = field(default_factory=str)
    users: list[str] = []
    groups: list[str] = []


class Rule(Section):
    name: str = field(default_factory=str)
    create: bool = False
    filter: Filter = field(default_factory=Filter)
    parent: "Rule | None" = None
    value: str = ""


class Preemption(Section):
    enabled: bool | None = None
    quotapreemptionenabled: bool | None = None


class NodeSortPolicy(Section):
    type: str = field(default_factory=str)
    resourceweights: dict[str, float] = {}


class UserGroupResolver(Section):
    type: str = field(default="", name="type")


class Partition(Section):
    name: str = field(default_factory=str)
    queues: list[Queue] = []
    placementrules: list[Rule] = []
    limits: list[Limit] = []
    preemption: Preemption = field(default_factory=Preemption)
    nodesortpolicy: NodeSortPolicy = field(default_factory=NodeSortPolicy)
    usergroupresolver: UserGroupResolver = field(default_factory=UserGroupResolver)


class Document(Section):
    partitions: list[Partition] = []
    checksum: str = ""


def path_below(parent_path: str, name: str) -> str:
    """At the top there is no parent path, and any queue but the root gets the root above it."""
    name = name.lower() if QUEUE_NAME.fullmatch(name) else "?"
    return ROOT if not parent_path and name == ROOT else f"{parent_path or ROOT}.{name}"
