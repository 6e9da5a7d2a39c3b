"""Which part of a long list a page shows."""

from typing import NamedTuple, Self


class Window(NamedTuple):
    offset: int
    step: int
    total: int

    @classmethod
    def at(cls, offset: int, step: int, total: int) -> Self:
        """An offset past the end gives the last page."""
        return cls(offset if offset < total else max(0, total - 1) // step * step, step, total)

    @property
    def end(self) -> int:
        return min(self.offset + self.step, self.total)

    @property
    def shown(self) -> slice:
        return slice(self.offset, self.end)
