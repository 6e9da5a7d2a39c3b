"""Make a synthetic input: python -m benchmarks.convert_inputs OUT.{dbc,csv,json,txt} MEGABYTES

nested.json is an array of nested records, nested.jsonl has one on each line, and wrapped.json has
them within an object, as an API does.

A block of records is repeated. It is longer than a row group, so repeats flatter no dictionary.
"""

import json
import random
import struct
import sys
import zlib
from itertools import accumulate
from pathlib import Path

from tests.support.builders import implode, make_dbf

BLOCK_ROWS = 150_000
END_MARK_BITS = 16
# Each column's size, and how many different values it has.
COLUMNS = [(13, 10**12), (8, 30_000), (7, 5000), (30, 2000)] + [(6, 500), (2, 27), (1, 3)] * 20
NAMES = [f"C{at}" for at in range(len(COLUMNS))]
NESTED = {
    "nested.json": (b"[", b",\n", b"]"),
    "nested.jsonl": (b"", b"\n", b"\n"),
    "wrapped.json": (b'{"next": null, "results": [', b",\n", b"]}"),
}


def block():
    rng = random.Random(1)
    columns = []
    for size, distinct in COLUMNS:
        label = "São José {}" if size == 30 else f"{{:0{size}}}"
        values = [label.format(rng.randrange(distinct)) for _ in range(min(distinct, BLOCK_ROWS))]
        columns.append(rng.choices([*values, ""], k=BLOCK_ROWS))
    return list(zip(*columns, strict=True))


def write_dbc(file, rows, size):
    fields = [(name, "C", width) for name, (width, _) in zip(NAMES, COLUMNS, strict=True)]
    empty = make_dbf(fields, [], end=b"")
    records = make_dbf(fields, rows, end=b"")[len(empty) :]
    copies = round(size / len(records))
    header = empty[:4] + struct.pack("<I", copies * len(rows)) + empty[8:]
    crc = zlib.crc32(header)
    for _ in range(copies):
        crc = zlib.crc32(records, crc)
    # Compressing is slow, so the block's tokens are repeated, and only the last has the end mark.
    stream = implode(records)
    file.write(header + struct.pack("<I", crc) + stream[:2])
    ended = int.from_bytes(stream[2:], "little")
    bits = ended.bit_length() - END_MARK_BITS
    pending, count = 0, 0
    for _ in range(copies - 1):
        whole, rest = divmod(count + bits, 8)
        joined = (pending | ended << count).to_bytes(whole + 4, "little")
        file.write(joined[:whole])
        pending, count = joined[whole] % 2**rest, rest
    file.write((pending | ended << count).to_bytes(len(stream), "little"))


def write_csv(file, rows, size):
    lines = "".join(";".join(row) + "\r\n" for row in rows).encode("cp1252")
    file.write(";".join(NAMES).encode() + b"\r\n")
    file.writelines([lines] * round(size / len(lines)))


def write_json(file, rows, size):
    records = ",\n".join(json.dumps(dict(zip(NAMES, row, strict=True))) for row in rows).encode()
    file.write(b"[" + records)
    file.writelines([b",", records] * (round(size / len(records)) - 1))
    file.write(b"]")


def nested_records(size):
    """No two are the same. They have numbers, nulls, accents, an object and a list of objects."""
    rng = random.Random(1)
    places = [
        {"codigo": str(110000 + at), "nome": f"São José {at}", "uf": {"sigla": f"U{at % 27}"}}
        for at in range(5570)
    ]
    while size > 0:
        day = f"2024-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}"
        doses = [
            {"vacina": f"V{rng.randrange(40)}", "lote": rng.randrange(10**6), "reforço": not at}
            for at in range(rng.randrange(4))
        ]
        record = {
            "id": size,
            "documento": f"{rng.getrandbits(96):024x}",
            "data": day,
            "idade": rng.choice([None, *[rng.randrange(100)] * 9]),
            "peso": rng.randrange(2000, 12000) / 100,
            "internado": rng.random() < 0.1,
            "nota": rng.choice(["Não informado", 'Disse "não"', "Retorno em 30 dias", None]),
            "municipio": rng.choice(places),
            "local": {"type": "Point", "coordinates": [rng.randrange(10**6) / -1e4 for _ in "xy"]},
            "doses": doses,
        }
        size -= len(line := json.dumps(record, ensure_ascii=False).encode()) + 2
        yield line


def write_nested(file, size):
    opening, separator, closing = NESTED[Path(file.name).name]
    records = nested_records(size)
    file.write(opening + next(records))
    file.writelines(separator + record for record in records)
    file.write(closing)


def write_fixed(file, rows, size):
    """Its layout goes beside it, with the ending .layout."""
    widths = [width for width, _ in COLUMNS]
    lines = "".join("".join(map(str.ljust, row, widths)) + "\r\n" for row in rows).encode()
    file.writelines([lines] * round(size / len(lines)))
    fields = map("{},{},{}\n".format, NAMES, accumulate(widths, initial=1), widths)
    Path(file.name).with_suffix(".layout").write_text("name,start,width\n" + "".join(fields))


def main():
    path, size = Path(sys.argv[1]), int(sys.argv[2]) * 10**6
    writers = {".dbc": write_dbc, ".csv": write_csv, ".json": write_json, ".txt": write_fixed}
    with path.open("wb") as file:
        if path.name in NESTED:
            write_nested(file, size)
        else:
            writers[path.suffix](file, block(), size)


if __name__ == "__main__":
    main()
