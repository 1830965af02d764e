"""The jobs of a leaf that backfills, and which of them are worth planning for."""

from collections.abc import Iterator, Mapping
from functools import partial

from moorage.engine.cache.ledger import Ledger
from moorage.engine.core.gang import Gang
from moorage.engine.core.job import Job, plannable_job_of
from moorage.engine.core.pod_info import PodInfo
from moorage.engine.placement.planning import is_blocked
from moorage.fit.demand import count_fitting_drained
from moorage.model.resources import Resources
from moorage.queues.application import Application
from moorage.queues.queue import Queue
from moorage.queues.scheduling_queue import SchedulingQueue


def jobs_in_line(line: SchedulingQueue, leaf: Queue, pods: Mapping[str, PodInfo]) -> Iterator[Job]:
    """A batch of single pods shows only its first. Nothing may change while this is being read."""
    seen = set[Gang | PodInfo]()
    for application in line.line_of(leaf):
        batches = line.batches_of(application)
        for batch in sorted(batches, key=lambda batch: batch.pods.first_rank) if len(batches) > 1 else batches:
            if (job := plannable_job_of(pods[batch.pods.first])) and (identity := job.identity) not in seen:
                seen.add(identity)
                yield job


def has_prospects(job: Job, ledger: Ledger) -> bool:
    """Whether the end of other pods could be all that the job waits for. If not, nobody is kept waiting for it."""
    if job.places_short(partial(count_fitting_drained, ledger.cluster)) or is_blocked(ledger, job):
        return False
    charges = job.charges.items() if job.first.payer.limits else ()
    return not any(_is_beyond_help(payer, charge) for payer, charge in charges)


def _is_beyond_help(payer: Application, charge: Resources) -> bool:
    """A user who is at their own limit does not hold up the queue, and no time limit says when a slot comes free."""
    overs = (limit.check(charge, needs_slot=payer.needs_slot_of(limit)) for limit in payer.limits)
    return bool(payer.too_large(charge)) or any(
        over and not (over.resource and isinstance(over.quota, Queue)) for over in overs
    )
