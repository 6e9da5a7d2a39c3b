"""Small kits and data files of our own, published as the pipeline would publish them."""

import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

import ingest
from tests.lake.writer import Writer, unit
from tests.support.builders import make_dbf, make_zip


def cnv(header, *lines, encoding="latin-1"):
    """Each line is a label and its codes, or a text to put in as it is."""
    rows = [
        line if isinstance(line, str) else f"{number:7}  {line[0]:51}{line[1]}"
        for number, line in enumerate(lines, 1)
    ]
    return "\r\n".join([header, *rows, ""]).encode(encoding)


def definition(*lines):
    return "\r\n".join(lines).encode("latin-1")


def dbf(widths, *rows, **options):
    return make_dbf([(name, "C", size, 0) for name, size in widths.items()], rows, **options)


def compiled(folder, content, format="tabwin"):
    """The tables by name, and the warnings."""
    folder = Path(tempfile.mkdtemp(dir=folder))
    (folder / "KIT.zip").write_bytes(content)
    outputs, warnings = ingest.convert(folder / "KIT.zip", folder / "out", format=format)
    return {output.table.name: pq.read_table(output.path) for output in outputs}, warnings


TERRITORY = make_zip(
    {
        "tb_municip.dbf": dbf(
            {"CO_MUNICIP": 6, "CO_MUNICDV": 7, "CO_STATUS": 6, "DS_NOME": 20, "CO_ALTER": 28},
            ("140010", "1400100", "ATIVO", "Boa Vista", ""),
            ("140020", "1400209", "ATIVO", "Caracaraí", ""),
            ("530010", "5300108", "ATIVO", "Brasília", ",530000-530009,530011-539999"),
        ),
        "rl_municip_regsaud.dbf": dbf({"CO_MUNICIP": 6, "CO_REGSAUD": 5}, ("140010", "14001")),
        "tb_regsaud.dbf": dbf({"CO_REGSAUD": 5, "DS_NOME": 20}, ("14001", "Norte")),
    }
)
ICD10 = dbf({"CID10": 4, "DESCR": 30}, ("I219", "I21.9 Infarto"), ("R99", "R99   Mal definida"))
SEXES = cnv("3 1", ("Ignorado", "0-9"), ("Masculino", "1"), ("Feminino", "2,3"))


class DecodedLake(Writer):
    def __init__(self, folder):
        super().__init__(str(folder / "lake"), folder)
        self.warnings = []

    @property
    def lake(self):
        return ingest.Lake(self.location, on_warning=self.warnings.append)

    def kit(self, name, members):
        self.reference(f"kit/{name}", compiled(self.folder, make_zip(members))[0])

    def references(self):
        for name, content in (("municipalities", TERRITORY), ("icd10", ICD10)):
            tables, _ = compiled(self.folder, content, f"datasus-{name}")
            self.reference(f"ref/{name}", tables[None])

    def data(self, group, period, state="RR", **columns):
        year, _, month = str(period).partition("-")
        partitions = {"state": state, "year": year} | ({"month": str(int(month))} if month else {})
        identity = {"id": f"datasus:{group}/{state}/{period}", "partitions": partitions}
        return self.publish(unit(f"{state}{period}", group, **identity), pa.table(columns))

    def column(self, group, expression, as_of=None):
        """In order of period, and then of row."""
        rows = self.lake.sql(f'SELECT {expression} FROM "{group}"', as_of, decoded=True).fetchall()
        return [row if len(row) > 1 else row[0] for row in rows]

    def reference(self, dataset, content):
        self.publish(unit(dataset.partition("/")[2], dataset, id=f"datasus:{dataset}"), content)
