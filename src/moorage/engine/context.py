"""The parts of the engine that nearly all the others act on."""

from collections.abc import Callable
from dataclasses import dataclass

from moorage.engine.cache.ledger import Ledger
from moorage.engine.controllers.applications.lifecycle import Applications
from moorage.engine.core.clock import Clock
from moorage.engine.core.configuration import Configuration
from moorage.engine.core.gang import Gang
from moorage.engine.core.outbox import Outbox
from moorage.engine.writers.conditions import Conditions
from moorage.engine.writers.evictions import Evictions


@dataclass(frozen=True, slots=True)
class Context:
    configuration: Configuration
    ledger: Ledger
    applications: Applications
    evictions: Evictions
    conditions: Conditions
    clock: Clock
    outbox: Outbox
    on_gang_change: Callable[[Gang], None]
