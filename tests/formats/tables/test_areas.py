"""Rows for Brazil and its regions are totals only where the other rows add up to them."""

import pytest

REGIONS = {
    "Norte": {"Acre": 11, "Amapá": 23, "Pará": 140},
    "Nordeste": {"Bahia": 310, "Ceará": 95},
    "Sul": {"Paraná": 204, "Santa Catarina": 77, "Rio Grande do Sul": 180},
}
STATES = [row for states in REGIONS.values() for row in states.items()]
SUMS = [(region, sum(states.values())) for region, states in REGIONS.items()]
BRAZIL = [("Brasil", sum(cases for _, cases in STATES))]
ABOVE = [row for total in SUMS for row in (total, *REGIONS[total[0]].items())]
BELOW = [row for total in SUMS for row in (*REGIONS[total[0]].items(), total)]
UNKNOWN = [("Ignorado", 9)]


def text(rows, header="local;casos"):
    return "\n".join([header, *(";".join(map(str, row)) for row in rows), ""])


@pytest.mark.parametrize(
    ("rows", "data"),
    [
        (ABOVE, STATES),
        (BELOW, STATES),
        (BRAZIL + ABOVE, STATES),
        (BELOW + BRAZIL, STATES),
        (BRAZIL + SUMS + STATES, STATES),
        ((BRAZIL + ABOVE) * 3, STATES * 3),
        ((BRAZIL + STATES) * 2, STATES * 2),
        ((BRAZIL + SUMS) * 2, SUMS * 2),
        (BRAZIL + SUMS, SUMS),
        ([(f"Região {n}" if n in REGIONS else n, cases) for n, cases in ABOVE], STATES),
        ([*ABOVE, *UNKNOWN, ("Total", BRAZIL[0][1] + 9)], STATES + UNKNOWN),
        (SUMS, SUMS),
        *[(rows, rows) for rows in ([("Norte", 5), ("Leste", 2), ("Oeste", 3)], SUMS + UNKNOWN)],
        ([("Chile", 4), ("Brasil", 9), ("Peru", 4), ("Cuba", 5)],) * 2,
    ],
)
def test_areas_that_sum_other_rows_are_left_out(convert, rows, data):
    result = convert(text(rows))
    assert (
        list(zip(result.columns["local"], map(int, result.columns["casos"]), strict=True)) == data
    )
    assert not result.doubts


def test_a_region_with_no_state_beside_it_is_their_sum(convert):
    rows = []
    for region, total in SUMS:
        rows += [(region, "", total), *((region, *row) for row in REGIONS[region].items())]
    assert convert(text(rows, "regiao;uf;casos")).columns["uf"] == [name for name, _ in STATES]


@pytest.mark.parametrize(
    ("header", "right", "doubts"),
    [
        ("uf;casos;uf;casos", STATES[4:], ["other-table"]),
        ("uf;casos;UF;obitos", STATES[4:], ["other-table"]),
        ("uf;casos;uf;obitos", STATES[:4], []),
        ("origem;casos;destino;casos", STATES[4:], []),
    ],
)
def test_a_header_that_starts_again_shows_a_second_table(convert, header, right, doubts):
    rows = [(*one, *other) for one, other in zip(STATES, right, strict=False)]
    assert convert(text(rows, header)).doubts == doubts
