import pytest

from tests.simulation import invariants
from tests.simulation.simulation import Simulation


@pytest.fixture
def cluster():
    """A model cluster with the scheduler running. The invariants are checked after every step, and at the end."""
    simulation = Simulation()
    simulation.restart()
    simulation.run(0)
    yield simulation
    invariants.check_books(simulation, simulation.scheduler)
    invariants.check_totals(simulation.engine)
