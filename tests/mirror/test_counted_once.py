"""The lake counts once what the origin offers once."""

import json
import random
import shlex

import pytest

from ingest.mirror.family import Family
from tests.mirror.files import codes, csv, zipped
from tests.support.origins.portals import Ckan, resource

OLD, NEW = "INFLUD24-16-03.csv", "INFLUD24-23-03.csv"


def downloads(report):
    return sum(file.attempts for file in report.files)


@pytest.mark.parametrize("name", [NEW, "srag.csv", f"moved/{OLD}"])
@pytest.mark.parametrize("rows", [100, 105])
def test_a_renamed_file_is_the_next_version_of_the_one_that_left(nights, name, rows):
    nights.run({OLD: csv(100)})
    assert (nights.run({name: csv(rows)}).state, nights.rows) == ("succeeded", rows)
    assert [file.source for file in nights.lake.ls()] == [(nights.origin / name).as_uri()]
    assert nights.lake.history()[0].source.endswith(OLD)
    quiet = nights.run()
    assert (quiet.counts["unchanged"], downloads(quiet), quiet.findings) == (1, 0, ())
    assert (nights.run({name: csv(110)}).state, nights.rows) == ("succeeded", 110)


def with_column(rows, name, value):
    header, *lines = csv(rows).decode().splitlines()
    return "".join([f"{name},{header}\n", *(f"{value},{line}\n" for line in lines)]).encode()


@pytest.mark.parametrize("column", ["DT_GERACAO", "Data da Extração", "dataCarga", "updated_at"])
def test_a_rename_is_followed_though_every_row_has_a_new_time_of_extraction(nights, column):
    nights.run({OLD: with_column(100, column, "2024-03-16")})
    renamed = nights.run({NEW: with_column(105, column, "2024-03-23")})
    assert (renamed.state, nights.rows) == ("succeeded", 105)


@pytest.mark.parametrize("column", ["data", "data_referencia", "geracao_mwh", "carga_horaria"])
def test_rows_that_differ_in_any_other_column_are_other_rows(nights, column):
    nights.run({"2023.csv": with_column(100, column, "2023-07-01")})
    following = nights.run({"2024.csv": with_column(100, column, "2024-07-01")})
    assert (following.state, nights.rows) == ("succeeded", 200)


def test_a_portals_resource_under_a_new_id_and_title_is_the_same_unit(nights):
    with Ckan() as portal:
        for week, title in enumerate(["SRAG 2024 - 16/03", "Banco vivo", "SRAG de 30 de março"]):
            url = portal.put(f"/files/{week}.csv", csv(100 + week))
            portal.add("srag", resource(f"id{week}", title, url))
            source = f"ckan+{portal.url}/dataset/srag"
            assert (nights.run(source=source).state, nights.rows) == ("succeeded", 100 + week)
            quiet = nights.run(source=source)
            assert (quiet.counts["unchanged"], quiet.findings) == (1, ())


def test_changes_shows_a_rename_as_one_replacement(nights):
    nights.run({OLD: csv(100)})
    cursor = nights.lake.changes().cursor
    nights.run({NEW: csv(105)})
    assert [(c.kind, c.rows) for c in nights.lake.changes(after=cursor).changes] == [
        ("replaced", 105)
    ]


def test_a_file_named_by_its_address_replaces_an_edition_that_is_gone(nights):
    nights.run({OLD: csv(100)}, source=str(nights.origin / OLD))
    nights.run({NEW: csv(105)}, source=str(nights.origin / NEW))
    assert nights.rows == 105


def test_a_rename_is_followed_after_a_night_with_neither_name(nights):
    nights.run({OLD: csv(100), "other.csv": csv(5, start=900)})
    nights.run({"other.csv": csv(5, start=900)})
    nights.run({NEW: csv(105), "other.csv": csv(5, start=900)})
    assert nights.rows == 110


def test_each_year_of_a_folder_follows_its_own_renames(nights):
    frozen = {"INFLUD22-01-01.csv": csv(50, start=2000)}
    for week in range(1, 4):
        files = {f"INFLUD{23 + y}-{week}-03.csv": csv(100 + week, start=y * 1000) for y in (0, 1)}
        assert (nights.run(frozen | files).state, nights.rows) == ("succeeded", 250 + 2 * week)


def test_a_renamed_file_that_shrank_is_held_as_the_same_unit(nights):
    nights.run({OLD: csv(100)})
    held = nights.run({NEW: csv(60, start=40)})
    assert (codes(held), nights.rows, downloads(nights.run())) == (["rows-lost"], 100, 0)
    nights.obey(held.files[0].error)
    assert (nights.run().counts["unchanged"], nights.rows) == (1, 60)


def test_a_small_piece_of_a_file_that_left_is_held_until_that_one_is_retired(nights):
    nights.run({OLD: csv(100)})
    assert (codes(nights.run({NEW: csv(30)})), nights.rows) == (["doubled"], 100)
    nights.lake.remove("d", OLD)
    assert (nights.run().state, nights.rows) == ("succeeded", 30)


def test_a_first_name_that_comes_back_beside_the_new_one_is_a_unit_of_its_own(nights):
    nights.run({OLD: csv(100)})
    nights.run({NEW: csv(105)})
    nights.run({NEW: csv(105), OLD: csv(7, start=500)})
    assert (nights.rows, nights.run().counts["unchanged"]) == (112, 2)


def test_keep_editions_keeps_each_as_data(nights):
    for name, rows in (OLD, 100), (NEW, 100), ("INFLUD24-30-03.csv", 105):
        assert nights.run({name: csv(rows)}, keep_editions=True).state == "succeeded"
    assert (nights.rows, nights.coverage.doubled) == (305, ())


def test_a_year_stays_when_it_leaves_and_another_brings_other_rows(nights):
    nights.run({"2023.csv": csv(100)})
    assert (nights.run({"2024.csv": csv(90, start=80)}).state, nights.rows) == ("succeeded", 190)


@pytest.mark.parametrize("growth", [0, 1])
def test_snapshots_side_by_side_all_stay_and_so_does_the_oldest_when_it_leaves(nights, growth):
    for last in range(2, 6):
        files = {f"beds_2024-0{m}.csv": csv(100 + growth * m) for m in (last - 1, last)}
        assert nights.run(files).state == "succeeded"
    assert (nights.rows, nights.coverage.doubled) == (500 + 15 * growth, ())


def test_an_alias_is_counted_once_from_week_to_week(nights):
    files = {}
    for week in range(3):
        files[f"cases_{week}.csv"] = files["latest.csv"] = csv(100, start=week * 100)
        assert (nights.run(files).state, nights.rows) == ("succeeded", 100 * (week + 1))
    quiet = nights.run()
    assert (downloads(quiet), codes(quiet, "note")) == (0, ["counted-once"])


def test_an_alias_is_data_until_the_file_that_it_copies_comes(nights):
    files = {"cases_1.csv": csv(100), "latest.csv": csv(50, start=100)}
    assert (nights.run(files).state, nights.rows) == ("succeeded", 150)
    assert (nights.run(files | {"cases_2.csv": files["latest.csv"]}).state, nights.rows) == (
        "succeeded",
        150,
    )
    assert downloads(nights.run()) == 0


@pytest.mark.parametrize(
    ("part", "whole"),
    [
        ("votes_{}.csv", "votes_BRASIL.csv"),
        ("{}.csv", "BRASIL.csv"),
        ("DO{}2022.csv", "DOBR2022.csv"),
        ("votes_{}.csv", "votes.csv"),
    ],
)
@pytest.mark.parametrize("parts_came_first", [False, True])
def test_a_whole_beside_its_parts_is_counted_once(nights, part, whole, parts_came_first):
    parts = {part.format("AC"): csv(40), part.format("RR"): csv(60, start=40)}
    if parts_came_first:
        nights.run(parts)
    assert (nights.run(parts | {whole: csv(100)}).state, nights.rows) == ("succeeded", 100)
    assert downloads(nights.run()) == 0
    parts[part.format("RR")] = csv(70, start=40)
    assert (nights.run(parts | {whole: csv(110)}).state, nights.rows) == ("succeeded", 110)


@pytest.mark.parametrize(
    ("first", "second", "whole"),
    [
        ("c_2021.csv", "c_2022.csv", "c_2020_2022.csv"),
        ("c_2021.csv", "c_2022.csv", "c_2021_a_2022.csv"),
        ("c_2021.csv", "c_2022.csv", "c_completo.csv"),
        ("c_2023_01.csv", "c_2023_02.csv", "c_2023.csv"),
        ("c202301.csv", "c202302.csv", "c2023.csv"),
        ("c_jan_2023.csv", "c_fev_2023.csv", "c_2023.csv"),
        ("c_2023-01-05.csv", "c_2023-01-06.csv", "c_todos.csv"),
        ("c_roraima.csv", "c_rio_grande_do_sul.csv", "c_brasil.csv"),
        ("c_14.csv", "c_35.csv", "c_BR.csv"),
        ("c_xls.csv", "c_json.csv", "c_csv.csv"),
        ("c_parte1.csv", "c_parte2.csv", "c.csv"),
        ("c (1).csv", "c - Cópia.csv", "c.csv"),
        ("c_old.csv", "c.csv.bak", "c.csv"),
        ("c_2023_preliminar.csv", "c_2023.csv", "c_2023_final.csv"),
    ],
)
def test_periods_copies_and_drafts_are_counted_in_the_file_that_has_their_rows(
    nights, first, second, whole
):
    files = {first: csv(40), second: csv(60, start=40), whole: csv(100)}
    assert (nights.run(files).state, nights.rows) == ("succeeded", 100)
    assert downloads(nights.run()) == 0
    files[whole] = csv(100, start=500)
    assert (nights.run(files).state, nights.rows) == ("succeeded", 200)


def test_a_whole_that_only_its_rows_show_fails_the_job_until_it_is_settled(nights):
    files = {"north.csv": csv(40), "south.csv": csv(60, start=40), "country.csv": csv(100)}
    assert [codes(nights.run(files)) for _ in range(2)] == [["doubled"]] * 2
    nights.lake.remove("d", "north.csv")
    del files["north.csv"]
    files["south.csv"] = csv(60, start=900)
    assert (nights.run(files).state, nights.rows) == ("succeeded", 160)


@pytest.mark.parametrize("counts", [(40, 60, 100), (50, 50, 100)])
def test_snapshots_whose_sizes_add_up_by_chance_are_data(nights, counts):
    files = {f"c_{at}.csv": csv(rows) for at, rows in enumerate(counts)}
    assert (nights.run(files).state, nights.rows) == ("succeeded", 200)


def test_an_archive_may_gain_a_snapshot(nights):
    nights.run({"c.zip": zipped(c_0103=csv(100))})
    assert nights.run({"c.zip": zipped(c_0103=csv(100), c_0803=csv(105))}).state == "succeeded"


@pytest.mark.parametrize("column", ["", "_id", "OBJECTID"])
def test_a_rename_is_followed_though_the_rows_are_numbered_anew(nights, column):
    def numbered(ids, ending):
        rows = (f"{at},a{id},{id}{ending}\n" for at, id in enumerate(ids))
        return "".join([f"{column},name,cases\n", *rows]).encode()

    nights.run({OLD: numbered(range(100), "")})
    renamed = nights.run({NEW: numbered(reversed(range(105)), ".0")})
    assert (renamed.state, nights.rows) == ("succeeded", 105)


@pytest.mark.parametrize("merged", ["c.csv", "c_2023.csv", "everything.csv"])
def test_files_that_are_merged_into_one_are_counted_once(nights, merged):
    nights.run({f"c_2023_{month:02}.csv": csv(20, start=20 * month) for month in range(1, 8)})
    assert (nights.run({merged: csv(145, start=20)}).state, nights.rows) == ("succeeded", 145)
    assert (nights.run().findings, nights.rows) == ((), 145)


@pytest.mark.parametrize(("main", "recent"), [("c_2024", "c_2024_12"), ("history", "news")])
def test_a_file_that_is_folded_into_an_older_one_is_counted_once(nights, main, recent):
    nights.run({f"{main}.csv": csv(100), f"{recent}.csv": csv(20, start=100)})
    assert (nights.run({f"{main}.csv": csv(120)}).state, nights.rows) == ("succeeded", 120)


def test_a_merged_file_that_lacks_some_rows_of_a_part_fails_the_job(nights):
    nights.run({"c_1.csv": csv(50), "c_2.csv": csv(50, start=50)})
    assert codes(nights.run({"c.csv": csv(90, start=5)})) == ["doubled"]


def test_a_file_that_is_split_is_held_and_then_counted_once(nights):
    nights.run({"c.csv": csv(100)})
    held = nights.run({"c_1.csv": csv(50), "c_2.csv": csv(55, start=50)})
    assert (held.state, nights.run().state) == ("failed", "failed")
    nights.obey(held.files[0].error)
    assert (nights.run().state, nights.rows) == ("succeeded", 105)


def test_a_file_that_was_appended_to_itself_is_held(nights):
    nights.run({"c.csv": csv(100)})
    again = csv(100) + csv(105).partition(b"\n")[2]
    assert (codes(nights.run({"c.csv": again})), nights.rows) == (["doubled"], 100)
    assert (nights.run({"c.csv": csv(205)}).state, nights.rows) == ("succeeded", 205)


def people(seed, rows):
    chance = random.Random(seed)
    lines = (f"{chance.choice('MF')},{chance.randint(0, 9)}\n" for _ in range(rows))
    return "".join(["sex,age\n", *lines]).encode()


def test_a_year_whose_rows_recur_by_chance_is_not_replaced(nights):
    nights.run({"2023.csv": people(1, 300)})
    held = nights.run({"2024.csv": people(2, 900)})
    assert (codes(held), nights.rows) == (["doubled"], 300)
    nights.obey(held.files[0].error)
    assert (nights.run().state, nights.rows) == ("succeeded", 1200)


def test_such_a_year_is_not_retired_when_another_grows(nights):
    nights.run({"old.csv": people(1, 300), "new.csv": people(2, 800)})
    assert (codes(nights.run({"new.csv": people(2, 900)})), nights.rows) == (["doubled"], 1200)


def test_such_rows_in_the_same_order_show_a_rename(nights):
    nights.run({OLD: people(1, 300)})
    assert (nights.run({NEW: people(1, 320)}).state, nights.rows) == ("succeeded", 320)


def test_rows_that_repeat_by_nature_may_double(nights):
    nights.run({"c.csv": b"sex,uf\n" + b"M,RR\nF,RR\n" * 20})
    assert nights.run({"c.csv": b"sex,uf\n" + b"M,RR\nF,RR\n" * 50}).state == "succeeded"


def test_a_part_that_is_ahead_of_its_whole_is_held(nights):
    files = {"v_AC.csv": csv(40), "v_RR.csv": csv(70, start=40), "v_BRASIL.csv": csv(100)}
    assert (codes(nights.run(files)), nights.rows) == (["doubled"], 100)


def test_a_national_file_with_rows_of_its_own_stays_beside_the_states(nights):
    files = {"v_AC.csv": csv(40), "v_RR.csv": csv(60, start=40), "v_BR.csv": csv(9, start=100)}
    assert (nights.run(files).state, nights.rows) == ("succeeded", 109)
    assert downloads(nights.run()) == 0


def test_a_file_mirrored_alone_takes_the_partitions_of_its_template(nights):
    nights.run({"x_2023.csv": csv(5), "x_2024.csv": csv(6)}, source=f"{nights.origin}/x_2023.csv")
    nights.run(source=f"file://{nights.origin}/x_{{year:2023..2024}}.csv")
    found = nights.lake.sql("select year::int, count(*) from d group by 1 order by 1").fetchall()
    assert found == [(2023, 5), (2024, 6)]


@pytest.fixture
def doubled(nights, monkeypatch):
    """Runs nights as the releases did, which compared no rows."""

    def run(*offers):
        with monkeypatch.context() as patch:
            patch.setattr(Family, "predecessors", lambda *_: ())
            patch.setattr("ingest.mirror.family.containers", lambda _: {})
            for module in ("ingest.mirror.plan_mirror", "ingest.service.finalize"):
                patch.setattr(f"{module}.settle_doubles", lambda *_: [])
            for files in offers:
                nights.run(files)

    return run


def test_old_editions_whose_rows_are_all_in_a_later_one_are_retired(nights, doubled):
    doubled(*({f"srag-{week}.csv": csv(100 + week)} for week in range(3)))
    assert nights.rows == 303
    report = nights.run()
    assert (report.state, nights.rows, downloads(report)) == ("succeeded", 102, 0)
    assert [each.state for each in nights.lake.history()] == ["retired", "retired", "current"]


@pytest.mark.parametrize("remedy", ["rm", "accept"])
def test_an_old_edition_with_rows_of_its_own_is_reported_until_it_is_settled(
    nights, doubled, remedy
):
    doubled({OLD: csv(100)}, {NEW: csv(105, start=3)})
    for _ in range(2):
        report = nights.run()
        assert (report.state, codes(report), nights.rows) == ("failed", ["doubled"], 205)
    (double,) = nights.coverage.doubled
    assert "97 of its 100 rows" in double.reason
    if remedy == "rm":
        nights.lake.remove(*shlex.split(double.reason.split("`")[1])[3:])
    else:
        nights.obey(double.reason)
    assert (nights.run().state, nights.coverage.doubled) == ("succeeded", ())


def test_a_whole_that_was_published_beside_its_parts_is_mended(nights, doubled):
    doubled({"v_AC.csv": csv(40), "v_RR.csv": csv(60, start=40), "v_BRASIL.csv": csv(100)})
    assert nights.rows == 200
    assert (nights.run().state, nights.rows, downloads(nights.run())) == ("succeeded", 100, 0)


def test_the_same_bytes_from_two_places_fail_the_job(nights):
    nights.run({"a/x.csv": csv(9), "b/x.csv": csv(9)}, source=f"{nights.origin}/a/")
    assert codes(nights.run(source=f"{nights.origin}/b/")) == ["doubled"]


@pytest.mark.slow
def test_a_year_of_ordinary_nights_has_no_hold_and_the_right_total(nights):
    rng, serial = random.Random(2026), iter(range(10**9))
    columns, months = ["id", "uf", "n"], {}

    def row():
        return {"id": next(serial), "uf": rng.choice(["AC", "RR"]), "n": rng.randrange(99)}

    def text(table):
        header, rows = table
        lines = (",".join(str(each.get(name, "")) for name in header) for each in rows)
        return "\n".join([",".join(header), *lines, ""]).encode()

    weekly = (list(columns), [row() for _ in range(200)])
    for night in range(365):
        if night % 30 == 0:
            months[f"month_{night // 30:02}.csv"] = (
                list(columns),
                [row() for _ in range(rng.randrange(3, 80))],
            )
        if night % 100 == 99:
            columns.append(f"extra{night}")
            weekly[0].append(columns[-1])
        _, rows = rng.choice(list(months.values())[-2:])
        rows += [row() for _ in range(rng.randrange(4))]
        if night % 7 == 0:
            for revised in rng.sample(weekly[1], 5):
                revised["n"] += 1
            del weekly[1][rng.randrange(len(weekly[1]) - 1)]
            weekly[1].extend(row() | {weekly[0][-1]: 1} for _ in range(rng.randrange(9)))
            files = {f"SRAG-{night}-2026.csv": text(weekly)}
            total = len(weekly[1])
        elif len(rows) > 50:
            del rows[rng.randrange(len(rows) - 5)]
        listed = {name: text(months[name]) for name in list(months)[-4:]}
        report = nights.run(files | listed)
        assert report.state == "succeeded", json.dumps(report.to_dict(), indent=1)
        expected = total + sum(len(rows) for _, rows in months.values())
        assert nights.coverage.rows == expected, night
    assert nights.rows == expected
