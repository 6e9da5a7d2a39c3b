"""A small country of our own, whose numbers are easy to check by hand."""

import pyarrow as pa
import pytest

from ingest.analysis.messages import RefusalError
from ingest.core.findings import doubt
from tests.decoding.kits import DecodedLake
from tests.lake.writer import DEFAULTS, unit

BOA_VISTA, CARACARAI, BRASILIA = "140010", "140020", "530010"
# People of each sex and age in 2022. The year before has half as many.
PEOPLE = {BOA_VISTA: 100, CARACARAI: 10, BRASILIA: 1000}
AGES = 81
RORAIMA = 2 * AGES * 110

_DEFAULTS = {
    "sim": {"IDADE": "460", "SEXO": "1", "CODMUNRES": BOA_VISTA, "CAUSABAS": "I219"},
    "sinasc": {"IDADEMAE": "25", "SEXO": "1", "CODMUNRES": BOA_VISTA},
    "sih": {"IDENT": "1", "SEXO": "1", "MUNIC_RES": BOA_VISTA, "VAL_TOT": 100},
    "sinan": {"CLASSI_FIN": "10", "ID_MN_RESI": BOA_VISTA, "CS_SEXO": "F"},
    "cnes": {"CODUFMUN": BOA_VISTA, "QT_EXIST": 5},
}
_DATES = {"sim": ["DTOBITO"], "sinasc": ["DTNASC"], "sinan": ["DT_NOTIFIC", "DT_SIN_PRI"]}


def some(count=1, **cells):
    return [cells] * count


class Country(DecodedLake):
    def __init__(self, folder):
        super().__init__(folder)
        self.references()

    def population(self, year, rows=None):
        rows = rows or [
            (place, sex, age, age if age < 80 else None, people // (1 if year == 2022 else 2))
            for place, people in PEOPLE.items()
            for sex in "MF"
            for age in range(AGES)
        ]
        names = ["municipality", "sex", "age_years", "last_age_years", "population"]
        table = pa.table(list(map(list, zip(*rows, strict=True))), names)
        one = unit(
            f"POP{year}",
            "ref/population",
            id=f"datasus:ref/population/{year}",
            partitions={"year": str(year)},
        )
        self.publish(one, table.append_column("series", pa.repeat("POPSVS", len(table))))

    def file(self, group, period, *rows, state="RR", release="final", options=DEFAULTS):
        """Each row gives only the cells that differ from an ordinary one."""
        system, year = group.partition("/")[0], str(period)[:4]
        day = f"{year}0615" if system == "sinan" else f"1506{year}"
        usual = _DEFAULTS[system] | dict.fromkeys(_DATES.get(system, ()), day)
        rows = [usual | row for many in rows for row in many]
        table = pa.table({name: [row.get(name) for row in rows] for name in rows[0]})
        self.publish(_unit(group, period, state, release), table, options=options)

    def hold(self, group, period, state="RR"):
        self.lake_writer.hold(
            _unit(group, period, state, "final"), [doubt("rows-lost", "It shrank.")]
        )

    def ask(self, dataset="sim/do", **options):
        return self.lake.tabulate(dataset, **options)

    def cells(self, *names, dataset="sim/do", **options):
        rows = self.ask(dataset, **options).rows
        return [tuple(row.get(name) for name in names) for row in rows]

    def refusal(self, dataset="sim/do", **options):
        """Its reason's key. The text must be whole in both languages."""
        with pytest.raises(RefusalError) as raised:
            self.ask(dataset, **options)
        message = raised.value.message
        assert message.text("pt") != message.text("en") == str(raised.value)
        return message.key


def _unit(group, period, state, release):
    year, _, month = str(period).partition("-")
    partitions = {"year": year} | ({"month": str(int(month))} if month else {})
    partitions = partitions if state == "BR" else {"state": state} | partitions
    identity = f"datasus:{group}/{state}/{period}"
    return unit(f"{state}{period}", group, id=identity, partitions=partitions, release=release)
