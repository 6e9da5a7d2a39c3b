"""A row that sums others is left out, at any level. One that equals a sum by chance is data."""

import random
from itertools import chain

import pytest

from tests.formats.files import xlsx

STATES = {
    ("14", "Roraima", "RR"): {"Boa Vista": 4131, "Cantá": 186, "Bonfim": 139},
    ("16", "Amapá", "AP"): {"Amapá": 79, "Macapá": 4429, "Santana": 1076, "Cutias": 0},
    ("35", "São Paulo", "SP"): {"Santos": 418, "São Paulo": 11451, "Sorocaba": 723, "Tupã": 63},
    ("53", "Distrito Federal", "DF"): {"Brasília": 2817},
}
TOWNS = [count for towns in STATES.values() for count in towns.values()]
# The header, and the labels of a state and of a town.
LAYOUTS = {
    "names": ("local", "{state}", "{town}"),
    "SIDRA": ("Cód.;Local", "{code};{state}", "{code}0{at}011;{town} ({uf})"),
    "levels": ("Nível;Cód.;Local", "UF;{code};{state}", "MU;{code}0{at}011;{town} ({uf})"),
    "TabNet": ("Local", "Área {uf}x", ".. {town}"),
    "codes": ("Conta", "{code} Grupo de {state}", "{code}0{at} Item de {town}"),
    "blanks": ("uf;municipio", "{uf};", "{uf};{town}"),
    "steps": ("uf;municipio", "{uf};", ";{town}"),
    "capitals": ("local", "ZONA {uf}", "{town}"),
    "no sign": ("local", "Zona de {state}", "Vila de {town}"),
}


def groups(layout):
    _, wide, narrow = LAYOUTS[layout]
    for (code, state, uf), towns in STATES.items():
        names = {"code": code, "state": state, "uf": uf}
        rows = [(narrow.format(**names, at=at, town=t), towns[t]) for at, t in enumerate(towns)]
        yield (wide.format(**names), sum(towns.values())), rows


def text(rows, header="local"):
    return "\n".join([f"{header};casos", *(";".join(map(str, row)) for row in rows), ""])


def counts(result):
    assert not result.doubts
    return [int(cell) if str(cell).isdigit() else cell for cell in result.columns["casos"]]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("is_above", [True, False])
def test_a_state_beside_its_towns_is_left_out(convert, layout, is_above):
    rows = [
        row
        for state, towns in groups(layout)
        for row in ([state, *towns] if is_above else [*towns, state])
    ]
    header = LAYOUTS[layout][0]
    assert counts(convert(text(rows, header))) == TOWNS
    total = ("Total" + ";" * header.count(";"), sum(TOWNS))
    assert counts(convert(text([*rows, total], header))) == TOWNS
    assert convert(text(rows, header), keep_footer=True).facts.rows == len(rows)


@pytest.mark.parametrize("layout", ["SIDRA", "levels", "codes", "blanks"])
def test_the_states_may_all_come_before_the_towns(convert, layout):
    states, towns = zip(*groups(layout), strict=True)
    assert counts(convert(text([*states, *chain(*towns)], LAYOUTS[layout][0]))) == TOWNS


def test_each_level_of_a_sheet_is_left_out(convert):
    (rr, ap, sp, df) = ([state, *towns] for state, towns in groups("names"))
    rows = [("Brasil", sum(TOWNS)), ("Norte", rr[0][1] + ap[0][1]), *rr, *ap]
    rows += [("Sudeste", sp[0][1]), *sp, ("Centro-Oeste", df[0][1]), *df]
    assert counts(convert(xlsx(s=[["local", "casos"], *map(list, rows)]))) == TOWNS


def test_a_place_may_have_a_row_for_each_year(convert):
    rows = [row for state, towns in groups("no sign") for row in (state, *towns)]
    long = [(name, year, n * (year - 2020)) for name, n in rows for year in (2021, 2022)]
    assert counts(convert(text(long, "local;ano"))) == [n * k for n in TOWNS for k in (1, 2)]


@pytest.mark.parametrize(
    ("rows", "left"),
    [
        ("Acre;12\nRio Branco;7\nXapuri;5", [7, 5]),
        ("Roraima;5500\nBoa Vista;4600\nCantá;X\nBonfim;560", [4600, "X", 560]),
        ("Acre;1.300\nFeijó;1.000\nXapuri;300", ["1.000", 300]),
        ("Acre;3\xa0300\nFeijó;1\xa0000\nXapuri;2\xa0300", ["1\xa0000", "2\xa0300"]),
        ("Acre;9001\nFeijó;6000\nXapuri;3000", [6000, 3000]),
        ("Acre;-15\nFeijó;-20\nXapuri;5\nPará;31\nBelém;40\nAfuá;-9", ["-20", 5, 40, "-9"]),
        ("Acre;12\nFeijó;7\nXapuri;5\nPará;9\nBahia;30\nIlhéus;10\nUna;20", [7, 5, 9, 10, 20]),
    ],
)
def test_parts_may_be_withheld_rounded_negative_or_absent(convert, rows, left):
    assert counts(convert(f"local;casos\n{rows}\n")) == left


@pytest.mark.parametrize(
    "rows",
    [
        "Boa Vista;10\nCantá;4\nBonfim;6",
        "Boa Vista;1500\nCantá;1000\nBonfim;500\nMucajaí;321",
        "São Paulo;300\nSantos;200\nTupã;100",
        "Bahia;120\nAcre;70\nPará;50",
        "Amapá;120\nCutias;70\nItaubal;50\nMacapá;900\nSantana;31\nOiapoque;44",
        "Paraná;15\nParaú;9\nParazinho;6",
        "Tiros;1\nTOCANTINS;23\nTocos do Moji;20\nToledo;3",
        "Shell;12\nTotal;30\nAle;5\nVibra;9",
        "a;3\nb;5\nc;8\nd;13\ne;21\nf;34\ng;55\nh;89\ni;144",
    ],
)
def test_a_row_that_equals_a_sum_by_chance_is_data(convert, rows):
    assert len(counts(convert(f"local;casos\n{rows}\n"))) == len(rows.splitlines())


@pytest.mark.parametrize(
    "rows",
    [
        "Bruto;91357\nImpostos;12044\nLíquido;79313",
        "Zona Sul;31\nLapa;20\nSé;11\nZona Leste;17\nMooca;12\nBrás;5",
        "Total;931\nHomens;400\nMulheres;531\nJovens;300\nAdultos;501\nIdosos;130",
        "Acre;12\nFeijó;7\nXapuri;5\nPará;90\nBelém;40\nBahia;30\nIlhéus;10\nUna;20",
    ],
)
def test_rows_that_may_be_sums_are_a_doubt(convert, rows):
    assert convert(f"local;casos\n{rows}\n").doubts == ["doubled"]
    assert not convert(f"local;casos\n{rows}\n", keep_footer=True).doubts


def random_table(rng):
    names = [*(town for towns in STATES.values() for town in towns), "UBS", "Acre", "12 Vila", ""]
    most, width = rng.choice([3, 10, 100, 5000]), rng.randint(1, 4)
    rows = [
        (rng.choice(names), *(int(rng.expovariate(1 / most)) for _ in range(width)))
        for _ in range(rng.choice([4, 7, 12, 30, 200]))
    ]
    return text(
        [("Natal", *rows[0][1:]), *rows, ("Tefé", *[1] * width)], "local" + ";n" * (width - 1)
    )


def test_random_counts_lose_no_row(convert):
    for seed in range(60):
        table = random_table(random.Random(seed))
        result = convert(table, header_row="1")
        assert (seed, result.facts.rows, result.doubts) == (seed, table.count("\n") - 1, [])


def microdata(rng):
    """Records of people: classes in capitals or not, blanks, small counts and long codes."""
    kinds = [
        lambda at: rng.choice(["yes", "no", "NA", "Other"]),
        lambda at: rng.choice(["A1.5", "A3", "B6", ""]),
        lambda at: rng.choice([0, 0, 0, 1, 1, 2, 3, 5]),
        lambda at: rng.choice([0, 1]),
        lambda at: rng.choice([0, 51173972234, 76826473615]),
        lambda at: rng.choice(["NA", 1, 2, 40, 261]),
        lambda at: at % 3 + 1,
        lambda at: (3, 7, 10, 14)[at % 4],
    ]
    columns = [
        *rng.sample(kinds[:2], rng.randint(1, 2)),
        *rng.choices(kinds[2:], k=rng.randint(1, 8)),
    ]
    rows = [[f"n{at}" for at in range(len(columns))]]
    rows += ([column(at) for column in columns] for at in range(rng.choice([12, 80, 400])))
    return "".join(";".join(map(str, row)) + "\n" for row in rows)


def test_records_with_small_counts_lose_no_row(convert):
    for seed in range(80):
        table = microdata(random.Random(seed))
        result = convert(table, header_row="1")
        assert (seed, result.facts.rows, result.doubts) == (seed, table.count("\n") - 1, [])


def test_a_last_row_with_no_label_is_data_where_most_have_none(convert):
    assert convert("obs;ordem;n\nx;1;1\n;1;26\n;6;1\n;8;1\n").facts.rows == 4


def test_a_total_that_does_not_add_up_among_those_that_do_is_a_doubt(convert):
    rows = []
    for first, second, total in [(410, 75, 485), (93, 220, 313), (61, 9, 70), (50, 31, 140)]:
        rows += [(f"Urbana {first}", first), (f"Rural {second}", second), ("State total", total)]
    assert convert(text([*rows, ("Ilha", 5)])).doubts == ["doubled"]


def test_whole_numbers_among_decimals_are_no_shorter_codes(convert):
    rows = [(f"{at}.5", 100 + at) for at in range(20, 26)]
    rows += [(17, 400), (19, sum(count for _, count in rows) - 400)]
    assert len(counts(convert(text(rows, "length")))) == 8


def test_one_row_in_capitals_that_adds_up_a_few_is_a_doubt(convert):
    assert convert(text([("ZONA SUL", 130), ("Lapa", 75), ("Mooca", 41), ("Sé", 14)])).doubts


def test_a_first_row_with_no_label_and_a_flag_is_data(convert):
    assert convert("hits;old;ship\n;1;3\n1;1;3\n0;0;4\n2;0;4\n0;0;5\n").facts.rows == 5
