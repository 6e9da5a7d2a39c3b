import pytest

from tests.decoding.kits import DecodedLake


@pytest.fixture
def site(tmp_path):
    return DecodedLake(tmp_path)
