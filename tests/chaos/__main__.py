import argparse
import os
import shutil
import tempfile
import time
from pathlib import Path

from tests.chaos.storm import storm

parser = argparse.ArgumentParser(prog="python -m tests.chaos")
parser.add_argument("--faults", type=int, default=5000)
parser.add_argument("--seed", type=int, default=1)
arguments = parser.parse_args()

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
folder, start = Path(tempfile.mkdtemp(prefix="ingest-chaos-")), time.monotonic()
print(f"The hosts' logs are in {folder}, which is kept if a promise breaks.")
figures, struck = storm(folder, arguments.faults, arguments.seed)
shutil.rmtree(folder)
print(f"Every promise held through {struck.total():,} faults in {time.monotonic() - start:.0f} s.")
for counts in (dict(struck.most_common()), figures):
    print(", ".join(f"{name} {count}" for name, count in counts.items()))
