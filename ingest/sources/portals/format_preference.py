"""One table offered in several formats must reach the lake once, even as the offer changes."""

import re
from collections.abc import Iterable, Sequence

from ingest.model import Unit, UnitState
from ingest.sources.base import fold
from ingest.value import replace

BEST_FIRST = (
    *("csv", "tsv", "parquet", "dbc", "dbf", "jsonl", "ndjson", "json", "xlsx", "xls"),
    *("zip", "gz", "txt"),
)
OTHER_FORMAT = "The same table comes in several formats:"

_FORMAT_AT_END = re.compile(rf"[\W_]+({'|'.join(BEST_FIRST)})\W*$")


def title_of(name: str) -> str:
    """What `Dengue 2020 (CSV)` and `dengue 2020.json.zip` have in common."""
    title, cuts = " ".join(fold(name).split())[:500], 1
    while cuts:
        title, cuts = _FORMAT_AT_END.subn("", title)
    return title


def keep_published_formats(units: Sequence[Unit], standings: Iterable[UnitState]) -> list[Unit]:
    """Stay with the format that a dataset already has, when a better one appears or it vanishes.

    Each format has an identity of its own, so taking the other would publish its rows twice.
    """
    editions = {unit.id: _edition(unit.id, unit.files[0].name) for unit in units if unit.files}
    if not any(editions.values()):
        return list(units)
    published = {each.unit_id: each.published.files[0] for each in standings if each.published}
    taken = {unit.id for unit in units if not unit.skip}
    kept = {
        edition[0]: edition[1]
        for unit_id, file in published.items()
        if unit_id not in taken and (edition := _edition(unit_id, file.name))
    }

    def settle(unit: Unit) -> Unit:
        edition = editions.get(unit.id)
        if unit.id in published:
            return replace(unit, skip=None) if (unit.skip or "").startswith(OTHER_FORMAT) else unit
        if unit.skip or not edition or kept.get(edition[0], edition[1]) == edition[1]:
            return unit
        return replace(
            unit,
            skip=f"{OTHER_FORMAT} {kept[edition[0]].upper()} is already published."
            " To change, retire that one with `ingest rm`.",
        )

    return [settle(unit) for unit in units]


def _edition(unit_id: str, file_name: str) -> tuple[str, str] | None:
    """The table and the format, for the units that can have a twin."""
    kind = file_name.rpartition(".")[2].lower()
    if unit_id.startswith(("ckan:", "saude:", "dadosgov:")) and kind in BEST_FIRST:
        return f"{unit_id.rpartition('/')[0]}/{title_of(file_name)}", kind
    if unit_id.startswith(("ftp:", "ftps:", "file:")) and kind in ("dbc", "dbf"):
        return unit_id.rpartition(".")[0], kind
    return None
