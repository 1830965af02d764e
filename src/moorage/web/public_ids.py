"""Clients take application ids to be unique. Where namespaces share one, the oldest application keeps it."""

import heapq
from collections.abc import Iterable

from moorage.engine.view import View, Viewer
from moorage.queues.application import Application, State
from moorage.web.pacing.steps import Steps, parts


class PublicIds:
    """The applications that were active when `public_ids` began, and what each is called.

    Only those that the viewer sees take part. Otherwise a longer id would tell of a namesake in another namespace.
    """

    def __init__(self, viewer: Viewer) -> None:
        self.viewer = viewer
        self.owners: dict[str, Application] = {}
        self.renamed: dict[Application, str] = {}

    def of(self, application: Application) -> str:
        return self.renamed.get(application, application.id)

    def all_of(self, applications: Iterable[Application]) -> list[str]:
        return [self.of(each) for each in self.viewer.only(applications)]


def is_active(application: Application) -> bool:
    """An application whose gang is rejected stays in the engine until its pods have gone, but is not active."""
    return application.state is not State.REJECTED


def public_ids(view: View, viewer: Viewer) -> Steps[PublicIds]:
    ids, losers = PublicIds(viewer), list[tuple[tuple[int, str, str], int, Application]]()

    def claim(application: Application, public_id: str) -> None:
        if (owner := ids.owners.setdefault(public_id, application)) is not application:
            ids.owners[public_id], loser = sorted((owner, application), key=_seniority)
            heapq.heappush(losers, (_seniority(loser), id(loser), loser))

    for part in parts(view.active_applications):
        for application in filter(is_active, viewer.only(part)):
            claim(application, application.id)
        yield
    while losers:  # The longer form can be taken too, and then the younger of those two goes on.
        *_, loser = heapq.heappop(losers)
        ids.renamed[loser] = f"{ids.of(loser)}.{loser.namespace}"
        claim(loser, ids.renamed[loser])
        yield
    return ids


def names_only(view: View, viewer: Viewer) -> Steps[PublicIds]:
    """For a long answer that needs no look-up by id. It drops `owners`, which the garbage collector would walk."""
    ids = yield from public_ids(view, viewer)
    ids.owners.clear()
    return ids


def _seniority(application: Application) -> tuple[int, str, str]:
    return application.submitted_s, application.namespace, application.id
