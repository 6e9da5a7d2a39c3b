"""The tables of municipalities, ICD-10 and population, with the decoded table's column names."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa

from ingest.core.findings import note
from ingest.formats.blobs import Blob
from ingest.formats.datasus.arrow_tables import MadeTable, field_widths, read_fields
from ingest.formats.datasus.icd10 import chapter_of, whole_names
from ingest.formats.datasus.text import plain_label
from ingest.formats.errors import UnreadableError

# By the first two digits of a municipality's code.
STATE_BY_CODE = {
    "11": "RO",
    "12": "AC",
    "13": "AM",
    "14": "RR",
    "15": "PA",
    "16": "AP",
    "17": "TO",
    "21": "MA",
    "22": "PI",
    "23": "CE",
    "24": "RN",
    "25": "PB",
    "26": "PE",
    "27": "AL",
    "28": "SE",
    "29": "BA",
    "31": "MG",
    "32": "ES",
    "33": "RJ",
    "35": "SP",
    "41": "PR",
    "42": "SC",
    "43": "RS",
    "50": "MS",
    "51": "MT",
    "52": "GO",
    "53": "DF",
}
# The code, the code with its check digit, the name, the status and the former codes.
_TERRITORY_FIELDS = ("CO_MUNICIP", "CO_MUNICDV", "DS_NOME", "CO_STATUS", "CO_ALTER")
_CADMUN_FIELDS = ("MUNCOD", "MUNCODDV", "MUNNOME", "SITUACAO", "MUNSINON")
_MUNICIPALITY_COLUMNS = (
    *("municipality", "name", "state", "health_region", "health_region_name"),
    *("ibge_code", "status", "former_codes"),
)
_OLDEST_AGE = 80
_SEXES = {"1": "M", "2": "F"}


def municipalities(name: str, members: Sequence[Blob]) -> MadeTable:
    """From the territory archive or, with no health regions, from SIM's CADMUN.DBF."""
    files = {posixpath.basename(member.name).lower(): member for member in members}
    source = members[0] if len(members) == 1 else files.get("tb_municip.dbf")
    if not source:
        raise UnreadableError("it has no tb_municip.dbf, so its layout has changed.")
    fields = _CADMUN_FIELDS if "MUNCOD" in field_widths(source) else _TERRITORY_FIELDS
    links = files.get("rl_municip_regsaud.dbf")
    regions = dict(_records(links, ("CO_MUNICIP", "CO_REGSAUD"))) if links else {}
    region_names = _region_names(files.get("tb_regsaud.dbf"))
    rows = {}
    for code, long_code, title, status, former in _records(source, fields):
        if code:
            region = regions.get(code)
            place = (code, title, STATE_BY_CODE.get(code[:2]), region, region_names.get(region))
            rows[code] = (*place, long_code, status, (former or "").strip(", ") or None)
    table = _text_table(_MUNICIPALITY_COLUMNS, list(rows.values()))
    gap = note("no-health-regions", "It gives no health regions, so `health_region` is null.")
    return MadeTable(name, lambda: [table], [] if regions else [gap])


def icd10(file: Blob) -> MadeTable:
    records = {code: text for code, text in _records(file, ("CID10", "DESCR")) if code}
    names = whole_names({code: plain_label(text, [code]) for code, text in records.items() if text})
    rows = [
        (code, names.get(code), chapter and chapter.number, chapter and chapter.name)
        for code in records
        for chapter in [chapter_of(code)]
    ]
    table = _text_table(("code", "description", "chapter", "chapter_name"), rows)
    return MadeTable(file.name, lambda: [table])


def population(name: str, members: Sequence[Blob]) -> MadeTable:
    """The year is the unit's partition. An age band has its first age in `age_years`."""
    tables = [member for member in members if member.name.lower().endswith(".dbf")]
    if len(tables) != 1:
        raise UnreadableError("it does not hold exactly one DBF, so its layout has changed.")
    is_svs = "COD_MUN" in field_widths(tables[0])
    names = ("COD_MUN", "IDADE", "POP") if is_svs else ("MUNIC_RES", "FXETARIA", "POPULACAO")
    fields = read_fields(tables[0], (*names, "SEXO"))
    place, age, people = (fields[name] for name in names)
    keys = {
        "municipality": _mapped(place, lambda code: code[:6], pa.string()),
        "sex": _mapped(fields["SEXO"], _SEXES.get, pa.string()),
        "age_years": _mapped(age, lambda text: _ages(text)[0], pa.int64()),
        "last_age_years": _mapped(age, lambda text: _ages(text)[1], pa.int64()),
    }
    try:
        counts = pa.table({**keys, "population": people.cast(pa.int64())})
    except pa.ArrowInvalid as error:
        raise UnreadableError(f"its {names[2]} is not a count of people: {error}") from None
    # The older series has a row for the town and another for the countryside.
    summed = counts.group_by(list(keys), use_threads=False).aggregate([("population", "sum")])
    table = summed.rename_columns({"population_sum": "population"}).append_column(
        "series", pa.repeat("POPSVS" if is_svs else "POP", len(summed))
    )
    return MadeTable(name, lambda: [table])


def _ages(text: str) -> tuple[int | None, int | None]:
    """The first and last age of `034` or `0509`. The oldest group has no last."""
    if not text.isdecimal():
        return None, None
    if len(text) == 4:
        return int(text[:2]), None if text[2:] == "99" else int(text[2:])
    return int(text), None if int(text) == _OLDEST_AGE else int(text)


def _mapped(
    column: "pa.ChunkedArray[Any]", function: Callable[[str], object], kind: pa.DataType
) -> "pa.Array[Any]":
    encoded = column.combine_chunks().dictionary_encode()
    values = [function(str(text)) for text in encoded.dictionary.to_pylist()]
    return pa.array(values, kind).take(encoded.indices)


def _records(file: Blob, fields: Sequence[str]) -> Iterator[tuple[Any, ...]]:
    return zip(*read_fields(file, fields).to_pydict().values(), strict=True)


def _region_names(file: Blob | None) -> Mapping[str | None, str | None]:
    """The table also has abolished regions, whose codes today's regions took over."""
    if not file:
        return {}
    status = ["CO_STATUS"] if "CO_STATUS" in field_widths(file) else []
    active: dict[str | None, set[str]] = defaultdict(set)
    others: dict[str | None, set[str]] = defaultdict(set)
    for code, name, *state in _records(file, ["CO_REGSAUD", "DS_NOME", *status]):
        (active if state == ["ATIVO"] else others)[code].add(name)
    return {code: min(names) for code, names in (others | active).items() if len(names) == 1}


def _text_table(names: Sequence[str], rows: Sequence[Sequence[object]]) -> pa.Table:
    if not rows:
        raise UnreadableError("it has no rows. Check the file at its origin.")
    return pa.table(
        [pa.array(cells, pa.string()) for cells in zip(*rows, strict=True)], list(names)
    )
