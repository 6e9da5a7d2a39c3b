import subprocess
import sys

import pyarrow as pa

from tests.lake.writer import unit

# In a process of its own, whose memory holds nothing of other tests.
GROWTH = """
import ctypes, sys, psutil
from ingest import Lake

relation = Lake(sys.argv[1]).sql('SELECT year, c0 FROM "sih/rd"')
for years in (10, 80):
    rows = relation.filter(f"year < {years}").fetchall()
    if sys.platform == "linux":  # glibc keeps freed memory, more in some runs than in others.
        ctypes.CDLL(None).malloc_trim(0)
    print(len(rows), psutil.Process().memory_info().rss >> 20)
"""


def test_memory_does_not_grow_with_the_files_that_were_read(disk):
    wide = pa.table({f"c{number}": [number] for number in range(500)})
    for number in range(80):
        disk.publish(unit(f"RD{number}", partitions={"year": str(number)}), wide)
    command = [sys.executable, "-c", GROWTH, disk.store.location]
    few, before, many, after = map(int, subprocess.check_output(command).split())
    assert (few, many) == (10, 80)
    assert after - before < 30
