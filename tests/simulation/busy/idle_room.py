"""A job that fits the free room waits only for a job that may keep that room, and only for as long as it may."""

import math

from tests.simulation.busy.workload import TASK_GROUP

PATIENCE_S = 300


class IdleRoom:
    def __init__(self, feats):
        self._feats = feats
        self._state, self._still_since_s = None, 0

    def note_restart(self):
        """A new process knows nothing of earlier waits."""
        self._state = None

    def check(self, scene):
        """Returns the jobs that fit, and rightly wait."""
        state = [(each.pod.name, each.pod.node) for each in scene.residents], scene.contenders
        if state != self._state:
            self._state, self._still_since_s = state, scene.now_s
        fitting = [job for job in scene.contenders if job not in scene.holders and scene.fits(job, scene.residents)]
        for job in fitting:
            owners = [owner for owner in scene.contenders if owner is not job and owner.priority >= job.priority]
            assert _shut_out(scene, job, owners), f"{job} fits room that nobody may keep"
            owners = [owner for owner in owners if not _must_lend(scene, owner, job)]
            assert _shut_out(scene, job, owners), f"{job} would end before any owner could start, and is lent nothing"
            if scene.now_s > self._still_since_s + self._bets_max_s(scene):
                owners = [owner for owner in owners if owner in scene.holders or _has_known_end(scene)]
                assert _shut_out(scene, job, owners), f"{job} fits room that is kept for a wait without progress"
            self._feats["room was kept"] += 1
        return fitting

    def _bets_max_s(self, scene):
        """Each job may bet on each node, and on its quota, in turn.

        Patience grows fourfold only after it has run out once, so it is at most three times the wait so far, plus one.
        """
        patience_s = sum(PATIENCE_S + 3 * (self._still_since_s - job.created_s) for job in scene.contenders)
        return patience_s * (len(scene.workload.nodes) + 1)


def _shut_out(scene, job, owners):
    """Whether the job needs quota or nodes that are of use to the owners."""
    if job.queue in scene.workload.maxima and any(owner.queue == job.queue for owner in owners):
        return True
    kept = set().union(*map(scene.nodes_of_use_to, owners))
    return not scene.fits(job, scene.residents, [name for name in scene.workload.nodes if name not in kept])


def _must_lend(scene, owner, job):
    """The owner could start no sooner than this, even if every pod without a time limit ended now."""
    if scene.workload.backfill == "off" or job.kind is TASK_GROUP or job.limit_s == math.inf:
        return False
    limited = [each for each in scene.residents if each.job is None or each.limit_ends_s != math.inf]
    if limited != scene.residents and not scene.has_quota(owner, scene.residents):
        return False  # It may be betting on quota. It has no nodes until then, whose time limits could bound its start.
    return scene.now_s + job.limit_s < scene.start_s(owner, limited)


def _has_known_end(scene):
    return scene.workload.backfill != "off" and any(each.limit_ends_s != math.inf for each in scene.residents)
