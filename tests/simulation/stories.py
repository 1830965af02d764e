"""The kinds of run that a seed can drive. Each has a `simulation`, and asserts its invariants during `play`."""

from tests.simulation.busy.story import Busy
from tests.simulation.chaos import Chaos

STORIES = {"faults": Chaos, "busy": Busy}
