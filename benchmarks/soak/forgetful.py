"""The `moorage` command, with small bounds on the histories and caches that no setting reaches.

At a soak's pace the real ones would take most of it to fill, and their growth would hide a leak.
"""

from importlib import import_module

HISTORY_MAX = 200
FEED_MAX = 50


def lower(module_name, **bounds):
    module = import_module(module_name)
    for name, bound in bounds.items():
        assert hasattr(module, name), f"{module_name} no longer has {name}"
        setattr(module, name, bound)


def main():
    sharing = import_module("moorage.model.meta")._sharing  # noqa: SLF001
    lower("moorage.model.meta", shared=sharing(1024), _REMEMBERED_MAX=128)  # Before any module imports `shared`.
    lower("moorage.engine.controllers.applications.history", KEPT_MAX=HISTORY_MAX)
    lower("moorage.web.dashboard.events", KEPT_MAX=FEED_MAX)
    lower("moorage.kube.recorder", _REMEMBERED_MAX=200)
    import_module("moorage.cli").main()


if __name__ == "__main__":
    main()
