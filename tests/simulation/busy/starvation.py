"""The oldest job that could start does, in bounded time, however many later jobs would fit sooner."""

import math

from tests.simulation.busy.idle_room import PATIENCE_S
from tests.simulation.busy.workload import POD_GROUP, SINGLE

SAVES_QUOTA_AFTER_S = 120
SLACK_S = 15  # For a slow writer.


class Starvation:
    def __init__(self, feats):
        self.first = None
        self._feats, self._since_s, self._running = feats, 0, set()
        self._due = {}  # When a gang's start is known to be.

    def note_restart(self):
        self.first, self._due = None, {}

    def note_arrival(self, job):
        self._due = {gang: due_s for gang, due_s in self._due.items() if job.priority <= gang.priority}

    def expect_start(self, scene, job):
        """A gang that finds nobody waiting has the choice of all nodes, so time limits alone say when it starts."""
        is_alone = scene.waiting == [job] and job.queue not in scene.workload.maxima
        if is_alone and job.kind is POD_GROUP and scene.workload.backfill != "off":
            self._due[job] = scene.start_s(job, scene.residents)

    def check(self, scene):
        self._check_known_starts(scene)
        running = {each.job for each in scene.residents} - {None}
        started, self._running = running - self._running, running
        hopeful = (job for job in scene.contenders if scene.fits(job, scene.everlasting))
        first = max(hopeful, key=lambda job: job.priority, default=None)
        if first is not self.first or not first or _rightly_gives_way(scene, first, started):
            self.first, self._since_s = first, scene.now_s
        waited_s = scene.now_s - self._since_s
        assert waited_s <= _wait_max_s(scene), f"{first} is starved: it has been first for {waited_s:.0f} s"

    def _check_known_starts(self, scene):
        for gang, due_s in list(self._due.items()):
            if gang not in scene.waiting:
                self._feats["a known start was kept"] += self._due.pop(gang) != math.inf
            else:
                assert scene.now_s <= due_s + SLACK_S, f"{gang} was due {scene.now_s - due_s:.0f} s ago"


def _rightly_gives_way(scene, first, started):
    """To a higher priority, to placeholders until their timeout, and by fair shares to pods that are no smaller."""
    if scene.holders - {first} or any(job.priority > first.priority for job in started):
        return True
    return first.kind is SINGLE and any(job.queue != first.queue and job.sizes >= first.sizes for job in started)


def _wait_max_s(scene):
    """Patience grows until it outlasts any pod that ends. Each round before that costs a bet, and those pods' run."""
    run_s, patience_s, total_s = scene.workload.run_max_s, PATIENCE_S, 0
    while patience_s < run_s:
        total_s += patience_s + run_s
        patience_s *= 4
    vain_bets = len({each.pod.node for each in scene.everlasting if each.job})
    saving_s = SAVES_QUOTA_AFTER_S + run_s if scene.workload.maxima else 0
    # One run for a job that was gathering already, one for that job itself, and one for its own gathering.
    return total_s + vain_bets * patience_s + saving_s + 3 * run_s
