import pytest

from tests.admission.reviews import Webhook


@pytest.fixture
def webhook():
    return Webhook()
