import pytest

from tests.dashboard.browser import Visit, chromium
from tests.dashboard.scene import furnish
from tests.dashboard.site import Site


@pytest.fixture(scope="package")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="package")
def scene():
    """A busy cluster that no test changes."""
    with Site() as site:
        furnish(site)
        yield site


@pytest.fixture
def site():
    """An empty cluster of the test's own."""
    with Site() as site:
        site.settle()
        yield site


@pytest.fixture(scope="package")
def _tab(browser, scene):
    with Visit(browser, scene.url) as visit:
        yield visit


@pytest.fixture
def visit(_tab):
    """A tab on the scene. Tests share it, since a new one costs more than most of them do."""
    _tab.open("nowhere")
    yield _tab
    complaints, _tab.complaints = _tab.complaints, []
    assert complaints == []


@pytest.fixture
def own_visit(browser, site):
    with Visit(browser, site.url) as visit:
        yield visit
