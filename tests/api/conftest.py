import pytest

from tests.lake.writer import Writer


@pytest.fixture
def disk(tmp_path):
    return Writer(str(tmp_path / "lake"), tmp_path)
