"""The parts of the engine that nearly all the others act on."""

from collections.abc import Callable
from dataclasses import dataclass

from moorage.engine.applications.lifecycle import Applications
from moorage.engine.clock import Clock
from moorage.engine.conditions import Conditions
from moorage.engine.configuration import Configuration
from moorage.engine.gangs.gang import Gang
from moorage.engine.ledger import Ledger
from moorage.engine.outbox import Outbox
from moorage.engine.removals import Removals


@dataclass(frozen=True, slots=True)
class Context:
    configuration: Configuration
    ledger: Ledger
    applications: Applications
    removals: Removals
    conditions: Conditions
    clock: Clock
    outbox: Outbox
    on_gang_change: Callable[[Gang], None]
