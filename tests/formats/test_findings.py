"""The doubts that need no earlier version, and what `convert` does with them."""

import gzip
import json

import pytest
from typer.testing import CliRunner

import ingest
from ingest.cli.main import app
from ingest.core.errors import FormatError, NotDataError
from ingest.formats.errors import DoubtError
from tests.formats.files import CSV, PDF, xlsx
from tests.support.builders import make_zip

PAGE = b"<!DOCTYPE html><html><body>500</body></html>"
DENIED = b'<?xml version="1.0"?>\n<Error><Code>AccessDenied</Code></Error>'
ONE_PAGE = b'{"total": 9, "data": [{"id": 1}, {"id": 2}]}'


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", b'{"success": false}'),
        ("a.csv", b"Unauthorized"),
        ("a.csv", b"null"),
        ("a.csv", "Sistema em manutenção\nAguarde\nObrigado\n".encode()),
        ("a.dbc", b"volte,depois\n"),
        ("a.csv.gz", gzip.compress(CSV + b"ORA-01555: snapshot too old\n")),
        ("a.zip", make_zip({"a.csv": CSV, "b.json": b'[{"a": 1}]', "c.csv": b"Forbidden"})),
    ],
)
def test_an_error_never_passes_as_a_table(convert, name, content):
    try:
        assert "error-body" in convert(content, name=name).doubts
    except NotDataError:
        raise
    except FormatError:
        pass


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.csv", b"id,error\n"), ("a.csv", b"erro\n0.5\n"), ("a.xls", b"uf\tn\nAC\t1\n")],
)
def test_a_small_table_is_no_error(convert, name, content):
    assert convert(content, name=name).doubts == []


@pytest.mark.parametrize(
    "content",
    [
        DENIED,
        b"<s:Envelope xmlns:s='x'><s:Body><s:Fault>no</s:Fault></s:Body></s:Envelope>",
        "<html><title>Sistema em manutenção</title></html>".encode("latin-1"),
        PAGE,
        b"<html><title>Portal</title><p>Acesso negado</p></html>",
    ],
)
@pytest.mark.parametrize("kind", [None, "csv"])
def test_an_error_reply_is_no_document_to_skip(convert, content, kind):
    with pytest.raises(FormatError, match="an error message") as caught:
        convert(content, name="download", format=kind)
    assert caught.type is FormatError


@pytest.mark.parametrize(
    ("name", "content"),
    [("404.html", PAGE), ("meta.xml", b'<?xml version="1.0"?><about>standard error</about>')],
)
def test_a_document_may_speak_of_errors(convert, name, content):
    with pytest.raises(NotDataError):
        convert(content, name=name)


@pytest.mark.parametrize(
    ("name", "content", "codes"),
    [
        ("2024.csv", b"", ["bad-member"]),
        ("2024.txt", b"", ["bad-member"]),
        ("2024.dbf", bytes(range(256)), ["bad-member"]),
        ("2024.rar", b"Rar!\x1a\7", ["bad-member"]),
        ("2024.csv", PAGE, ["error-body"]),
        ("2024.json", DENIED, ["error-body"]),
        ("2024.json", b'{"error": "timeout"}', ["error-body"]),
        ("meta.json", b'{"version": 2}', []),
        ("2024.txt", b"01Rio Branco  7\n02Boa Vista   9\n03Macapa     11\n" * 3, ["bad-member"]),
        ("2023.sav", b"$FL2@(#)", []),
        ("LEIAME.txt", b"", []),
        ("_SUCCESS", b"", []),
        ("map.shx", bytes(range(256)), []),
        ("index.html", PAGE, []),
        ("manual.pdf", PDF, []),
        ("book.xlsx", xlsx(Dados=["cd", "xy"], Plan2=[]), []),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_member_that_was_meant_as_data_is_a_doubt(convert, name, content, codes):
    result = convert(make_zip({"2023.txt": CSV, name: content}))
    assert result.doubts == codes
    assert [each.subject for each in result.findings if each.level == "doubt"] == [name] * len(
        codes
    )


def test_a_doubt_writes_nothing_unless_it_is_accepted(tmp_path):
    (source := tmp_path / "a.json").write_bytes(ONE_PAGE)
    with pytest.raises(DoubtError, match=r"one page.*--accept"):
        ingest.convert(source, tmp_path / "out")
    assert list(tmp_path.iterdir()) == [source]
    done = ingest.convert(source, tmp_path / "out", accept=True)
    assert ("note", "one-page") in [(each.level, each.code) for each in done.findings]
    assert done.outputs[0].path.exists()


def test_the_command_reports_findings_with_or_without_a_result(tmp_path):
    (source := tmp_path / "a.json").write_bytes(ONE_PAGE)
    command = ["convert", str(source), "-o", str(tmp_path / "out"), "--json"]
    for more, status, rows, level in ([], 1, 0, "doubt"), (["--accept"], 0, 2, "note"):
        result = CliRunner().invoke(app, command + more)
        report = json.loads(result.stdout)
        (found,) = [each for each in report["findings"] if each["code"] == "one-page"]
        assert (result.exit_code, report["rows"], found["level"]) == (status, rows, level)
