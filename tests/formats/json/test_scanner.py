"""The core must read each record as Python's parser does, wherever the text is cut into chunks."""

import random

import pytest

from ingest.formats.errors import UnreadableError
from ingest.formats.json.rows import JsonRows
from ingest.formats.json.stream import JsonStream, encoded, to_text

LETTERS = [
    *"aé😀 \t\n\x01\x7f!#],{",
    *[
        r"\n",
        r"\"",
        r"\\",
        r"\/",
        r"\b",
        r"\u00E9",
        r"\ud83d\ude00",
        r"\ud800",
        r"\udc00",
        r"\u0000",
        r"\u001f",
        r"\u0022",
        r"\u005c",
        r"\u000a",
    ],
    "long enough for a word",
]
WORDS = [
    "0",
    "-0",
    "12",
    "1.50",
    "1e5",
    "-2.5E-3",
    "NaN",
    "-Infinity",
    "12345678901234567890123",
    "true",
    "false",
    "null",
]


def random_value(rng, depth):
    def text():
        return '"' + "".join(rng.choices(LETTERS, k=rng.randrange(4))) + '"'

    def items():
        return [random_value(rng, depth - 1) for _ in range(rng.randrange(4))]

    value = rng.choice(
        [
            text,
            lambda: rng.choice(WORDS),
            lambda: "[" + ",".join(items()) + " ]",
            lambda: "{" + ",".join(f"{text()}:{item}" for item in items()) + "}",
        ][: 4 if depth else 2]
    )()
    return value.join(rng.choices(["", "", " ", "\r\n\t"], k=2))


def parsed(stream):
    values = [stream.value()[0][1] for _ in stream.places()]
    texts = ["" if one is None else one if type(one) is str else to_text(one) for one in values]
    return [encoded(text).decode() for text in texts]


def scanned(stream):
    rows = JsonRows(())
    for _ in stream.places():
        if not rows.scan(stream, True, False, None):
            stream.value()
            pytest.fail("The core left a valid record.")
    cells = rows.take().columns[0].values
    texts = [*cells.distinct(), ""]
    return [texts[index] for index in cells.indices]


def outcome(read, text, size):
    stream = JsonStream(text[at : at + size] for at in range(0, len(text), size))
    try:
        return read(stream), stream.position
    except UnreadableError as error:
        return str(error)


def test_values_and_errors_equal_those_of_pythons_parser():
    rng, errors = random.Random(1), 0
    for _ in range(1500):
        values = [random_value(rng, 3) for _ in range(rng.randint(1, 4))]
        if rng.random() < 0.4:
            at = rng.randrange(len(values[-1]))
            junk = rng.choice(["", *'",:][{\\0.e-\0x'])
            values[-1] = values[-1][:at] + junk + values[-1][at + 1 :]
        text = "[" + ",".join(f'{{"a":{value}}}' for value in values) + "]"
        size = rng.choice([1, 7, 50, 10_000])
        expected = outcome(parsed, text, size)
        assert outcome(scanned, text, size) == expected, text
        errors += isinstance(expected, str)
    assert 200 < errors < 600


def test_a_record_too_deep_for_a_run_is_still_read(convert):
    deep = "[" * 200 + "]" * 200
    assert convert(f'[{{"a": "x"}}, {{"a": {deep}}}, {{"a": "y"}}]').columns == {
        "a": ["x", deep, "y"]
    }


def test_the_columns_of_a_hit_are_those_of_its_source(convert):
    hits = [
        f'{{"_index": "x", "_id": "{n}", "_score": 1, "_source": {{"uf": "{uf}"}}, "sort": [1]}}'
        for n, uf in enumerate(["AC", "RR", "SP"])
    ]
    result = convert(f'{{"hits": {{"hits": [{",".join(hits)}]}}}}')
    assert result.columns == {"uf": ["AC", "RR", "SP"], "_id": ["0", "1", "2"]}
