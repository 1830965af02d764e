"""What each user and each limited group uses, queue by queue."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from re import Pattern

from moorage.config.queues.schema import GROUP_NAME, USER_NAME, WILDCARD, LimitSpec
from moorage.engine.view import View, Viewer
from moorage.model.resources import Tally
from moorage.queues.application import Application
from moorage.queues.personal import charged_group, user_limit
from moorage.queues.queue import Queue
from moorage.web.pacing.steps import Steps, in_turn, parts
from moorage.web.public_ids import PublicIds, public_ids
from moorage.web.rest.fields import Document, unless_empty
from moorage.web.sums import queues_from
from moorage.web.units import wire_amounts


@dataclass(frozen=True, slots=True)
class Kind:
    word: str
    valid_name: Pattern[str]
    payer_of: Callable[[Application], str | None]
    named_in: Callable[[Queue], set[str]]
    limit_on: Callable[[Queue, str], LimitSpec | None]


USERS = Kind(
    "user", USER_NAME, lambda each: each.user, lambda queue: queue.spec.user_limits.keys() - {WILDCARD}, user_limit
)
GROUPS = Kind(
    "group",
    GROUP_NAME,
    charged_group,
    lambda queue: set(queue.spec.group_limits),
    lambda queue, name: queue.spec.group_limits.get(name),
)


@dataclass(slots=True)
class _Share:
    """One payer's part of one queue."""

    used: Tally = field(default_factory=Tally)
    running: list[str] = field(default_factory=list)
    children: list[Queue] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Payers:
    kind: Kind
    root: Queue
    ids: PublicIds
    applications: dict[str, list[Application]]  # For an administrator it has the idle payers too.
    limited_in: dict[str, list[Queue]]

    def documents(self) -> Iterator[object]:
        return in_turn(self.applications, self.document)

    def document(self, name: str) -> Steps[Document]:
        shares, groups = {self.root: _Share()}, {}
        for queue in self.limited_in.get(name, ()):
            _open(shares, queue)
            yield
        for part in parts(self.applications[name], 50):
            for application in part:
                self._count(shares, application)
                if self.kind is USERS and (group := charged_group(application)):
                    groups[self.ids.of(application)] = group
            yield
        tree = self._tree(name, shares, self.root)
        if self.kind is USERS:
            return {"userName": name} | unless_empty(groups=groups, queues=tree)
        return {"groupName": name} | unless_empty(applications=shares[self.root].running, queues=tree)

    def _count(self, shares: dict[Queue, _Share], application: Application) -> None:
        _open(shares, application.queue)
        if application.allocated.pods:
            used = application.allocated.total()
            used = used.beyond(application.nominated) if application.nominated else used
            for queue in application.queue.lineage:
                shares[queue].used.add(used)
                shares[queue].running.append(self.ids.of(application))

    def _tree(self, name: str, shares: dict[Queue, _Share], queue: Queue) -> Document:
        share, limit = shares[queue], self.kind.limit_on(queue, name) or LimitSpec()
        return {"queuePath": queue.path} | unless_empty(
            resourceUsage=wire_amounts(share.used.named()),
            maxResources=wire_amounts(limit.maximum),
            maxApplications=limit.max_applications,
            children=share.children and (self._tree(name, shares, child) for child in share.children),
            runningApplications=share.running,
        )


def payers(view: View, viewer: Viewer, kind: Kind) -> Steps[Payers]:
    ids = yield from public_ids(view, viewer)
    applications, limited_in = defaultdict[str, list[Application]](list), defaultdict[str, list[Queue]](list)
    for queue in (yield from queues_from(view.root_queue)):
        for name in sorted(kind.named_in(queue)):
            limited_in[name].append(queue)
            if viewer.is_administrator:
                applications.setdefault(name, [])
        yield
    for part in parts(ids.owners.values()):
        for application in part:
            if payer := kind.payer_of(application):
                applications[payer].append(application)
        yield
    return Payers(kind, view.root_queue, ids, applications, limited_in)


def _open(shares: dict[Queue, _Share], leaf: Queue) -> None:
    for queue in () if leaf in shares else reversed(leaf.lineage):
        if queue not in shares and queue.parent is not None:
            shares[queue] = _Share()
            shares[queue.parent].children.append(queue)
