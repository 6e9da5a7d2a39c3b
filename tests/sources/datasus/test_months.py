import pytest
from hypothesis import given
from hypothesis import strategies as st

from ingest.core.model import UnitState
from ingest.sources.base import NothingListedError
from ingest.sources.datasus.catalogue import groups
from ingest.sources.registry import parse_source, review
from tests.sources.support import Listing, fetched, list_units, names, published, state, taken


def month(parts):
    """PASP2405 from {suffix: hours}, as its unit and the files left."""
    files = {
        f"SIASUS/200801_/Dados/PASP2405{part}{'' if '.' in part else '.dbc'}": hours
        for part, hours in parts.items()
    }
    unit, *left = list_units("datasus:sia/pa", Listing(files))
    return unit, left


def dengue(query="", **hours_by_folder):
    files = {f"SINAN/DADOS/{folder}/DENGBR25.dbc": at for folder, at in hours_by_folder.items()}
    return list_units(f"datasus:sinan/deng{query}", Listing(files))[0]


def suffixes(units):
    return [name.removeprefix("PASP2405").removesuffix(".dbc") for name in names(units)]


@pytest.mark.parametrize(
    ("listed", "expected"),
    [
        ({"c": 0, "a": 0.1, "b": 0}, ["a", "b", "c"]),
        ({"": 0, "a": 1, "b": 1}, ["a", "b"]),
        ({"": 0, "_1": 0, "_2": 0}, ["_1", "_2"]),
        ({"": 2, "a": 1, "c": 1}, [""]),
        ({"a": 0, "b": 6}, ["a", "b"]),
        ({"a": 0, "b": 0, "_1": 1, "_2": 1}, ["_1", "_2"]),
        ({f"_{n}": 0 for n in range(11, 0, -1)}, [f"_{n}" for n in range(1, 12)]),
        ({".DBF": 0, "": 0}, [""]),
        ({".DBF": 0}, [".DBF"]),
        ({".DBC": 1, "": 0}, [".DBC"]),
        ({"a": 0, "a.dbf": 0, "b": 0}, ["a", "b"]),
    ],
)
def test_a_month_is_one_unit_of_the_newest_set(listed, expected):
    unit, left = month(listed)
    assert (suffixes([unit]), unit.hold, unit.findings) == (expected, None, ())
    assert (unit.id, unit.name) == ("datasus:sia/pa/SP/2024-05", "PASP2405")
    assert unit.partitions == {"state": "SP", "year": "2024", "month": "5"}
    assert all(each.skip for each in left)
    assert sorted(suffixes([unit, *left])) == sorted(listed)


@pytest.mark.parametrize(
    ("listed", "reason"),
    [
        ({"a": 0, "c": 0}, "but not PASP2405b"),
        ({"b": 0, "c": 0}, "but not PASP2405a"),
        ({"_1": 0, "_3": 0}, "but not PASP2405_2"),
        ({"a": 0}, "only the first part"),
        ({"": 0, "a": 24}, "only the first part"),
        ({"a": 0, "b": 6.1}, "6.1 hours apart"),
        ({"a": 700, "b": 700, "c": 0}, "hours apart"),
    ],
)
def test_a_month_that_may_be_incomplete_is_held(listed, reason):
    assert reason in month(listed)[0].hold


@given(st.dictionaries(st.sampled_from(["", ".DBF", *"abcd"]), st.integers(0, 12), min_size=1))
def test_what_is_offered_is_one_whole_file_or_an_unbroken_run_of_parts(listed):
    unit, left = month(listed)
    assert sorted(suffixes([unit, *left])) == sorted(listed)
    assert unit.hold or "".join(suffixes([unit])) in ("", ".DBF", "ab", "abc", "abcd")


def test_a_newer_dbf_beside_the_dbc_brings_a_warning():
    unit, _ = month({"": 0, ".DBF": 1})
    assert suffixes([unit]) == [""]
    assert "PASP2405.DBF is newer" in unit.findings[0].text


@pytest.mark.parametrize(
    ("before", "now", "outcome"),
    [
        ({"a": 0, "b": 0, "c": 0}, {"a": 0, "b": 0}, "hold"),
        ({"a": 0, "b": 0, "c": 0}, {"a": 1, "b": 0}, "hold"),
        ({"a": 0, "b": 0, "c": 0}, {"a": 0, "c": 0}, "hold"),
        ({"a": 0, "b": 0, "c": 0}, {"a": 24, "b": 24}, None),
        ({"a": 0, "b": 0}, {"a": 0, "b": 0, "c": 0}, None),
        ({"a": 0, "b": 0}, {"": 24}, None),
        ({"a": 24, "b": 24}, {"": 0}, "skip"),
        ({"": 24}, {"a": 0, "b": 0}, "skip"),
        ({"": 24}, {".DBF": 0}, "skip"),
        ({"": 24}, {"": 0}, None),
        ({"": 0}, {".DBC": 0}, None),
    ],
)
def test_the_offer_is_judged_against_what_is_published(before, now, outcome):
    unit = review(month(now)[0], published(month(before)[0]))
    assert (bool(unit.hold), bool(unit.skip)) == (outcome == "hold", outcome == "skip")


def test_a_new_time_on_the_same_bytes_does_not_hide_a_lost_part():
    before = published(month({"a": 0, "b": 0, "c": 0})[0])
    assert "PASP2405c.dbc is gone" in review(fetched(month({"a": 9, "b": 9})[0]), before).hold


def test_the_final_release_is_taken_with_a_warning_if_the_preliminary_is_newer():
    assert dengue(FINAIS=1, PRELIM=0).findings == ()
    unit = dengue(FINAIS=0, PRELIM=1)
    assert (unit.release, unit.partitions) == ("final", {"year": "2025"})
    assert "preliminary DENGBR25.dbc is newer" in unit.findings[0].text
    asked = dengue("?release=preliminary", FINAIS=1, PRELIM=0)
    assert (asked.id, asked.release) == (unit.id, "preliminary")
    assert "/PRELIM/" in asked.files[0].url


def test_an_older_release_replaces_ours_only_if_it_is_final_or_was_asked_for():
    assert not review(dengue(FINAIS=0, PRELIM=1), published(dengue(PRELIM=1))).skip
    final = published(dengue(FINAIS=1))
    assert "only the older" in review(dengue(PRELIM=0), final).skip
    assert not review(dengue(PRELIM=2), final).skip
    assert not review(dengue("?release=preliminary", PRELIM=0), final).skip


def test_national_and_abroad_files_come_only_on_request_in_datasets_of_their_own():
    hours = {"DNAC2025": 0, "DNBR2025": 0, "DNEX25": 0, "DNEX2025": 1, "DNBR2024": 0}
    listing = Listing({f"SINASC/PRELIM/DNRES/{name}.dbc": at for name, at in hours.items()})
    by_default = list_units("datasus:sinasc/dn", listing)
    assert (names(taken(by_default)), len(by_default)) == (["DNAC2025.dbc"], 5)
    asked = taken(list_units("datasus:sinasc/dn?state=AC,BR,EX&year=2025", listing))
    assert [unit.dataset for unit in asked] == ["sinasc/dn", "sinasc/dn-br", "sinasc/dn-ex"]
    assert names(asked) == ["DNAC2025.dbc", "DNBR2025.dbc", "DNEX2025.dbc"]
    with pytest.raises(NothingListedError, match="add state=BR"):
        list_units("datasus:sinasc/dn?year=2024", listing)


@pytest.mark.parametrize(
    ("uri", "covered"),
    [
        ("sia/pa", True),
        ("sia/pa?state=SP&year=2024&month=5", True),
        ("sia/pa?state=RJ", False),
        ("sia/pa?year=2023", False),
        ("sia/pa?month=6", False),
        ("sia/bi", False),
    ],
)
def test_a_source_answers_only_for_the_months_within_its_filters(uri, covered):
    source = parse_source(f"datasus:{uri}")
    assert source.covers(state(month({"": 0})[0])) is covered
    assert not source.covers(UnitState(unit_id="ftp://host/PASP2405.dbc"))


def test_a_source_of_one_release_does_not_answer_for_the_other():
    final = state(dengue(FINAIS=0))
    assert parse_source("datasus:sinan/deng?release=final").covers(final)
    assert not parse_source("datasus:sinan/deng?release=preliminary").covers(final)


def test_a_catalogue_that_two_threads_read_at_once_lists_the_same_files():
    before = dengue("?last=1y", FINAIS=0)
    groups.cache_clear()
    assert dengue("?last=1y", FINAIS=0) == before
