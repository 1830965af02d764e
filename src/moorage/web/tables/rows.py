"""What the tables' routes send. The command line reads this too, so it imports nothing slow.

Amounts are under Kubernetes' names: `cpu` in thousandths of a core, and all others in whole units, apart from shares
of devices.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Generic, TypeVar

from msgspec import Struct

from moorage.model.words import counted
from moorage.web.usage.rows import BudgetRow

QUEUES_PATH, APPLICATIONS_PATH, NODES_PATH = "/api/v1/queues", "/api/v1/applications", "/api/v1/nodes"
KEPT_PATH, ORDERS_PATH = "/api/v1/kept", "/api/v1/orders"
ACTIVE, ALL = "active", "all"

Amounts = Mapping[str, int | float]


class Row(Struct, frozen=True, gc=False, rename="camel"):
    name: str
    state: str


class _Keeping(Struct, frozen=True, gc=False, rename="camel"):
    owner: str  # As a sentence would name it.
    queue: str
    idle: Amounts  # On nodes.
    basis: str
    until: float | None  # Unix time.
    until_in_words: str


class Kept(_Keeping, frozen=True):
    """The part of one job's kept room that concerns a node or a queue."""

    quota: Amounts = {}  # Of that queue's own maximum.


class KeptRow(_Keeping, frozen=True):
    """All that is kept for one job."""

    namespace: str  # Empty if the caller may not see it.
    nodes: Mapping[str, Amounts]
    quotas: Mapping[str, Amounts]  # By the holder of each limit.


class QueueRow(Row, frozen=True):
    is_leaf: bool
    is_dynamic: bool
    applications: int
    running_applications: int
    max_applications: int  # Zero is no limit.
    used: Amounts
    pending: Amounts
    guaranteed: Amounts
    maximum: Amounts  # Its own. The root's is the cluster.
    kept: list[Kept] = []
    budget: list[BudgetRow] = []  # That of the whole queue, and not its users'.
    pause: str = ""  # In words, if it or an ancestor is paused.


class GangProgress(Struct, frozen=True, gc=False):
    placed: int
    needed: int


class StartEstimate(Struct, frozen=True, gc=False, rename="camel"):
    start_time: float | None  # Unix time.
    basis: str
    promised: bool = False


class ApplicationRow(Row, frozen=True):
    namespace: str
    queue: str
    user: str
    submitted: int  # Unix time.
    running: int = 0  # Pods, without placeholders.
    waiting: int = 0
    gang: GangProgress | None = None
    used: Amounts = {}
    pending: Amounts = {}
    why: str = ""  # Why it waits, or why it was rejected.
    estimate: StartEstimate | None = None  # Of its first waiting pod.
    orders: list[str] = []  # Each in words.


class OrderRow(Row, frozen=True):
    """Its name is that of its subject, and its state is the order: hold, boost, move, pause or reserve."""

    namespace: str  # Of an application.
    effect: str
    by: str
    reason: str
    given: float | None  # Unix time.


class GpuRow(Struct, frozen=True, gc=False):
    """Its shares are from 0 to 1. What they leave is free."""

    name: str
    used: float
    kept: float
    stranded: float

    @property
    def is_free(self) -> bool:
        return not (self.used or self.kept or self.stranded)


class NodeRow(Row, frozen=True):
    capacity: Amounts
    used: Amounts  # By every scheduler's pods.
    taints: list[str]
    reserved_for: list[str]
    kept: list[Kept] = []
    rack: str = ""
    gpus: list[GpuRow] = []
    reservations: list[str] = []  # The names of the advance reservations that it is in.


class LargestGangs(Struct, frozen=True, rename="camel"):
    """In whole GPUs that are free now."""

    anywhere: int
    in_one_rack: int
    rack: str
    on_one_node: int

    @classmethod
    def among(cls, nodes: Iterable[NodeRow]) -> "LargestGangs":
        by_rack, most = Counter[str](), 0
        for node in nodes:
            by_rack[node.rack] += (free := sum(each.is_free for each in node.gpus))
            most = max(most, free)
        rack, in_rack = next((each for each in by_rack.most_common() if each[0]), ("", 0))
        return cls(by_rack.total(), in_rack, rack, most)

    def __str__(self) -> str:
        in_rack = f" {self.in_one_rack:,} in one rack ({self.rack})," if self.in_one_rack else ""
        total = counted(self.anywhere, "GPU")
        return f"The largest gang that fits now has {total} in all,{in_rack} and {self.on_one_node:,} on one node."


AnyRow = TypeVar("AnyRow", bound=Row)


class Table(Struct, Generic[AnyRow], frozen=True):
    now: float  # The scheduler's Unix time, from which ages are reckoned.
    ready: bool
    rows: list[AnyRow]
