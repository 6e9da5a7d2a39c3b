"""A paged API on loopback, mirrored into Parquet: the time, and the memory that it takes."""

import argparse
import resource

from benchmarks.nightly import measure, tabulate
from tests.support.fleet import INGEST
from tests.support.origins.api import PagedApi


class MadeUpRows:
    def __init__(self, count):
        self._numbers = range(count)

    def __len__(self):
        return len(self._numbers)

    def __getitem__(self, span):
        return [
            {"id": n, "city": f"Município {n % 5570}", "date": f"2024-{n % 12 + 1:02}-15"}
            | {f"code_{column}": f"{n % 10**column:07}" for column in range(1, 8)}
            for n in self._numbers[span]
        ]


def paged(folder, options):
    with PagedApi(count=0, cap=1000) as api:
        api.rows = MadeUpRows(options.rows)
        source = f"api+{api.url}/cases?offset={{offset}}"
        run = measure([*INGEST, "run", source, "--to", folder / "lake", "--json"], memory=True)
    assert [file["rows"] for file in run.files("published")] == [options.rows]
    largest = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6
    return [
        (f"An API of {options.rows:,} rows and 10 columns", f"{run.seconds:.1f} s"),
        ("… peak memory, all processes together", f"{run.megabytes:.0f} MB"),
        ("… peak memory, the largest process", f"{largest:.0f} MB"),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.set_defaults(only=None)
    tabulate({"paged": paged}, parser.parse_args())


if __name__ == "__main__":
    main()
