"""The reading options reach the reader from every door, and the lake remembers them."""

import json

import pyarrow.parquet as pq

from tests.support.fleet import ingest
from tests.support.origins.http import put

ODD = b"Report\nstate~count\n'A~\\'C'~1\nFonte: SIM\n"
OPTIONS = {
    "format": "csv",
    "delimiter": "~",
    "header_row": 2,
    "quote": "'",
    "escape": "\\",
    "column_names": "uf,n",
}
FLAGS = [f"--{name.replace('_', '-')}={value}" for name, value in OPTIONS.items()]
READ = {"uf": ["A~'C"], "n": ["1"]}


def columns(path):
    return pq.ParquetFile(path).read().to_pydict()


def test_flags_work_in_convert_and_run_and_a_rebuild_keeps_those_not_typed_again(tmp_path):
    source, lake = put(tmp_path / "in", "odd.txt", ODD), tmp_path / "lake"
    ingest("convert", source, "-o", tmp_path / "odd.parquet", *FLAGS, status=0)
    ingest("run", source, "--to", lake, "--dataset", "d", *FLAGS, status=0)
    assert columns(tmp_path / "odd.parquet") == columns(lake / "d/odd.parquet") == READ

    ingest("rebuild", lake, "--keep-footer", "--column-type", "n=integer", status=0)
    assert columns(lake / "d/odd.parquet") == {"uf": ["A~'C", "Fonte: SIM"], "n": [1, None]}


def test_a_mirror_takes_the_options_and_its_layout_is_stored_with_the_data(tmp_path):
    odd, fixed = put(tmp_path, "odd.txt", ODD), put(tmp_path, "fixed.txt", b"AC 07\nRR 12\n")
    layout = put(tmp_path, "input.sas", b"input @1 uf $2. @3 n 3.;")
    keys = "".join(f"{name} = {json.dumps(value)}\n" for name, value in OPTIONS.items())
    config, lake = tmp_path / "ingest.toml", tmp_path / "lake"
    config.write_text(
        f'lake = "{lake}"\n[mirrors.odd]\nsources = ["{odd}"]\ndataset = "odd"\n{keys}'
        f'[mirrors.fixed]\nsources = ["{fixed}"]\ndataset = "fixed"\nlayout = "input.sas"\n'
    )
    ingest("run", "--config", config, status=0)
    assert columns(lake / "odd/odd.parquet") == READ

    layout.unlink()
    ingest("rebuild", lake, "fixed", "--column-type", "n=integer", status=0)
    assert columns(lake / "fixed/fixed.parquet") == {"uf": ["AC", "RR"], "n": [7, 12]}
