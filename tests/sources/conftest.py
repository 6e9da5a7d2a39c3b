import pytest

from ingest.core.model import AddressPolicy
from ingest.core.settings import Settings
from ingest.transfer.network import Network
from tests.transfer.rig import LineSlots


@pytest.fixture
def client():
    network = Network(Settings(), LineSlots(4))
    yield network.client(AddressPolicy())
    network.close()
