"""Kept room as one viewer may know it: whole, by node, by queue and by gang."""

from collections import Counter, defaultdict

from aiohttp import web
from msgspec.structs import replace

from moorage.engine.view import GangView, KeptRoom
from moorage.queues.queue import Queue
from moorage.web.access.audience import VIEWER
from moorage.web.responses import CLOCK, VIEW
from moorage.web.tables.rows import Kept, KeptRow


def in_brief(kept: list[Kept]) -> dict[str, object]:
    """For a cell of the dashboard. The root may keep room for hundreds of jobs."""
    idle, quota = Counter[str](), Counter[str]()
    for each in kept:
        idle.update(each.idle)
        quota.update(each.quota)
    return {"idle": idle, "quota": quota, "first": next(iter(kept), None), "others": max(len(kept) - 1, 0)}


class KeptRooms:
    """A copy, so it holds together while an answer is being sent. In each list, the soonest to end comes first."""

    def __init__(self, request: web.Request) -> None:
        self.rows: list[KeptRow] = []
        self.on_node = defaultdict[str, list[Kept]](list)
        self.in_queue = defaultdict[Queue, list[Kept]](list)  # For its own jobs, and those of the queues below it.
        self.for_gang: dict[GangView, Kept] = {}
        self._viewer, self._now_s = request[VIEWER], request.app[CLOCK]()
        rooms = request.app[VIEW].kept_room()
        for room in sorted(rooms, key=lambda room: (room.until.time_s is None, room.until.time_s or 0)):
            self._file(room)

    def _file(self, room: KeptRoom) -> None:
        job, until, viewer = room.job, room.until, self._viewer
        leaf, namespace = job.first.leaf, job.first.pod.namespace
        common = viewer.job_title(job), leaf.path, room.idle, until.basis, until.time_s, until.in_words(self._now_s)
        quotas = {limit.holder: amounts for limit, amounts in room.quotas.items() if viewer.sees_limit(limit, job)}
        self.rows.append(KeptRow(*common, namespace if viewer.sees(namespace) else "", room.nodes, quotas))
        whole = Kept(*common)
        for node, amounts in room.nodes.items():
            self.on_node[node].append(replace(whole, idle=amounts))
        for queue in leaf.lineage:
            self.in_queue[queue].append(replace(whole, quota=room.quotas.get(queue, {})))
        if job.gang is not None:
            self.for_gang.setdefault(job.gang, whole)
