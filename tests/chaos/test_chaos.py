import os

import pytest

from tests.chaos.storm import storm
from tests.support.servers.s3 import has_seaweedfs


@pytest.mark.timeout(600)
def test_every_object_is_a_whole_version_and_the_newest_wins_whatever_is_killed(
    needs_redis, postgres_server, tmp_path
):
    if not has_seaweedfs() and not os.environ.get("CI"):
        pytest.skip("SeaweedFS is not installed; `make tools` fetches it")
    figures, struck = storm(tmp_path, most=50, seed=1)
    assert {
        "late put",
        "killed host",
        "partition",
        "Redis killed",
        "Redis failover",
    } <= struck.keys()
    assert int(figures["lapses"]) > 0
    assert figures["objects read"] > 100
    assert figures["queries"] > 0
