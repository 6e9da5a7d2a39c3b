from typing import NamedTuple


class Mutation(NamedTuple):
    """Replace `old`, which `file` must hold exactly once. Each of `tests` must then fail."""

    name: str
    file: str
    old: str
    new: str
    tests: list[str]


def within(file, *names):
    return [f"tests/{file}::test_{name}" for name in names]
