"""An option is declared once, and means the same as a flag, a key, an argument and a field."""

import inspect

import pytest
import typer.main
from typer.testing import CliRunner

import ingest
from ingest.cli import run as run_commands
from ingest.cli.main import app as cli
from ingest.core.options import ConvertOptions, JobOptions
from ingest.mirror.request import JobRequest
from ingest.service.client import request_of
from ingest.service.config import load_config
from ingest.web.state import Submission

LAYOUT = "name,start,width\nUF,1,2\n"


@pytest.fixture
def typed(monkeypatch):
    """The request that a command line makes."""
    requests = []
    monkeypatch.setattr(run_commands, "_run_here", lambda made, *_: requests.extend(made))

    def request(line):
        result = CliRunner().invoke(cli, line, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return JobRequest(**requests.pop()).as_kwargs()

    return request


@pytest.mark.parametrize("command", ["run", "submit", "rebuild", "convert"])
def test_every_option_is_a_flag_with_help(command):
    model = ConvertOptions if command == "convert" else JobOptions
    helps = {each.name: each.help for each in typer.main.get_command(cli).commands[command].params}
    assert [name for name in model.model_fields if not helps.get(name)] == []


def test_every_option_is_a_python_argument_and_a_described_field_of_the_api():
    for function in (ingest.run, ingest.Client.submit):
        assert set(inspect.signature(function).parameters) > set(JobOptions.model_fields)
    assert set(inspect.signature(ingest.convert).parameters) > set(ConvertOptions.model_fields)
    fields = Submission.model_json_schema()["properties"]
    assert all(fields[name]["description"] for name in JobOptions.model_fields)


@pytest.mark.posix
def test_flags_and_config_keys_make_the_same_request(typed, tmp_path):
    (tmp_path / "ingest.toml").write_text(
        """lake = "/lake"
        [mirrors.m]
        sources = ["/a.csv"]
        header_row = 3
        max_shrink = 0
        keep_raw = false
        drop_columns = ["CPF", "CNS", "NOME"]
        column_types = {"a=b" = "integer", IDADE = "text"}
        """
    )
    flags = typed(
        "run /a.csv --to /lake --header-row 3 --max-shrink 0 --no-keep-raw --drop-columns CPF,CNS "
        "--drop-columns NOME --column-type a=b=integer --column-type IDADE=text"
    )
    assert typed(f"run --config {tmp_path}/ingest.toml") == {**flags, "mirror": "m"}
    overruled = typed(f"run --config {tmp_path}/ingest.toml --keep-raw")
    assert overruled == {**flags, "mirror": "m", "keep_raw": True}


def test_a_rebuild_is_given_only_what_was_typed(typed):
    request = typed("rebuild /lake d --drop-columns '' --types declared")
    assert JobRequest(**request).given_convert_options() == {
        "drop_columns": (),
        "types": "declared",
    }


def test_a_layout_is_named_as_a_file_and_travels_as_its_content(typed, tmp_path, monkeypatch):
    (tmp_path / "layout.csv").write_text(LAYOUT)
    (tmp_path / "ingest.toml").write_text('[mirrors.m]\nsources = ["a"]\nlayout = "layout.csv"')
    content = load_config(tmp_path / "ingest.toml").mirrors["m"].layout
    assert "UF,1,2" in content
    assert request_of("a", "lake", {"layout": tmp_path / "layout.csv"})["layout"] == content
    monkeypatch.chdir(tmp_path)
    for command in ("run a --to lake", "rebuild lake"):
        assert typed(f"{command} --layout layout.csv")["layout"] == content
    with pytest.raises(ingest.UsageError, match=r"absent\.csv"):
        request_of("a", "lake", {"layout": "absent.csv"})


def test_a_restricted_job_never_reads_the_file_that_its_layout_names(tmp_path):
    (path := tmp_path / "layout.csv").write_text(LAYOUT)
    assert request_of("a", "lake", {"layout": str(path), "restricted": True})["layout"] == str(path)
