import pytest

from ingest.model import AddressPolicy
from ingest.settings import Settings
from ingest.transfer.network import Network
from tests.transfer.rig import LineSlots


@pytest.fixture
def client():
    network = Network(Settings(), LineSlots(4))
    yield network.client(AddressPolicy())
    network.close()
