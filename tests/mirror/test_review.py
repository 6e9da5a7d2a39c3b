import gzip

import pytest

from ingest.core.errors import FormatError
from ingest.core.findings import doubts, texts
from ingest.core.model import Column, ReviewTerms, Table
from ingest.core.options import ConvertOptions
from ingest.mirror.review import Baseline, review
from tests.mirror.files import PHP_ERROR, csv, zipped
from tests.support.builders import make_dbc

FIELDS = [("ID", "N", 4), ("STATE", "C", 2)]
GOOD = {
    "cases.csv": csv(50),
    "cases.zip": zipped(cases=csv(50)),
    "cases.dbc": make_dbc(FIELDS, [(number, "AC") for number in range(50)]),
}
ERRORS = {
    "json": b'{"success":false,"error":{"message":"Access denied"}}',
    "json with a known column": b'{"id": 7, "error": "busy"}',
    "word": b"Unauthorized",
    "unknown word": b"Aguarde",
    "trace": csv(45) + PHP_ERROR,
}
NO_CPF = {"drop_columns": ("cpf",)}


def table(rows, columns="a b", name=None):
    listed = tuple(Column(name=one, type="string") for one in columns.split())
    return Table(name=name, rows=rows, rows_by_file=(rows,), columns=listed)


def findings(before, after, same_bytes=False, **terms):
    terms = ReviewTerms(**{"options": ConvertOptions()} | terms)
    verdict = review("unit", after, [], Baseline(before, same_bytes=same_bytes), terms)
    return " ".join(texts(doubts(verdict.findings)))


@pytest.mark.parametrize("name", GOOD)
@pytest.mark.parametrize("body", [*ERRORS.values(), csv(0)], ids=[*ERRORS, "header"])
def test_an_error_body_never_replaces_a_table(mirror, name, body):
    published = mirror.sync(GOOD[name], name).published
    outcome = mirror.sync(body, name)
    assert (outcome.outcome, mirror.state(name).published) == ("held", published)
    assert "The old version stays" in outcome.error
    assert "`ingest accept " in outcome.error


@pytest.mark.parametrize("body", ERRORS.values(), ids=ERRORS)
def test_an_error_body_is_not_published_as_a_first_version(mirror, body):
    assert "Nothing was published" in mirror.sync(body).error
    assert (mirror.sync(body).outcome, mirror.downloads, mirror.coverage().units) == ("held", 1, 0)
    assert mirror.sync(csv(3)).outcome == "published"
    assert mirror.coverage().held == ()


@pytest.mark.parametrize("name", GOOD)
@pytest.mark.parametrize(
    "body",
    [
        "Serviço indisponível".encode("latin-1"),
        b"The service is down.\nPlease try again later.\n",
        b'<?xml version="1.0"?><Response><Code>AccessDenied</Code></Response>',
    ],
)
def test_an_error_that_cannot_be_read_as_a_table_is_held_too(mirror, name, body):
    published = mirror.sync(GOOD[name], name).published
    assert "an error message" in mirror.sync(body, name).error
    assert (mirror.sync(body, name).outcome, mirror.downloads) == ("held", 2)
    assert mirror.state(name).published == published
    with pytest.raises(FormatError):
        mirror.sync(GOOD["cases.dbc"][:-20], name)


def test_a_short_text_is_not_taken_for_a_first_dbc(mirror):
    assert "not the kind of file" in mirror.sync(csv(0), "cases.dbc").error


@pytest.mark.parametrize("pack", [gzip.compress, lambda body: zipped(cases=body)])
def test_a_trace_is_found_inside_an_archive(mirror, pack):
    assert "ends in a PHP error" in mirror.sync(pack(csv(2000) + PHP_ERROR)).error


def test_a_first_version_may_be_empty(mirror):
    month = mirror.sync(make_dbc(FIELDS, []), "month.dbc")
    assert (month.outcome, month.published.findings) == ("published", ())
    assert mirror.sync(csv(0)).outcome == "published"


def test_accept_shrink_publishes_a_held_file_and_says_what_it_let_through(mirror):
    mirror.sync(csv(50))
    assert mirror.sync(csv(0), force=True).outcome == "held"
    outcome = mirror.sync(csv(0), accept_shrink=True)
    assert (
        outcome.published.findings[-1].text
        == "cases fell from 50 rows to none. It was accepted with --accept-shrink."
    )
    assert (mirror.sync(csv(0)).outcome, mirror.coverage().held) == ("unchanged", ())


@pytest.mark.parametrize("bad", [b"", b"<html><body>Erro</body></html>", b"Unauthorized", csv(0)])
def test_an_archive_that_loses_a_table_to_a_bad_member_is_held(mirror, bad):
    published = mirror.sync(zipped(a=csv(5), b=csv(6)), "set.zip").published
    assert mirror.sync(zipped(a=csv(7), b=bad), "set.zip").outcome == "held"
    assert mirror.state("set.zip").published == published


def test_a_bad_member_is_noticed_when_members_are_renamed_each_time(mirror):
    mirror.sync(zipped(a_jan=csv(5), b_jan=csv(6)), "set.zip")
    assert (
        "b_feb.csv gives no table: it is empty"
        in mirror.sync(zipped(a_feb=csv(7), b_feb=b""), "set.zip").error
    )


def test_a_version_that_shares_no_column_is_held():
    assert "lacks" in findings([table(9)], [table(9, "x y")])
    assert "lacks" in findings([table(9, "a _rescued")], [table(9, "x _rescued")])
    assert findings([table(9)], [table(9, "A B")]) == ""


def test_each_table_is_compared_with_its_namesake():
    before = [table(9, name="one"), table(9, "c d", name="two")]
    after = [table(9, name="one"), table(9, name="two")]
    assert findings(before, after).startswith("The table two of unit lacks 2 columns")


def test_a_table_may_replace_an_error_that_was_once_published():
    assert findings([table(1, "success")], [table(500)]) == ""


def test_the_same_bytes_may_be_read_another_way_but_not_as_nothing():
    assert findings([table(9)], [table(10, "column_1")], same_bytes=True) == ""
    assert findings([table(9)], [table(0)], same_bytes=True)


@pytest.mark.parametrize(("rows", "is_held"), [(80, False), (79, True)])
def test_the_limit_on_lost_rows_is_exact(rows, is_held):
    assert bool(findings([table(100)], [table(rows)], max_shrink=0.2)) == is_held


@pytest.mark.parametrize(
    ("before", "rows", "is_held"),
    [(0, 1_048_575, True), (0, 1_048_576, False), (70_000, 65_535, True), (0, 65_535, False)],
)
def test_a_table_that_just_fills_a_spreadsheet_is_held(before, rows, is_held):
    def tables(count):
        column = Column(name="id", type="string")
        return [Table(name=None, rows=count, rows_by_file=(count,), columns=(column,))]

    old = Baseline(tables(before) if before else ())
    verdict = review("c", tables(rows), [], old, ReviewTerms(options=ConvertOptions()))
    assert bool(doubts(verdict.findings)) == is_held


def test_a_column_that_the_user_drops_is_no_loss():
    assert findings([table(9)], [table(9, "a")], options=ConvertOptions(drop_columns=("B",))) == ""


@pytest.mark.parametrize("flags", [{}, {"force": True}, {"accept_shrink": True}])
@pytest.mark.parametrize("body", [csv(5), csv(6), csv(6, "id,state,CPF")])
def test_a_dropped_column_comes_back_only_with_its_own_flag(mirror, body, flags):
    published = mirror.sync(csv(5), **NO_CPF).published
    outcome = mirror.sync(body, **flags)
    assert (outcome.outcome, mirror.state().published) == ("held", published)
    assert "--restore-columns" in outcome.error
    assert "--accept-shrink" not in outcome.error
    assert list(mirror.writer.store.objects("_ingest/raw/")) == []
    assert mirror.sync(body, restore_columns=True).outcome == "published"
    assert mirror.coverage().held == ()
    assert mirror.sync(csv(7)).outcome == "published"


def test_a_dropped_column_does_not_come_back_under_another_name(mirror):
    mirror.sync(csv(5), **NO_CPF)
    assert "--restore-columns" in mirror.sync(csv(5), no_header=True).error


def test_a_new_unit_may_not_bring_a_column_that_its_dataset_drops(mirror):
    mirror.sync(csv(5), **NO_CPF)
    assert "--drop-columns cpf" in mirror.sync(csv(6), "next.csv").error
    assert mirror.sync(csv(6, "id,state"), "other.csv").outcome == "published"
    assert mirror.sync(csv(6), "next.csv", **NO_CPF).outcome == "published"


def test_a_drop_is_remembered_through_a_version_that_lacks_the_column(mirror):
    mirror.sync(csv(5), **NO_CPF)
    assert mirror.sync(csv(5, "id,state")).outcome == "published"
    assert mirror.sync(csv(6)).outcome == "held"


def test_a_unit_that_still_has_the_column_may_be_converted_again_but_not_extended(mirror):
    mirror.sync(csv(5), "old.csv")
    mirror.sync(csv(6), **NO_CPF)
    assert mirror.sync(csv(5), "old.csv", force=True).outcome == "published"
    assert mirror.sync(csv(9), "old.csv").outcome == "held"


def test_a_file_held_for_two_causes_names_both(mirror):
    mirror.sync(csv(5), **NO_CPF)
    error = mirror.sync(csv(0)).error
    assert "fell from 5 rows to none" in error
    assert "--restore-columns" in error
