"""When a waiting pod will start: the forecast, and any promise that time limits make."""

from moorage.engine.core.estimate import Estimate, Grounds, unknown
from moorage.engine.core.pod_info import FORMING, WAITING, PodInfo
from moorage.engine.core.viewer import Viewer
from moorage.engine.engine import Engine


def estimate_of(engine: Engine, viewer: Viewer, info: PodInfo, now_s: float) -> Estimate | None:
    """None for a pod that is not waiting in a queue."""
    if info.application is None or not (info.phase is WAITING or info.phase is FORMING):
        return None
    if (asker := in_line(info)) is None:
        return unknown("its gang is not complete")
    if asker.gang and asker.gang.placeholder_for(asker):
        return unknown("it waits to take over a placeholder")
    forecast, promise = engine.forecast.of(asker, now_s), engine.backfill.promises.promise(asker, viewer)
    if promise is None or promise.start_time is None:
        return forecast
    is_learned = asker.expected is not None and Grounds.RUNS in asker.expected.grounds
    if is_learned and forecast.start_time is not None and forecast.start_time < promise.start_time:
        return Estimate(forecast.start_time, f"{forecast.basis} {promise.basis}")
    return Estimate(promise.start_time, promise.basis, promised=True)


def in_line(info: PodInfo) -> PodInfo | None:
    """The pod itself, or else a member that is in line for its whole gang."""
    if info.batch is not None:
        return info
    return next(iter(info.gang.at[WAITING]), None) if info.gang and info.gang.is_contending else None
