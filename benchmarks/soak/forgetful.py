"""The `moorage` command, with small bounds on the histories and caches that no setting reaches.

At a soak's pace the real ones would take most of it to fill, and their growth would hide a leak.
"""

import functools
from importlib import import_module

HISTORY_MAX = 200
FEED_MAX = 50
CACHE_MAX = 128


def lower(module_name, **bounds):
    module = import_module(module_name)
    for name, bound in bounds.items():
        assert hasattr(module, name), f"{module_name} no longer has {name}"
        setattr(module, name, bound)


def lower_every_lru_cache():
    real = functools.lru_cache

    def small(maxsize=CACHE_MAX, typed=False):
        return real(min(maxsize, CACHE_MAX) if isinstance(maxsize, int) else maxsize, typed)

    functools.lru_cache = small


def main():
    lower_every_lru_cache()
    lower("moorage.model.meta", _REMEMBERED_MAX=CACHE_MAX)
    lower("moorage.engine.usage.meter", ACCOUNTS_MAX=HISTORY_MAX)
    lower("moorage.engine.usage.predictor", LIKENESSES_MAX=HISTORY_MAX)
    lower("moorage.history.keeper", EARLIER_MAX=HISTORY_MAX)
    lower("moorage.web.samples", RECENT_MAX=12)
    lower("moorage.engine.controllers.applications.history", KEPT_MAX=HISTORY_MAX)
    lower("moorage.web.dashboard.events", KEPT_MAX=FEED_MAX, TROUBLES_MAX=FEED_MAX)
    lower("moorage.kube.recorder", _REMEMBERED_MAX=200)
    writer = import_module("moorage.kube.writer")
    lower(writer.__name__, Limits=functools.partial(writer.Limits, event_backlog=HISTORY_MAX))
    lower("moorage.service.collector", PAUSE_FACTOR=200)  # Garbage of four minutes would be 20 MiB of noise.
    import_module("moorage.cli").main()


if __name__ == "__main__":
    main()
