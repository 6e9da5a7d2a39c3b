import gzip
import io
import tarfile
import zipfile

import pytest

from ingest.core.errors import FormatError, NotDataError, UsageError
from tests.formats.files import (
    COLUMNS,
    CSV,
    FILES,
    PDF,
    run,
    seven_zip,
    stored,
    tar,
    with_fields,
    xlsx,
    zipped,
)
from tests.support.builders import make_zip


def empty_tar():
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("a.csv"))
    return buffer.getvalue()


@pytest.mark.parametrize("kind", FILES)
@pytest.mark.parametrize(
    "wrap", [bytes, gzip.compress, zipped, lambda content: zipped(gzip.compress(zipped(content)))]
)
def test_the_content_tells_the_format_through_any_wrapping(convert, kind, wrap):
    assert convert(wrap(FILES[kind]), name="misleading.pdf").columns == COLUMNS


def test_an_archives_only_member_gets_the_benefit_of_the_doubt(convert):
    assert convert(make_zip({"K32.ESTABELE": "1;x"}), no_header=True).facts.rows == 1


def test_each_table_gets_a_safe_unique_name_and_the_rest_is_named(convert):
    others = {
        "dicionario.pdf": PDF,
        "LEIAME.txt": b"a;b\nc;d\n",
        "about.txt": b"Monthly files, by state.\nAsk us, any time, by mail.\nThanks\n",
        "map.prj": b'GEOGCS["SIRGAS",DATUM["D",SPHEROID["GRS",6378137,298.2]]]',
        "map.cpg": b"UTF-8",
        "meta.json": b'{"version": 1}',
        "empty.csv": b"",
        "__MACOSX/._a.csv": b"\0\5\x16\7" + bytes(99),
    }
    tables = {
        "a.csv": CSV,
        "A.dbf": FILES["dbf"],
        "../../up.txt": CSV,
        "2024/Região.csv.gz": gzip.compress(CSV),
    }
    inner = {"in.zip": make_zip({"b.xlsx": FILES["xlsx"]})}
    result = convert(make_zip(tables | others | inner))
    assert list(result.tables) == ["a", "A_2", "up", "2024_Região", "in_b_s"]
    assert [each.subject for each in result.findings][: len(others)] == list(others)


@pytest.mark.parametrize(
    ("content", "error", "what"),
    [
        (PDF, NotDataError, "a PDF document"),
        (gzip.compress(PDF), NotDataError, "a PDF document"),
        (b"\x89PNG\r\n", NotDataError, "a PNG image"),
        (b"\n<!-- x -->\n<html><body>a,b", NotDataError, "an HTML page"),
        (b'<?xml version="1.0"?><a/>', NotDataError, "an XML document"),
        (make_zip({"word/document.xml": b""}), NotDataError, "a Word document"),
        (make_zip({"a.pdf": PDF}), NotDataError, "holds no table. Skipped a.pdf"),
        (make_zip({}), NotDataError, "holds no table"),
        (b"", FormatError, "empty"),
        (b"\r\n \r\n", FormatError, "blank"),
        (bytes(range(256)), FormatError, "binary data"),
        (zipped(b"Rar!\x1a\7"), FormatError, "a RAR archive"),
        (gzip.compress(empty_tar()), FormatError, "holds no table. a.csv gives no table"),
        (
            make_zip({"mimetype": b"opendocument.text", "content.xml": b""}),
            NotDataError,
            "an OpenDocument file",
        ),
        (with_fields(stored(CSV), flags=1), FormatError, "encrypted"),
        (with_fields(stored(CSV), method=98), FormatError, "ppmd"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_anything_else_is_called_what_it_is(convert, content, error, what):
    with pytest.raises(error, match=f"^input.*{what}") as caught:
        convert(content)
    assert caught.type is error


def test_damage_that_disguises_a_table_fails_the_whole_archive(convert):
    archive = make_zip(
        {"a.csv": CSV, "b.csv": CSV, "c.csv": b"#####" + CSV * 999}, zipfile.ZIP_STORED
    )
    with pytest.raises(FormatError, match=r"^data\.zip/c\.csv: .*CRC"):
        convert(archive.replace(b"#####", b"%PDF-"), name="data.zip")


@pytest.mark.parametrize("kind", ["dbc", "xlsx", "parquet"])
def test_archives_of_different_kinds_nest(convert, kind):
    inner = seven_zip({"a.bz2": run("bzip2", FILES[kind])})
    assert convert(tar({"b.7z": inner}, "--zstd")).columns == COLUMNS


CODE_TABLE = b"     2  1\r\n      1  Masculino" + b" " * 42 + b"1,M\r\n      2  Feminino 2,F\r\n"
DEFINITION = b"; Obitos\r\nADO*.DBC\r\nLSexo, SEXO, 1, SEXO.CNV\r\nCSexo, SEXO, 1, SEXO.CNV\r\n"


def test_tabwin_members_are_named_for_what_they_are(convert):
    result = convert(make_zip({"a.csv": CSV, "cnv/SEXO.CNV": CODE_TABLE, "obito.def": DEFINITION}))
    assert result.columns == COLUMNS
    assert result.warnings.splitlines() == [
        "Skipped cnv/SEXO.CNV: it is a TabWin code table (CNV).",
        "Skipped obito.def: it is a TabWin definition file (DEF).",
    ]
    with pytest.raises(NotDataError, match="is a TabWin code table"):
        convert(CODE_TABLE, name="SEXO.CNV")


MIXED = make_zip(
    {
        "2023/Óbitos.csv": CSV,
        "2024/Óbitos.csv": CSV,
        "book.xlsx": xlsx(Dados=["ab", "xy"], Outros=["cd", "xy"]),
        "broken.dbc": FILES["dbc"][:-3],
        "manual.pdf": PDF,
    }
)


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("*.CSV", ["2023_Óbitos", "2024_Óbitos"]),
        ("óbitos", ["2023_Óbitos", "2024_Óbitos"]),
        ("2024/*", ["2024_Óbitos"]),
        ("book.xlsx", ["book_Dados", "book_Outros"]),
        ("Dados", ["book_Dados"]),
        ("book_Outros", ["book_Outros"]),
    ],
)
def test_tables_picks_members_and_sheets_and_reads_nothing_else(convert, pattern, names):
    result = convert(MIXED, tables=pattern)
    assert [name or result.facts.member for name in result.tables] == names
    assert result.warnings == ""


def test_tables_that_matches_nothing_fails_and_lists_what_there_is(convert):
    with pytest.raises(FormatError, match=r"matches nothing.*2023/Óbitos.csv.*book.xlsx/Dados"):
        convert(MIXED, tables="births*")


def test_a_member_asked_for_by_name_is_not_taken_for_a_document(convert):
    content = make_zip({"a.csv": b"c,d\n1,2\n", "LEIAME.txt": CSV})
    assert convert(content, tables="LEIAME.txt").columns == COLUMNS


@pytest.mark.parametrize("wrap", [bytes, gzip.compress, zipped])
def test_format_overrules_detection_through_any_wrapping(convert, wrap):
    content = wrap(b"<id>;<name>\n1;x\n".replace(b"<id>", b"<id>n"))
    with pytest.raises(NotDataError, match="an XML document"):
        convert(content)
    assert convert(content, format="CSV").columns == {"<id>n": ["1"], "<name>": ["x"]}


@pytest.mark.parametrize(
    "name", ["dbf", "parquet", "json", "xlsx", "xls", "zip", "7z", "tar", "xz"]
)
def test_a_format_that_the_file_does_not_have_fails(convert, name):
    with pytest.raises(FormatError, match=r"^input"):
        convert(CSV * 200, format=name)


def test_format_does_not_make_a_table_of_an_error_page(convert):
    with pytest.raises(FormatError, match="an HTML page"):
        convert(b"<html><body>Erro, tente depois</body></html>", name="a.csv", format="csv")


def test_an_unknown_format_lists_the_known_ones(convert):
    with pytest.raises(UsageError, match=r"'sav' is not a format.*xlsx"):
        convert(CSV, format="sav")
