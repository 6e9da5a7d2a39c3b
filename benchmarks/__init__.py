"""Every benchmark finds the servers that `make tools` fetches."""

import os
from pathlib import Path

os.environ["PATH"] += f"{os.pathsep}{Path(__file__).parent.parent / '.tools' / 'bin'}"
