"""Write the fuzzer's first inputs into a folder: python -m tests.fuzz.seeds FOLDER"""

import sys
from pathlib import Path

from tests.support.builders import implode

CSV = 'id,"na""me", x\r\n1,"a\nb","c" d\n\n2,"São "x" y",3,4\r3\n,,\n"long enough to hash",5,"open'
ESCAPED = 'a,b\n"x\\"y",z\\,\\\r\n\n\ufeffa,b\n1,"p\n2,q, r\n3,s"\n"42"","t"\n\'u,v\',w\\'
FIXED = "2022 São Paulo  1\r\n2023 €😀\n\n   \n2024 Natal      2 and more\n2025 Acre       3  \ncut"
JSON = (
    r'{"a": -1.5e+3, "a": "é\u00e9\ud83d\ude00\ud800\n", "": [null, {"b": "\/\u001f"}, true]}',
    '{"geometry": {"x": NaN}, "attributes": {"c": false, "d": "\t"}, "geometry": -Infinity}',
    '{"_id": "1", "_score": null, "_source": {"a": 1}}',
    *('[0, "long enough to hash", []]', '"text"', "null", "{}"),
)
VALUES = (
    "0|-12|007|+5|1.234,56|1,234.56|1\xa0234|\u22121.5e-3|1e308|NaN|-Infinity|9223372036854775808|"
    f"0.{'1' * 90}|true|N|?|não|2024-02-29|31/01/2024|1.31.2024|20240131|23:59:59.5|"
    "2024-01-31T10:00:00.123456-03:00|2024-01-31 10:00Z"
)


def strings(values):
    return b"".join(bytes([len(value)]) + value for value in values)


def seeds():
    records = b"".join(b"%c%-5d%12d" % (b" * \0"[at % 4], at % 7, at**3) for at in range(300))
    for window in (4, 5, 6):
        for coded in (0, 1):
            stream = implode(records + b" " * 1200 + b"ab" * 99, window)[2:]
            yield bytes([0, coded, window - 4, 9]) + stream + bytes(8)
    for settings in ([5, 12, 200], [128 + 5, 132, 3], [1, 16, 0]):
        yield bytes([1, *settings]) + records
    for settings in ([0, 2, 0], [130, 2, 9], [200, 0, 1], [129, 69, 200]):
        yield bytes([2, *settings]) + (CSV[:-6] + "\n").encode() * 20 + CSV.encode()
    for settings in ([0, 1, 0], [160, 1, 128], [145, 1, 3], [185, 0, 2]):
        yield bytes([2, *settings]) + ESCAPED.encode()
    for settings in ([5, 17, 0], [128 + 5, 17, 200], [128 + 1, 1, 1]):
        yield bytes([5, *settings]) + FIXED.encode() * 3
    for flags, separator in ((0, "\n"), (3, ","), (6, " "), (159, ", ")):
        yield bytes([6, flags, 5, 3]) + separator.join(JSON * 2).encode()
    texts = ["São Paulo €😀".encode(), "AÇÃO nº 1".encode("cp850"), b"\xed\xa0\x80\xf4\x90\xe0"]
    for keep_utf8 in (0, 1):
        yield bytes([3, keep_utf8, 3, 0]) + strings(texts)
    for column_type in range(48):
        yield bytes([4, column_type, 38 + 117 * (column_type % 2), 3]) + strings(
            VALUES.encode().split(b"|")
        )


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds()):
        (folder / f"seed-{number:02}").write_bytes(seed)
