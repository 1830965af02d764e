"""Namespaces, and what their annotations say of quotas and admission."""

import msgspec
from msgspec import Struct, field

from moorage.model.meta import Labels, Metadata, Object, Wire
from moorage.model.pod import YUNIKORN
from moorage.model.quantity import thousandths
from moorage.model.resources import CPU, MEMORY, rounded

_PREFIX = f"{YUNIKORN}namespace."


class NamespaceQuota(Struct, frozen=True):
    maximum: dict[str, int] = {}
    guaranteed: dict[str, int] = {}
    max_applications: int = 0
    problems: tuple[str, ...] = ()  # A sentence for each annotation that cannot be read.
    is_unreadable: bool = False  # The first of those is about a limit.

    def __bool__(self) -> bool:
        return bool(self.maximum or self.guaranteed or self.max_applications)


class Namespace(Object, frozen=True):
    labels: Labels
    quota: NamespaceQuota = NamespaceQuota()
    parent_queue: str = ""
    is_processed: bool | None = None  # By the webhook. For both, None leaves it to the configured lists.
    is_labelled: bool | None = None


class _Annotations(Wire, frozen=True):
    quota: str = field(default="", name=f"{_PREFIX}quota")
    max_cpu: str = field(default="", name=f"{_PREFIX}max.cpu")
    max_memory: str = field(default="", name=f"{_PREFIX}max.memory")
    guaranteed: str = field(default="", name=f"{_PREFIX}guaranteed")
    max_apps: str = field(default="", name=f"{_PREFIX}maxApps")
    parent_queue: str = field(default="", name=f"{YUNIKORN}parentqueue")
    enable: str | None = field(default=None, name=f"{_PREFIX}enableYuniKorn")
    generate_id: str | None = field(default=None, name=f"{_PREFIX}generateAppId")


class _Metadata(Metadata, frozen=True):
    annotations: _Annotations = _Annotations()


class NamespaceJson(Wire, frozen=True):
    metadata: _Metadata

    def view(self) -> Namespace:
        meta, written = self.metadata, self.metadata.annotations
        switches = _switch(written.enable), _switch(written.generate_id)
        return Namespace(*meta.identity, meta.labels, _quota(written), written.parent_queue, *switches)


def _switch(text: str | None) -> bool | None:
    return None if text is None else text == "true"


def _quota(written: _Annotations) -> NamespaceQuota:
    problems: dict[str, str] = {}

    def amounts(annotation: str, text: str) -> dict[str, int]:
        try:
            return _amounts(msgspec.json.decode(text, type=dict[str, str])) if text else {}
        except ValueError as error:
            problems[annotation] = f'{str(error)[:200]}. Write it like {{"cpu": "8", "memory": "4Gi"}}.'
            return {}

    deprecated = {name: text for name, text in ((CPU, written.max_cpu), (MEMORY, written.max_memory)) if text}
    maximum = (
        amounts("quota", written.quota) if written.quota else amounts("max.*", msgspec.json.encode(deprecated).decode())
    )
    max_apps = written.max_apps.strip() or "0"
    if not (max_apps.isascii() and max_apps.isdigit() and len(max_apps) < 19):
        problems["maxApps"], max_apps = "it is not a whole number.", "0"
    is_unreadable = bool(problems)  # A bad guarantee lifts no limit, so it need not stop any pod.
    guaranteed = amounts("guaranteed", written.guaranteed)
    return NamespaceQuota(
        maximum,
        guaranteed if any(guaranteed.values()) else {},
        int(max_apps),
        tuple(f"{_PREFIX}{annotation} cannot be read: {why}" for annotation, why in problems.items()),
        is_unreadable,
    )


def _amounts(quantities: dict[str, str]) -> dict[str, int]:
    """Zeros are kept, since they forbid. `vcore` is in the scheduler's unit, as YuniKorn takes it."""
    exact = {name: thousandths(text) for name, text in quantities.items()}
    if "vcore" in exact:
        exact.setdefault(CPU, exact.pop("vcore") // 1000)
    if any(amount < 0 for amount in exact.values()):
        raise ValueError("an amount is negative")
    return {**dict.fromkeys(exact, 0), **rounded(exact).named()}
