import pytest

from tests.analysis.lakes import Country


@pytest.fixture
def country(tmp_path):
    return Country(tmp_path)
