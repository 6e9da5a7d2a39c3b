import subprocess
import sys

import pyarrow as pa

from tests.lake.writer import unit

# In a process of its own, whose memory holds nothing of other tests.
GROWTH = """
import sys, psutil
from ingest import Lake

sizes = []
for _ in Lake(sys.argv[1]).sql('SELECT c0 FROM "sih/rd"').to_arrow_reader(20_000):
    sizes.append(psutil.Process().memory_info().rss)
print(len(sizes), (sizes[-10] - sizes[10]) >> 20)
"""


def test_memory_does_not_grow_with_the_files_that_were_read(disk):
    wide = pa.table({f"c{number}": pa.repeat(number, 20_000) for number in range(200)})
    for number in range(60):
        disk.publish(unit(f"RD{number}"), wide)
    command = [sys.executable, "-c", GROWTH, disk.store.location]
    files, megabytes = map(int, subprocess.check_output(command).split())
    assert files >= 60
    assert megabytes < 30
