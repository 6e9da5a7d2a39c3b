"""Putting a file's partitions into its path, without changing the file that the path names.

DuckDB skips a file unopened only if its path alone decides a filter, and the lake's keys have no
partitions. So each value's number goes into the path in binary, with `./` for 1 and `//` for 0.
Looking each path up in a list would take a time that grows with the square of the files.
"""

from collections.abc import Hashable, Mapping, Sequence

_MARKS = str.maketrans({"1": "./", "0": "//"})


class PathMarks:
    """`columns` have each file's value. The marks follow `folder`, which ends in a slash."""

    def __init__(self, folder: str, columns: Mapping[str, Sequence[Hashable]]) -> None:
        self.distinct = {name: list(dict.fromkeys(values)) for name, values in columns.items()}
        self._folder = folder
        self._spans: dict[str, tuple[int, int]] = {}
        self._marks: list[list[str]] = []
        start = len(folder) + 1
        for name, distinct in self.distinct.items():
            bits = len(distinct).bit_length()
            marks = {one: f"{n:0{bits}b}".translate(_MARKS) for n, one in enumerate(distinct, 1)}
            self._marks.append([marks[value] for value in columns[name]])
            self._spans[name] = start, 2 * bits
            start += 2 * bits

    def paths(self, keys: Sequence[str]) -> list[str]:
        return [self._folder + "".join(parts) for parts in zip(*self._marks, keys, strict=True)]

    def position(self, name: str, path: str) -> str:
        """SQL for the place of a file's value in `distinct`, from 1, given SQL for its path."""
        start, length = self._spans[name]
        bits = f"replace(replace(substr({path}, {start}, {length}), './', '1'), '//', '0')"
        # DuckDB skips no file by an expression that could raise, as a plain cast or a sum could.
        return f"TRY_CAST('0b' || {bits} AS BIGINT)"


def unmarked(path: str, folder: str) -> str:
    """The key. None begins with a dot."""
    return path.removeprefix(folder).lstrip("./")
