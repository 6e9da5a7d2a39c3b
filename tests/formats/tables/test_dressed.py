"""A clean table, dressed as publishers do, comes back or is refused. It is never another table."""

import csv
import io
import random

from ingest.core.errors import FormatError
from tests.formats.files import xlsx

TOWNS = ["São Paulo", "Feijó", "Belém", "Conceição", "Boa Vista", "Rio Branco, AC", "Olho d'Água"]
STATES = ["AC", "RR", "AP", "PA", "TO", "GO", "SP"]
TEXTS = {
    "município": lambda rng: rng.choice(TOWNS),
    "UF": lambda rng: rng.choice(STATES),
    "Nome da unidade": lambda rng: f"UBS {rng.choice(TOWNS)} {rng.randint(1, 30)}",
    "cid": lambda rng: f"{rng.choice('ABIJ')}{rng.randint(0, 99):02}",
    "CNES": lambda rng: f"{rng.randint(0, 999_999):07}",
    "data": lambda rng: f"{rng.randint(1, 28):02}/{rng.randint(1, 12):02}/2024",
    "obs": lambda rng: rng.choice(["", "", "revisto", 'dito "novo"', "duas\nlinhas", "a; b"]),
}
AMOUNTS = ["casos", "Óbitos no mês", "Internações no ano", "QT_LEITOS", "2023"]
TITLES = [
    [["Casos de dengue"]],
    [["Secretaria de Saúde"], ["Casos por município, 2024"], []],
    [["Relatório mensal", "Emitido em 01/02/2024"]],
    [["Sistema:", "SINAN"], ["Período:", "2024"], []],
    [[], ["Tabela 1 - Casos, por lugar"], ["Variável - Casos (Unidades)"]],
]
NOTES = [
    [["Fonte: Ministério da Saúde"]],
    [[], ["Dados sujeitos a revisão."]],
    [["Fonte: SIM, SINASC"], ["Notas"], *[["1 - Uma nota longa, que explica a tabela."]] * 150],
    [[], ["Legenda"], ["-", "Zero"], ["X", "Valor em sigilo"]],
    [[], ["Gerado em", "03/04/2024"]],
]
ENCODINGS = ["utf-8", "utf-8-sig", "cp1252", "cp850", "utf-16"]


def clean_table(rng):
    texts = [rng.choice(list(TEXTS)[:4]), *rng.sample(list(TEXTS)[4:], rng.randint(0, 3))]
    amounts = rng.sample(AMOUNTS, rng.randint(len(texts) == 1, 3))
    rows = [
        [*(TEXTS[name](rng) for name in texts), *(rng.randint(0, 900) for _ in amounts)]
        for _ in range(rng.choice([3, 4, 9, 40, 260]))
    ]
    return [*texts, *amounts], rows, len(texts)


def dress(rng, names, rows, labels):
    page = [names, *rows]
    if len(names) > labels and rng.random() < 0.4:
        sums = [sum(column) for column in list(zip(*rows, strict=True))[labels:]]
        total = [rng.choice(["Total", "TOTAL", "Total geral"]), *[""] * (labels - 1), *sums]
        page.insert(rng.choice([1, len(page), len(page)]), total)
    if len(names) > labels and names[-1] != "2023" and rng.random() < 0.2:
        page.insert(1, [*[""] * labels, *["(n)"] * (len(names) - labels)])
    return [*rng.choice([[], *TITLES]), *page, *rng.choice([[], *NOTES])]


def write(rng, page):
    if rng.random() < 0.03:
        return xlsx(s=[[None if cell == "" else cell for cell in row] for row in page])
    if rng.random() < 0.3:  # as a spreadsheet saves it
        width = max(map(len, page))
        page = [[*row, *[""] * (width - len(row))] for row in page]
    text, line_end = io.StringIO(), rng.choice(["\n", "\r\n", "\r"])
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC])
    writer = csv.writer(text, delimiter=rng.choice(",,;;\t|~"), quoting=quoting)
    writer.writerows(page)
    content = text.getvalue().replace("\r\n", line_end)
    return content.removesuffix(line_end * rng.randint(0, 1)).encode(rng.choice(ENCODINGS))


def outcome(convert, seed):
    rng = random.Random(seed)
    names, rows, labels = clean_table(rng)
    try:
        result = convert(write(rng, dress(rng, names, rows, labels)), types="text")
    except FormatError:
        return "refused"
    if result.doubts:
        return "refused"
    found = [[cell or "" for cell in row.values()] for row in result.table.to_pylist()]
    is_same = (list(result.columns), found) == (names, [list(map(str, row)) for row in rows])
    return "right" if is_same else "wrong"


def test_a_dressed_table_comes_back_or_is_refused_and_that_is_rare(convert):
    outcomes = [outcome(convert, seed) for seed in range(300)]
    assert [seed for seed, found in enumerate(outcomes) if found == "wrong"] == []
    assert outcomes.count("refused") <= 6
