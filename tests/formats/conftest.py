from itertools import count
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ingest.core.model import Table
from ingest.core.options import ConvertOptions
from ingest.formats import blobs, limits
from ingest.formats.conversion import Input, convert_files


class Result(NamedTuple):
    tables: dict[str | None, pa.Table]
    warnings: str
    facts: Table
    file: pq.ParquetFile
    findings: list
    aside: list[str]

    @property
    def doubts(self):
        return [each.code for each in self.findings if each.level == "doubt"]

    @property
    def table(self):
        return self.tables[None]

    @property
    def columns(self):
        return self.table.to_pydict()

    @property
    def types(self):
        return {field.name: str(field.type) for field in self.table.schema}


@pytest.fixture
def convert(tmp_path):
    """Converts contents, several as the parts of one table, and checks what must always hold."""
    runs = count()

    def run(*contents, name="input", **options):
        folder = tmp_path / str(next(runs))
        (folder / "out").mkdir(parents=True)
        parts = [Input(folder / str(at), name) for at in range(len(contents))]
        for part, content in zip(parts, contents, strict=True):
            part.path.write_bytes(content.encode() if isinstance(content, str) else content)
        outputs = []
        try:
            done = convert_files(parts, folder / "out", ConvertOptions(**options))
            outputs = done.outputs
        finally:
            assert set((folder / "out").iterdir()) == {path for _, path in outputs}
        tables = {}
        for facts, path in outputs:
            file = pq.ParquetFile(path)
            tables[facts.name] = table = file.read()
            table.validate(full=True)
            assert facts.rows == len(table) == sum(facts.rows_by_file)
            described = [(column.name, column.type) for column in facts.columns]
            assert described == [(field.name, str(field.type)) for field in table.schema]
        aside = [table.name for table, _ in outputs if table.aside]
        return Result(tables, "\n".join(done.warnings), facts, file, done.findings, aside)

    return run


@pytest.fixture
def small_groups(monkeypatch):
    """Row groups of 100 rows and reads of 997 bytes, so that small files cross every seam."""
    monkeypatch.setattr(limits, "_GROUP_ROWS", 100)
    monkeypatch.setattr(blobs, "CHUNK", 997)
    monkeypatch.setattr("ingest.formats.text.csv._TAIL_BYTES", 400)
    monkeypatch.setattr("ingest.formats.workbooks.sheet_reader._BATCH_CELLS", 500)
    monkeypatch.setattr("ingest.formats.readers.parquet._MAX_STEP_ROWS", 30)
