"""Whatever is done to a text, the reader does not crash."""

import random

from ingest.core.errors import FormatError

PIECES = [";", ",", '"', '""', "'", "\n", "\r", "\n\n", " ", "\\", "=", "\0", "é", "\ufeff", "\x1a"]
PIECES += ["Total", "Fonte: x\n", "Legenda\n", "id;town;n\n", "n;id;town\n", "2024", "~", ";;", "-"]
OPTIONS = [
    *[{}] * 6,
    {"keep_footer": True},
    {"no_header": True},
    {"header_row": "1-2"},
    {"quote": "none"},
    {"drop_columns": ["town"]},
    {"column_names": "a,b,c"},
]


def damaged(rng):
    rows = [f'{at};"T{at}";{at % 9}\n' for at in range(rng.choice([0, 1, 3, 8, 150]))]
    text = "id;town;n\n" + "".join(rows)
    for _ in range(rng.choice([1, 2, 5, 20])):
        at = rng.randint(0, len(text))
        text = text[:at] + rng.choice(PIECES) + text[at + rng.choice([0, 0, 1, 4]) :]
    return text[: rng.choice([None, None, rng.randint(1, len(text))])]


def check(convert, seed):
    rng = random.Random(seed)
    text, options = damaged(rng), rng.choice(OPTIONS)
    try:
        result = convert(text, **options)
    except FormatError:
        return
    for row in result.table.to_pylist():
        if row.pop("_rescued", None):
            assert not any(row.values()), seed


def test_a_damaged_text_is_read_or_refused_and_a_rescued_line_has_no_cells(convert, small_groups):
    for seed in range(300):
        check(convert, seed)
