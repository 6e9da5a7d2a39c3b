"""A long table has a `Total` for each of its classes. Those rows are left out, in any order."""

import json
import random
from itertools import product

import pytest

from tests.formats.files import xlsx

CLASSES = {
    "uf": ["RR", "AP", "AC", "TO"],
    "sexo": ["Homens", "Mulheres"],
    "cor": ["Branca", "Preta", "Parda"],
    "faixa": ["0 a 14", "15 a 59", "60 ou mais"],
    "ano": ["2021", "2022"],
}


def long_table(rng, most=5000):
    """The header, the rows with their margins, and the sum without them."""
    names = rng.sample(list(CLASSES), rng.randint(2, 3))
    cells = {key: rng.randint(1, most) for key in product(*map(CLASSES.get, names))}
    with_total = rng.sample(names, rng.randint(1, len(names)))
    word, is_first = rng.choice(["Total", "TOTAL", "Todos"]), rng.random() < 0.5
    values = []
    for name in names:
        margin = [word] * (name in with_total)
        values.append([*margin, *CLASSES[name]] if is_first else [*CLASSES[name], *margin])
    rows = []
    for key in product(*values):
        parts = (n for at, n in cells.items() if all(map(lambda a, b: a in (word, b), key, at)))
        rows.append((*key, sum(parts)))
    return [*names, "casos"], rows, sum(cells.values())


def text(header, rows):
    return "".join(";".join(map(str, row)) + "\n" for row in (header, *rows))


def cases(result):
    return sum(map(int, result.columns["casos"]))


@pytest.mark.parametrize("most", [30, 5000])
@pytest.mark.parametrize("order", ["as made", "sorted", "shuffled"])
def test_the_margins_are_left_out(convert, order, most):
    for seed in range(25):
        rng = random.Random(seed)
        header, rows, total = long_table(rng, most)
        if order == "sorted":
            rows.sort()
        elif order == "shuffled":
            rng.shuffle(rows)
        result = convert(text(header, rows))
        assert (seed, cases(result), result.doubts) == (seed, total, [])


def by_sex(counts, names=("Total", "Homens", "Mulheres")):
    return [
        (f"Vila {chr(65 + at % 26)}{at}", name, count)
        for at, three in enumerate(counts)
        for name, count in zip(names, three, strict=True)
    ]


HEADER = "local", "sexo", "casos"


def test_a_margin_may_have_a_code_and_parts_that_are_withheld(convert):
    rows = by_sex([(756, 230, 526), (91, 40, 51), (12, "X", 9), (0, 0, 0), (330, 101, 229)])
    codes = {"Total": "S9", "Homens": "S1", "Mulheres": "S2"}
    coded = [(place, codes[sex], sex, count) for place, sex, count in rows]
    random.Random(1).shuffle(coded)
    result = convert(text(("local", "cod", "sexo", "casos"), coded))
    assert (result.facts.rows, result.doubts) == (10, [])
    assert "Total" not in result.columns["sexo"]


def test_a_place_that_has_only_a_total_keeps_it(convert):
    rows = [*by_sex([(756, 230, 526), (91, 40, 51)]), ("Ilha", "Total", 7), ("Vau", "Homens", 3)]
    assert cases(convert(text(HEADER, rows))) == 756 + 91 + 7 + 3


def test_totals_that_are_always_a_little_over_their_parts_are_a_doubt(convert):
    rows = by_sex([(770, 230, 526), (94, 40, 51), (341, 101, 229), (5100, 2400, 2600)])
    assert convert(text(HEADER, rows)).doubts == ["doubled"]


@pytest.mark.parametrize("names", [("Total", "Shell", "Ale"), ("Parcial", "Total", "Outra")])
def test_a_class_named_total_is_data(convert, names):
    for seed in range(20):
        rng = random.Random(seed)
        rows = by_sex([[rng.randint(1, 900) for _ in names] for _ in range(8)], names)
        result = convert(text(("local", "tipo", "casos"), rows))
        assert (seed, result.facts.rows, result.doubts) == (seed, 24, [])


@pytest.mark.parametrize("is_sorted", [False, True])
def test_margins_in_several_row_groups_are_a_doubt(convert, small_groups, is_sorted):
    rng = random.Random(0)
    pairs = [(rng.randint(1, 900), rng.randint(1, 900)) for _ in range(150)]
    rows = by_sex([(a + b, a, b) for a, b in pairs])
    if is_sorted:
        rows.sort(key=lambda row: row[1])
    assert convert(text(HEADER, rows)).doubts == ["doubled"]
    assert not convert(text(HEADER, rows), keep_footer=True).doubts
    firms = by_sex([(a + b + rng.randint(-500, 500), a, b) for a, b in pairs])
    assert not convert(text(HEADER, firms)).doubts


def test_brazil_among_countries_is_data(convert):
    rows = [("Brasil", 730), ("Chile", 230), ("Peru", 500)]
    assert convert(text(("pais", "casos"), rows)).facts.rows == 3


@pytest.mark.parametrize(("last", "doubts"), [(931, ["doubled"]), (900, [])])
def test_a_sheet_that_adds_up_the_others_is_a_doubt(convert, last, doubts):
    def sheet(*counts):
        return [["uf", "casos"], *map(list, zip(["RR", "AP"], counts, strict=True))]

    book = xlsx(Homens=sheet(230, 400), Mulheres=sheet(526, 531), Total=sheet(756, last))
    assert convert(book).doubts == doubts


@pytest.mark.parametrize(("last", "rows"), [(856, 3), (4, 4)])
def test_the_counts_may_come_before_their_labels(convert, last, rows):
    table = [(230, "Ale"), (526, "Shell"), (100, "Vibra"), (last, "Total")]
    assert convert(text(("n", "nome"), table)).facts.rows == rows


def sidra(counts):
    labels = {"NC": "Nível (Código)", "V": "Valor", "D1N": "Município", "D4C": "c", "D4N": "Sexo"}
    codes = {"Total": "6794", "Homens": "4", "Mulheres": "5"}
    rows = [("6", str(count), place, codes[sex], sex) for place, sex, count in by_sex(counts)]
    return json.dumps([labels, *(dict(zip(labels, row, strict=True)) for row in rows)])


def test_the_margins_of_json_records_are_left_out(convert):
    reply = sidra([(756, 230, 526), (931, 400, 531)])
    result = convert(reply)
    assert (result.columns["V"], result.doubts) == (["230", "526", "400", "531"], [])
    assert [each.code for each in result.findings] == ["labels", "total"]
    assert convert(reply, keep_footer=True).facts.rows == 6
    assert convert(sidra([(56, 230, 526), (31, 400, 531)])).facts.rows == 6


def test_json_margins_in_several_row_groups_are_a_doubt(convert, small_groups):
    assert convert(sidra([(700 + n, 200 + n, 500) for n in range(150)])).doubts == ["doubled"]
