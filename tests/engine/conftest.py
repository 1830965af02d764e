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


@pytest.fixture(params=[False, True], ids=["seeing finished pods", "seeing them as deleted"])
def _either_watch(request, cluster):
    """The real pod watch leaves finished pods out, which matters wherever it counts how a pod ended."""
    cluster.hides_finished = request.param
    cluster.restart()
    cluster.run(0)
