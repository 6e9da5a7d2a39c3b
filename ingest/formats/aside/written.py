"""A table that is in Parquet already, and where in its file it was."""

from pathlib import Path
from typing import NamedTuple

from ingest.core.model import RESCUED, Table
from ingest.formats.names import words


class Written(NamedTuple):
    """`label` and `member` are those of `discovery.FoundTable`."""

    table: Table
    path: Path
    label: tuple[str, ...] = ()
    member: str = ""
    is_hidden: bool = False

    @property
    def name(self) -> str:
        return self.table.name or ""

    @property
    def columns(self) -> dict[str, str]:
        """Their names, by a spelling that is the same in every format."""
        names = [column.name for column in self.table.columns if column.name != RESCUED]
        spelled = {"".join(words(name)): name for name in names}
        return spelled if len(spelled) == len(names) else {name: name for name in names}
