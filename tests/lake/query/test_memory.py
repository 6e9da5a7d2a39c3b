import subprocess
import sys

import pyarrow as pa

from tests.lake.writer import unit

# In a process of its own, whose memory holds nothing of other tests.
GROWTH = """
import sys, psutil
from ingest.lake.query import arrow_dataset, snapshot
from ingest.lake.storage import open_store

store = open_store(sys.argv[1])
batches = arrow_dataset.batches_by_file(store, snapshot.take(store, "sih/rd"), ["c0"])
sizes = [psutil.Process().memory_info().rss for _ in batches]
print(len(sizes), (sizes[-10] - sizes[10]) >> 20)
"""


def test_memory_does_not_grow_with_the_files_that_were_read(disk):
    wide = pa.table({f"c{number}": [number] for number in range(500)})
    for number in range(80):
        disk.publish(unit(f"RD{number}"), wide)
    command = [sys.executable, "-c", GROWTH, disk.store.location]
    files, megabytes = map(int, subprocess.check_output(command).split())
    assert files == 80
    assert megabytes < 30
