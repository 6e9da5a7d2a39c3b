"""How many cores this process may keep busy."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

# The files that hold a quota and its period, in version 2 and version 1 of Linux's cgroups.
_QUOTA_FILES = (("cpu.max",), ("cpu.cfs_quota_us", "cpu.cfs_period_us"))


def usable_cores(root: Path = Path("/")) -> int:
    """Those that it may run on, or fewer if a container or systemd gives it a quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cores or 1, *(quota for group in _cgroups(root) for quota in _quotas(group))])


def _cgroups(root: Path) -> Iterator[Path]:
    """The folders of this process's groups, and of those above them."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            group = Path(path.lstrip("/"))
            for each in (group, *group.parents):
                yield root / "sys/fs/cgroup" / controllers / each


def _quotas(group: Path) -> Iterator[int]:
    for names in _QUOTA_FILES:
        with suppress(OSError):
            quota, period = " ".join((group / name).read_text() for name in names).split()
            if quota.isdigit():  # No limit is "max", or -1.
                yield math.ceil(int(quota) / int(period))
