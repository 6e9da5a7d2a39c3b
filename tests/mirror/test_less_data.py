"""Less data does not replace more, and one command settles a hold."""

import gzip

import pytest
from typer.testing import CliRunner

from ingest import UsageError
from ingest.cli.main import app
from tests.mirror.files import codes, csv, zipped
from tests.support.builders import make_dbc


def without(body, *rows):
    return b"".join(line for at, line in enumerate(body.splitlines(True), -1) if at not in rows)


def shrunk(rows, of=1000):
    """Rows are lost from the start, so it is no cut."""
    return csv(rows, start=of - rows)


@pytest.mark.parametrize("options", [{}, {"keep_raw": False}, {"drop_columns": "cpf"}])
@pytest.mark.parametrize("rows", [999, 600, 3])
def test_the_start_of_the_last_version_is_held_however_little_is_lost(nights, rows, options):
    nights.run({"a.csv": csv(1000)}, **options)
    report = nights.run({"a.csv": csv(rows)}, **options)
    assert (report.state, codes(report), nights.rows) == ("failed", ["rows-lost"], 1000)
    assert "only the start of its last version" in nights.coverage.held[0].reason


def test_a_gzip_cut_between_its_members_is_held(nights):
    members = [gzip.compress(csv(990)), gzip.compress(csv(10, start=990).partition(b"\n")[2])]
    nights.run({"a.csv.gz": b"".join(members)})
    assert (codes(nights.run({"a.csv.gz": members[0]})), nights.rows) == (["rows-lost"], 1000)


@pytest.mark.parametrize("keep_raw", [True, False])
def test_a_cut_within_the_last_cell_is_held_whatever_the_flags(nights, keep_raw):
    nights.run({"a.csv": csv(1000)}, keep_raw=keep_raw)
    report = nights.run({"a.csv": csv(1000)[:-2]}, keep_raw=keep_raw, accept_shrink=True)
    assert codes(report) == ["cut-row"]


def test_a_loss_counts_from_the_largest_version_since_the_last_acceptance(nights):
    nights.run({"a.csv": csv(1000)})
    assert nights.run({"a.csv": shrunk(930)}).state == "succeeded"
    held = nights.run({"a.csv": shrunk(870)})
    assert "shrank from 1,000 to 870 rows" in held.files[0].error
    assert nights.obey(held.files[0].error).counts["published"] == 1
    assert (nights.run({"a.csv": shrunk(800)}).state, nights.rows) == ("succeeded", 800)


@pytest.mark.parametrize(
    ("before", "after", "is_held"),
    [(100, 90, False), (100, 89, True), (12, 8, False), (12, 7, True)],
)
def test_the_default_limit_is_a_tenth_and_five_rows(nights, before, after, is_held):
    def dbc(rows):
        return {"a.dbc": make_dbc([("ID", "N", 4)], [(number,) for number in range(rows)])}

    nights.run(dbc(before))
    assert nights.run(dbc(after)).counts["held"] == is_held


def test_a_lost_column_is_held_only_if_it_had_values(nights):
    nights.run({"a.csv": b"id,blank,beds\n1,,5\n2,,6\n"})
    assert nights.run({"a.csv": b"id,beds\n1,5\n2,6\n"}).state == "succeeded"
    report = nights.run({"a.csv": b"id,icu\n1,5\n2,6\n"}, accept_shrink=True)
    assert codes(report) == ["columns-lost"]
    assert "Columns that leave: beds. Columns that come: icu." in report.files[0].error
    nights.accept()
    change = nights.coverage.changes[0]
    assert (change.columns_lost, change.columns_added) == (("beds",), ("icu",))


@pytest.mark.parametrize(("filled", "found"), [(10, ["columns-lost"]), (2, [])])
def test_a_column_that_was_mostly_filled_may_not_come_empty(nights, filled, found):
    def table(filled):
        rows = (f"{at},RR,{'7' * (at < filled)}\n" for at in range(10))
        return "".join(["id,uf,beds\n", *rows]).encode()

    nights.run({"c.csv": table(filled)})
    assert codes(nights.run({"c.csv": table(0)})) == found


def test_a_lost_member_is_held_with_what_changed(nights):
    nights.run({"a.zip": zipped(big=csv(1000), small=csv(5, start=1000))})
    (file,) = nights.run({"a.zip": zipped(small=csv(5, start=1000))}, accept_shrink=True).files
    assert [each.code for each in file.findings] == ["tables-lost", "changes"]
    assert "Before: 1,005 rows, 3 columns, 2 members. After: 5 rows, 3 columns" in file.error
    assert "Members that leave: big." in file.error


def test_a_renamed_member_is_compared_with_its_old_self(nights):
    nights.run({"a.zip": zipped(x_jan=csv(1000), y_jan=csv(50, "k,v"))})
    report = nights.run({"a.zip": zipped(x_feb=csv(1000), y_feb=csv(20, "k,v"))})
    assert "The table y_feb of a shrank from 50 to 20 rows" in report.files[0].error


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"a.csv": csv(100)}, {"a.csv": csv(120)}),
        ({"a.csv": csv(100)}, {"a.csv": without(csv(100), 7, 50, 51)}),
        ({"a.csv": csv(100)}, {"a.csv": csv(100, "id,state,cpf,age")}),
        ({"a.csv": csv(100)}, {"a.csv": csv(100).rstrip()}),
        ({"a.csv": csv(100) + b"\r\n"}, {"a.csv": csv(100)}),
        (
            {"a.zip": zipped(x_jan=csv(9), y_jan=csv(50, "k,v"))},
            {"a.zip": zipped(cases=csv(9), y_feb=csv(51, "k,v"))},
        ),
        ({"2023.csv": csv(900)}, {"2023.csv": csv(900), "2024.csv": csv(3, "id,age", 900)}),
    ],
)
def test_ordinary_changes_publish_with_no_flag(nights, before, after):
    nights.run(before)
    report = nights.run(after)
    assert (report.state, report.counts["published"]) == ("succeeded", 1)


def test_accept_shrink_lets_no_error_through(nights):
    nights.run({"a.csv": csv(100), "b.csv": csv(100, start=100)})
    report = nights.run({"a.csv": csv(50), "b.csv": b'{"success": false}'}, accept_shrink=True)
    assert (report.counts["published"], report.counts["held"], nights.rows) == (1, 1, 150)


@pytest.mark.parametrize("body", [b"%PDF-1.7", "Sistema em manutenção".encode()])
def test_a_file_that_the_user_named_is_never_skipped(nights, body):
    assert nights.run({"a.csv": body}, source=str(nights.origin / "a.csv")).state == "failed"


def test_accepting_publishes_the_held_bytes_even_if_the_origin_has_moved_on(nights):
    nights.run({"a.csv": csv(100)})
    error = nights.run({"a.csv": csv(50)}).files[0].error
    nights.offer({"a.csv": csv(3)})
    assert (nights.obey(error).state, nights.rows, nights.coverage.held) == ("succeeded", 50, ())
    (listed,) = nights.lake.ls()
    assert {(f.level, f.remedy) for f in listed.findings} == {("note", "It was accepted.")}
    assert (nights.run().counts["held"], nights.rows) == (1, 50)


def test_the_command_of_an_old_hold_does_not_accept_a_newer_one(nights):
    nights.run({"a.csv": csv(100)})
    error = nights.run({"a.csv": csv(50)}).files[0].error
    nights.run({"a.csv": csv(3)})
    with pytest.raises(UsageError, match="other bytes are held now"):
        nights.obey(error)
    assert nights.rows == 100


def test_accepting_one_unit_leaves_the_other_held(nights):
    nights.run({"a.csv": csv(100), "b.csv": csv(100, start=100)})
    nights.run({"a.csv": csv(10), "b.csv": csv(20, start=100)})
    nights.accept("b.csv")
    assert (nights.rows, [each.name for each in nights.coverage.held]) == (120, ["a"])


def stored_bytes(nights):
    files = (path for path in (nights.origin.parent / "lake").rglob("*") if path.is_file())
    return b"".join(path.read_bytes() for path in files)


@pytest.mark.parametrize(("then", "rows"), [(50, 50), (40, 100)])
def test_held_bytes_with_a_dropped_value_are_fetched_again_and_must_be_the_same(nights, then, rows):
    nights.run({"a.csv": csv(100)}, drop_columns="cpf")
    nights.run({"a.csv": csv(50)}, drop_columns="cpf")
    assert csv(50) not in stored_bytes(nights)
    nights.offer({"a.csv": csv(then)})
    nights.accept()
    assert (nights.rows, "cpf" in nights.lake.sql("from d").columns) == (rows, False)


def test_no_acceptance_brings_back_a_dropped_column(nights):
    nights.run({"a.csv": csv(5)}, drop_columns="cpf")
    assert "ingest accept" not in nights.run({"a.csv": csv(6)}).files[0].error
    with pytest.raises(UsageError, match="--restore-columns"):
        nights.accept()


def test_a_column_that_looks_dropped_is_accepted_once_and_by_its_name(nights):
    report = nights.run({"a.csv": csv(5, "id,NU_CPF")}, drop_columns="cpf")
    assert (codes(report), b"v3" in stored_bytes(nights)) == (["looks-dropped"], False)
    nights.accept()
    assert nights.run({"a.csv": csv(6, "id,NU_CPF")}, drop_columns="cpf").state == "succeeded"
    report = nights.run({"a.csv": csv(7, "id,NU_CPF,CPF_MAE")}, drop_columns="cpf")
    assert [each.subject for each in report.files[0].findings if each.level == "doubt"] == [
        "CPF_MAE"
    ]


def test_a_hold_that_recurs_names_allow_which_then_makes_it_a_note(nights):
    nights.run({"a.csv": csv(100)})
    assert "--allow" not in nights.run({"a.csv": csv(50)}).files[0].error
    assert "--allow" not in nights.run().files[0].error
    nights.accept()
    assert "--allow rows-lost" in nights.run({"a.csv": csv(20)}).files[0].error
    report = nights.run(allow="rows-lost")
    assert (report.state, codes(report, "note"), nights.rows) == ("succeeded", ["rows-lost"], 20)


@pytest.mark.parametrize("code", ["error-body", "looks-dropped", "dropped-column", "rows_lost"])
def test_allow_takes_no_error_no_leak_and_no_typo(nights, code):
    with pytest.raises(UsageError, match=code):
        nights.run({}, allow=code)


def test_notes_stay_with_their_version(nights):
    first = nights.run({"a.csv": b"Cases by state\n\nuf,n\nAC,1\nRR,2\n"}).files[0].findings
    assert first
    assert nights.run().files[0].findings == first
    assert nights.lake.ls()[0].findings == nights.lake.history()[0].findings == first
    assert nights.coverage.notes == first
    for flags in ([], ["--check"]):
        shown = CliRunner().invoke(app, ["coverage", nights.location, *flags])
        assert (shown.exit_code, first[0].text in shown.stdout) == (0, True)
