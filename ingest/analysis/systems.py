"""What the rows of a group of DATASUS are, read from systems.toml, which explains each key."""

import tomllib
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple


class LeftOut(NamedTuple):
    column: str
    codes: Sequence[str]
    note: str
    is_rare: bool = False
    death: str = ""


class System(NamedTuple):
    """The defaults are those of any other dataset."""

    counts: str = "count"
    files_by: str = ""
    is_stock: bool = False
    late_months: int = 0
    left_out: LeftOut | None = None
    adds_left_out: bool = False
    event_columns: str = ""
    notes: Sequence[str] = ()

    def describes_event(self, column: str) -> bool:
        return any(fnmatchcase(column.upper(), one) for one in self.event_columns.split())


@cache
def system_of(group: str) -> System:
    text = Path(__file__).with_suffix(".toml").read_text(encoding="utf-8")
    rules: dict[str, Any] = {}
    for block in tomllib.loads(text)["systems"]:
        if any(fnmatchcase(group, pattern) for pattern in block.pop("groups")):
            rules |= block
    left_out = rules.pop("left_out", None)
    return System(**rules, left_out=LeftOut(**left_out) if left_out else None)
