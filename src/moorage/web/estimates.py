"""When an application should start."""

from moorage.engine.actions.backfill.estimates import Estimate
from moorage.engine.core.viewer import Viewer
from moorage.engine.engine import Engine
from moorage.engine.explain.prospects import start_prospect
from moorage.queues.application import Application


def estimate_of(engine: Engine, viewer: Viewer, application: Application) -> Estimate | None:
    """That of its first pod in line, which its batches give without a look at the other pods."""
    batches = engine.pending.line.batches_of(application)
    first = min(batches, key=lambda batch: batch.pods.first_rank, default=None)
    return None if first is None else start_prospect(engine, viewer, engine.pods[first.pods.first])
